//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestSystemdHoldsTheConfigsNetworkServices(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h := newHost(t)
	config := h.ignitionWithServices(
		"app.service", "After=network-online.target", probe,
		"web.service", "After=network.target", probe,
		"vpn.service", "After=network.target\nBefore=network-online.target", probe,
	)
	h.ignite(s.create("node", config)).exits(t, 0)
	s.aimProbe(h)
	// A service that was not held would have the time to see the bundle.
	s.onCheckins(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(time.Second)
		next.ServeHTTP(w, r)
	})

	c := h.boot()
	equal(t, "failed units", c.awaitIdle(), "")
	equal(t, "S3's answers to the VPN and to the two others", h.read("/probe"), "200404404")
	equal(t, "systemd found a cycle", strings.Contains(c.sh("journalctl").stdout, "ordering cycle"), false)
	s.expectOutcome("node", "ok")
}

func TestSystemdStartsTheAgentWithoutPresets(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h := newHost(t)
	h.ignite(s.create("node", ignitionWithMachineID)).exits(t, 0)
	c := h.boot()
	equal(t, "failed units", c.awaitIdle(), "")
	equal(t, "the timer", c.state(statusTimer), "active")
	s.expectOutcome("node", "ok")
}
