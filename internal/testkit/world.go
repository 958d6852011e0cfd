// Package testkit runs the real service for tests: over HTTP on loopback, on a serve folder,
// with a clock and store faults that the test controls.
//
// Every test that uses it also checks each answer against docs/openapi.yaml, and that no secret
// has reached a log, a metric, an error, a record or the audit trail.
package testkit

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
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

// World is one running service, with its stores, its clock and an operator's client.
type World struct {
	T      *testing.T
	Dir    string
	Folder *bolt.Folder
	Admin  *client.Client
	// Random is where IDs and keys come from. A change takes effect at the next Restart.
	Random io.Reader
	// AuditRetention is zero for the default. A change takes effect at the next Restart.
	AuditRetention time.Duration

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
	server := httptest.NewUnstartedServer(w.withChecks(w.currentHandler))
	w.endpoint = "http://" + server.Listener.Addr().String()
	w.Folder = Must(bolt.Open(dir, w.endpoint, w.Now))(t)
	w.Restart()
	server.Start()
	w.http = server.Client()
	adminConfig := client.Config{Endpoint: w.endpoint, Token: w.Folder.AdminToken, HTTPClient: w.http}
	w.Admin = Must(client.New(adminConfig))(t)
	t.Cleanup(func() {
		server.Close()
		w.checkLeaks()
		Check(t, w.Folder.Close())
	})
	return w
}

// Restart replaces the service with a new one on the same stores, so that all its caches are empty.
func (w *World) Restart() {
	config := Interceptor(w.recordAndIntercept).Wrap(service.Config{
		Records:       w.Folder.Records,
		Objects:       w.Folder.Objects,
		Ring:          w.Folder.Ring,
		Secrets:       w.Folder.Secrets,
		Trail:         w.Folder.Trail,
		SigningRegion: "us-east-1",
		Validate:      validate.Validate,
		Unchecked:     validate.Unchecked,
		Now:           w.Now,
		Random:        w.Random,
		Workers:       4,
		Log:           telemetry.NewLogger(w),
		Metrics:       &telemetry.Metrics{Out: w, Stack: "test"},

		AuditRetention: w.AuditRetention,
		CanReadBundles: true,
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.config = config
	w.service = service.New(config)
	w.handler = serve.NewHandler(w.Folder, w.endpoint, w.service, config)
}

func (w *World) currentHandler() http.Handler {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.handler
}

// Config returns what the running service was made from. A second service made from it shares the
// stores, as two Lambda functions do.
func (w *World) Config() service.Config {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.config
}

// Service returns the running service. A world has no schedule and no events, so a test uses this to
// make the calls that EventBridge would.
func (w *World) Service() *service.Service {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.service
}

// Now returns the time on the service's clock, which moves only by Advance.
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

// Objects lists the stored objects under a prefix.
func (w *World) Objects(prefix string) []string {
	keys, _, err := w.Folder.Objects.List(w.T.Context(), store.Query{Prefix: prefix, Limit: 1 << 20})
	Check(w.T, err)
	return keys
}
