// Package testkit runs the real service for tests: over HTTP on loopback, on the embedded stores,
// with a clock and store faults that the test controls.
//
// Every test that uses it also checks each answer against docs/openapi.yaml, and that no secret
// has reached a log, a metric, an error or a record.
package testkit

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"kindling/client"
	"kindling/internal/host/serve"
	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/store/bolt"
	"kindling/internal/telemetry"
	"kindling/internal/validate"
)

// ErrFault is what an injected fault returns.
var ErrFault = errors.New("injected fault")

// World is one service and what surrounds it.
type World struct {
	T      *testing.T
	Dir    string
	Folder *bolt.Folder
	Admin  *client.Client
	// Random is where IDs and keys come from. A change takes effect at the next Restart.
	Random io.Reader

	http     *http.Client
	endpoint string

	mu          sync.Mutex
	config      service.Config
	service     *service.Service
	handler     http.Handler
	now         time.Time
	interceptor Interceptor
	calls       []Call
	output      bytes.Buffer // logs, metrics and problem documents
	secrets     []string
}

// New starts a service on an empty folder.
func New(t *testing.T) *World { return Open(t, t.TempDir(), time.Now()) }

// Open starts a service on a folder, with its clock stopped at now.
func Open(t *testing.T, dir string, now time.Time) *World {
	t.Helper()
	w := &World{T: t, Dir: dir, Random: rand.Reader, now: now.UTC().Truncate(time.Second)}
	server := httptest.NewUnstartedServer(w.checked(func() http.Handler {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.handler
	}))
	w.endpoint = "http://" + server.Listener.Addr().String()
	w.Folder = Must(bolt.Open(dir, w.endpoint, w.Now))(t)
	w.Restart()
	server.Start()
	w.http = server.Client()
	w.Admin = Must(client.New(client.Config{Endpoint: w.endpoint, Token: w.Folder.AdminToken, HTTPClient: w.http}))(t)
	t.Cleanup(func() {
		server.Close()
		w.checkLeaks()
		Check(t, w.Folder.Close())
	})
	return w
}

// Restart replaces the service with a cold one.
func (w *World) Restart() {
	config := Interceptor(w.through).Wrap(service.Config{
		Records:  w.Folder.Records,
		Objects:  w.Folder.Objects,
		Ring:     w.Folder.Ring,
		Secrets:  w.Folder.Secrets,
		Region:   "us-east-1",
		Validate: validate.Validate,
		Now:      w.Now,
		Random:   w.Random,
		Workers:  4,
		Log:      telemetry.NewLogger(w),
		Metrics:  &telemetry.Metrics{Out: w, Stack: "test"},
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.config = config
	w.service = service.New(config)
	w.handler = serve.NewHandler(w.Folder, w.endpoint, w.service, config)
}

// Config is what the running service was made from. A second service on it is another function on the same stores.
func (w *World) Config() service.Config {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.config
}

// Service is the running service, for what EventBridge would call. Nothing calls it by itself.
func (w *World) Service() *service.Service {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.service
}

// Now is the service's clock.
func (w *World) Now() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.now
}

// Advance moves the clock.
func (w *World) Advance(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.now = w.now.Add(d)
}

func (w *World) through(ctx context.Context, call Call, do func() error) error {
	w.mu.Lock()
	w.calls = append(w.calls, call)
	interceptor := w.interceptor
	w.mu.Unlock()
	if interceptor == nil {
		return do()
	}
	return interceptor(ctx, call, do)
}

// Intercept passes every call with the operation and key prefix to interceptor, until the next Intercept or Heal.
func (w *World) Intercept(op, prefix string, interceptor Interceptor) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.interceptor = func(ctx context.Context, call Call, do func() error) error {
		if call.Op == op && strings.HasPrefix(call.Key, prefix) {
			return interceptor(ctx, call, do)
		}
		return do()
	}
}

// Heal ends an interception.
func (w *World) Heal() { w.Intercept("", "", nil) }

// Fail fails such calls without making them.
func (w *World) Fail(op, prefix string) {
	w.Intercept(op, prefix, func(context.Context, Call, func() error) error { return ErrFault })
}

// Once passes only the next such call to interceptor.
func (w *World) Once(op, prefix string, interceptor func(do func() error) error) {
	w.Intercept(op, prefix, func(_ context.Context, _ Call, do func() error) error {
		w.Heal()
		return interceptor(do)
	})
}

// Before runs something just before the next such call.
func (w *World) Before(op, prefix string, meanwhile func()) {
	w.Once(op, prefix, func(do func() error) error {
		meanwhile()
		return do()
	})
}

// Lose makes the next such call and reports a failure.
func (w *World) Lose(op, prefix string) {
	w.Once(op, prefix, func(do func() error) error {
		_ = do()
		return ErrFault
	})
}

// Calls returns the operations of the store calls that work makes.
func (w *World) Calls(work func()) (ops []string) {
	w.mu.Lock()
	w.calls = nil
	w.mu.Unlock()
	work()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, call := range w.calls {
		ops = append(ops, call.Op)
	}
	return ops
}

// Write collects the service's output.
func (w *World) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.output.Write(p)
}

// Output is all logs, metrics and problem documents so far.
func (w *World) Output() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.output.String()
}

// Objects lists the stored objects under a prefix.
func (w *World) Objects(prefix string) []string {
	keys, _, err := w.Folder.Objects.List(w.T.Context(), store.Query{Prefix: prefix, Limit: 1 << 20})
	Check(w.T, err)
	return keys
}
