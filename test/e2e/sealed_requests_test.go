//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"
)

// The benchmark prices a sealed boot by making the agent's requests itself, in /test/bench/sealed_test.go.
func TestASealedBootMakesTheRequestsThatTheBenchmarkPrices(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		"ignition":   "/v1/challenge /v1/checkin /v1/status /v1/status",
		"cloud-init": "/v1/challenge /v1/checkin /v1/status", // the outcome's report is also the confirmation
	}
	for name, provision := range map[string]func(*stack, *host){
		"ignition": func(s *stack, h *host) {
			h.ignite(s.applySealedFleet("f", "--trust", "hosts")).exits(h.t, 0)
		},
		"cloud-init": func(s *stack, h *host) {
			h.seed(s.applyFleet("#cloud-config\nruncmd: ['true']\n", "--seal", "all", "--trust", "hosts"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, h := newStack(t), newHost(t)
			s.trustEveryHost()
			provision(s, h)

			var mu sync.Mutex
			var paths []string
			s.gateway.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if !strings.HasPrefix(r.URL.Path, "/v1/boot") && !strings.HasPrefix(r.URL.Path, "/v1/admin/") {
					mu.Lock()
					paths = append(paths, r.URL.Path)
					mu.Unlock()
				}
				next.ServeHTTP(w, r)
			})
			h.boot().awaitIdle()
			s.expectOutcome(s.onlyMachine().Name, "ok")

			mu.Lock()
			defer mu.Unlock()
			equal(t, "the agent's requests", strings.Join(paths, " "), want[name])
		})
	}
}
