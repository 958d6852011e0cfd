//go:build bench

package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/fleet"
	"kindling/internal/server"
	"kindling/internal/service"
	"kindling/internal/store/mem"
	"kindling/internal/telemetry"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/awstest"
	"kindling/internal/validate"
)

const (
	storeLatency = 5 * time.Millisecond
	// An item takes 1,000 writes a second, and saves up only this many. With a whole second's
	// worth, 1,000 machines could never be throttled.
	writeGap, writeBurst = time.Millisecond, 50

	cloudInitTries, cloudInitPause, cloudInitTimeout = 11, time.Second, 5 * time.Second
)

// slowStore delays every call, and throttles each item's writes with a token bucket.
type slowStore struct {
	mu        sync.Mutex
	fullAt    map[string]time.Time // when an item's bucket is full again
	throttled int
}

func (s *slowStore) intercept(ctx context.Context, call Call, do func() error) error {
	time.Sleep(storeLatency)
	if err := ctx.Err(); err != nil {
		return err
	}
	if (call.Op == "write" || call.Op == "increment") && !s.admit(call.Key) {
		return errors.New("throttled")
	}
	return do()
}

func (s *slowStore) admit(item string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	owed := max(s.fullAt[item].Sub(now), 0) + writeGap
	if owed > writeBurst*writeGap {
		s.throttled++
		return false
	}
	s.fullAt[item] = now.Add(owed)
	return true
}

// start serves the real handlers on the store, on loopback.
func (s *slowStore) start(t *testing.T) *client.Client {
	mux := http.NewServeMux()
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	objects := &mem.Objects{BaseURL: front.URL + "/bucket"}
	config := Interceptor(s.intercept).Wrap(service.Config{
		Records: &mem.Records{}, Objects: objects, Ring: mem.NewRing([]byte(awstest.Ring)), Validate: validate.Validate,
		Now: time.Now, Random: rand.Reader, Log: telemetry.NewLogger(io.Discard), Metrics: &telemetry.Metrics{Out: io.Discard, Stack: "bench"},
	})
	svc := service.New(config)
	identify := func(r *http.Request) server.RequestInfo {
		return server.RequestInfo{Endpoint: front.URL, Identity: map[string]string{"operator": operator}[server.Bearer(r)]}
	}
	routes := slices.Concat(server.RegisterRoutes(svc), server.AdminRoutes(svc, nil))
	mux.Handle("/", server.New(server.Config{Routes: routes, Identify: identify, Log: config.Log, Metrics: config.Metrics}))
	mux.HandleFunc("/bucket/", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(storeLatency)
		http.StripPrefix("/bucket", objects).ServeHTTP(w, r)
	})
	return Must(client.New(client.Config{Endpoint: front.URL, Token: "operator", HTTPClient: front.Client()}))(t)
}

// cloudInit retries as cloud-init does, and remembers the most tries that any step needed.
type cloudInit struct {
	mu   sync.Mutex
	most int
}

func (c *cloudInit) retry(ctx context.Context, step func(context.Context) error) error {
	for try := 1; ; try++ {
		limited, cancel := context.WithTimeout(ctx, cloudInitTimeout)
		err := step(limited)
		cancel()
		if err == nil || try == cloudInitTries {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.most = max(c.most, try)
			return err
		}
		time.Sleep(cloudInitPause)
	}
}

// boot gives the check-in the same budget as a hop, which is less than the agent's.
func (c *cloudInit) boot(ctx context.Context, m *bootclient.Machine) error {
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return Err(m.Hop(ctx)) },
		m.Fetch, // the second hop and its redirect
		func(ctx context.Context) error { return Err(m.CheckIn(ctx)) },
	} {
		if err := c.retry(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func throttledStorm(t *testing.T) {
	const machines = 1000
	userData := []byte(CloudInit + strings.Repeat("# a comment\n", typicalSize/12))
	for _, limit := range []int{fleet.DefaultLimit, 10 * machines} {
		slow, clients := &slowStore{fullAt: map[string]time.Time{}}, &cloudInit{}
		admin := slow.start(t)
		applied := Must(admin.ApplyFleet(t.Context(), "web", api.ApplyFleetRequest{Config: userData, Limit: limit}))(t)
		var gate sync.WaitGroup
		gate.Add(machines)
		took, failed := storm(t, applied.Pointer, machines, machines, func(ctx context.Context, m *bootclient.Machine) error {
			gate.Done()
			gate.Wait()
			return clients.boot(ctx, m)
		})
		done, records := registered(t, admin)
		judge(t, fmt.Sprintf("1,000 at once on a throttling store, limit %d", limit), fmt.Sprintf("%d served, the last after %s", len(done), ms(slices.Max(took))),
			"1000 served", len(done) == machines && records == machines && failed == 0)
		note("  throttled writes; most tries of one hop", "%d; %d of %d", slow.throttled, clients.most, cloudInitTries)
	}
}
