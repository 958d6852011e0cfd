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

func measureFirstFetch(t *testing.T) {
	replay := recordFirstFetch(t, typicalSize)
	env := replay.env(t)
	timeKindling := replay.fetchTimer(t, newStack(env).register)
	timeBaseline := replay.fetchTimer(t, baseline.New(env.Getenv, replay).Handle)
	cpu, _ := compare(61, timeKindling, timeBaseline)
	cpu.checkRatio(t, 1.3, "first fetch against its three SDK calls, CPU")
}

func measureConfigSize(t *testing.T) {
	large := recordFirstFetch(t, provisioner.MaxConfig)
	small := recordFirstFetch(t, 4<<10)
	timeLarge := large.fetchTimer(t, newStack(large.env(t)).register)
	timeSmall := small.fetchTimer(t, newStack(small.env(t)).register)
	cpu, _ := compare(41, timeLarge, timeSmall)
	cpu.checkRatio(t, 1.1, "first fetch, 4 MiB config against 4 KiB, CPU")
}

// fetchReplay is an AWS that repeats the answers which one real first fetch got, so that every fetch is
// a first one. It fails any other call. It parses nothing, because a cost that both sides pay would
// bring their ratio closer to 1.
type fetchReplay struct {
	token   string
	answers map[string]recordedAnswer // by operation
	writes  atomic.Int64
}

type recordedAnswer struct {
	header http.Header
	body   []byte
}

func recordFirstFetch(t *testing.T, configSize int) *fetchReplay {
	var canned awstest.Transport
	env := canned.Env(io.Discard)
	m := newStack(env).createMachine(t, "web-1", ignitionOfSize(configSize))
	r := &fetchReplay{token: m.Pointer.Token, answers: map[string]recordedAnswer{}}

	env.HTTP = httpClientFunc(func(req *http.Request) (*http.Response, error) {
		resp := Must(canned.Do(req))(t)
		defer resp.Body.Close()
		r.answers[operationOf(req)] = recordedAnswer{resp.Header, Must(io.ReadAll(resp.Body))(t)}
		return r.Do(req)
	})
	canned.Calls() // This forgets the calls of the create.
	Must(newStack(env).register(t.Context(), bootEvent(r.token)))(t)
	calls := fmt.Sprint(canned.Calls())
	if calls != "[GetSecretValue GetItem PutItem]" {
		t.Fatalf("a cold first fetch made the calls %s", calls)
	}
	return r
}

func (r *fetchReplay) Do(req *http.Request) (*http.Response, error) {
	operation := operationOf(req)
	answer, ok := r.answers[operation]
	if !ok {
		return nil, fmt.Errorf("a first fetch does not call %s", operation)
	}
	if operation == "PutItem" {
		r.writes.Add(1)
	}
	return &http.Response{
		StatusCode:    http.StatusOK,
		Header:        answer.header,
		ContentLength: int64(len(answer.body)),
		Body:          io.NopCloser(bytes.NewReader(answer.body)),
		Request:       req,
	}, nil
}

// env sets up a function on the replay. Logs and metrics go to a real file descriptor, so that their
// system calls count.
func (r *fetchReplay) env(t *testing.T) lambda.Env {
	out := Must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))(t)
	t.Cleanup(func() { Check(t, out.Close()) })
	env := new(awstest.Transport).Env(out)
	env.HTTP = r
	return env
}

// fetchTimer returns a function that times one round: enough fetches to span several garbage collections.
func (r *fetchReplay) fetchTimer(t *testing.T, handler lambda.HTTPHandler) func() timing {
	const fetches = 200
	event := bootEvent(r.token)
	return func() timing {
		r.writes.Store(0)
		took := meanTiming(fetches, func(int) {
			answer, err := handler(t.Context(), event)
			if err != nil || answer.StatusCode != http.StatusFound {
				t.Fatalf("got %d %s, %v", answer.StatusCode, answer.Body, err)
			}
		})
		if r.writes.Load() != fetches {
			t.Fatalf("%d fetches made %d writes", fetches, r.writes.Load())
		}
		return took
	}
}

type httpClientFunc func(*http.Request) (*http.Response, error)

func (f httpClientFunc) Do(r *http.Request) (*http.Response, error) { return f(r) }
