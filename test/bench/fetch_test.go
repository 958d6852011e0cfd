//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"kindling/internal/host/lambda"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/awstest"
	"kindling/test/bench/baseline"
)

// replay repeats the answers that one real first fetch got, so that every fetch is a first one. It
// parses nothing, which keeps its own cost from flattering a ratio, and it fails any other call.
type replay struct {
	token   string
	answers map[string]recorded
	writes  atomic.Int64
}

type recorded struct {
	header http.Header
	body   []byte
}

func recordFetch(t *testing.T, configSize int) *replay {
	var canned awstest.Transport
	env := canned.Env(io.Discard)
	r := &replay{token: newStack(env).create(t, "web-1", ignitionOf(configSize)).Pointer.Token, answers: map[string]recorded{}}
	env.HTTP = doer(func(req *http.Request) (*http.Response, error) {
		resp := Must(canned.Do(req))(t)
		defer resp.Body.Close()
		r.answers[operation(req)] = recorded{resp.Header, Must(io.ReadAll(resp.Body))(t)}
		return r.Do(req)
	})
	canned.Calls()
	Must(newStack(env).register(t.Context(), bootEvent(r.token)))(t)
	if calls := fmt.Sprint(canned.Calls()); calls != "[GetSecretValue GetItem PutItem]" {
		t.Fatalf("a cold first fetch made the calls %s", calls)
	}
	return r
}

func (r *replay) Do(req *http.Request) (*http.Response, error) {
	call := operation(req)
	answer, ok := r.answers[call]
	if !ok {
		return nil, fmt.Errorf("a first fetch does not call %s", call)
	}
	if call == "PutItem" {
		r.writes.Add(1)
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: answer.header, ContentLength: int64(len(answer.body)), Body: io.NopCloser(bytes.NewReader(answer.body)), Request: req,
	}, nil
}

// env writes logs and metrics to a real file descriptor, so that their system calls count.
func (r *replay) env(t *testing.T) lambda.Env {
	out := Must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))(t)
	t.Cleanup(func() { Check(t, out.Close()) })
	env := new(awstest.Transport).Env(out)
	env.HTTP = r
	return env
}

// round times enough fetches to span several garbage collections.
func (r *replay) round(t *testing.T, handler lambda.HTTPHandler) func() timing {
	const fetches = 200
	event := bootEvent(r.token)
	return func() timing {
		r.writes.Store(0)
		took := timed(fetches, func(int) {
			if answer, err := handler(t.Context(), event); err != nil || answer.StatusCode != http.StatusFound {
				t.Fatalf("got %d %s, %v", answer.StatusCode, answer.Body, err)
			}
		})
		if r.writes.Load() != fetches {
			t.Fatalf("%d fetches made %d writes", fetches, r.writes.Load())
		}
		return took
	}
}

func firstFetch(t *testing.T) {
	r := recordFetch(t, typicalSize)
	env := r.env(t)
	cpu, _ := interleave(61, r.round(t, newStack(env).register), r.round(t, baseline.New(env.Getenv, r).Handle))
	cpu.atMost(t, 1.3, "first fetch against its three SDK calls, CPU")
}

func configSize(t *testing.T) {
	large, small := recordFetch(t, provisioner.MaxConfig), recordFetch(t, 4<<10)
	cpu, _ := interleave(41, large.round(t, newStack(large.env(t)).register), small.round(t, newStack(small.env(t)).register))
	cpu.atMost(t, 1.1, "first fetch, 4 MiB config against 4 KiB, CPU")
}
