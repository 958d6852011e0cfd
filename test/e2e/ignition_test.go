//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"kindling/api"
)

const (
	checkinUnit = "kindling-checkin.service"
	finishUnit  = "kindling-finish.service"
)

// ignitionConfig returns a config that writes the marker to /etc/secret.
func ignitionConfig(spec string) string {
	const file = `{"path":"/etc/secret","mode":384,"contents":{"source":"data:,` + marker + `"}}`
	return fmt.Sprintf(`{"ignition":{"version":%q},"storage":{"files":[%s]}}`, spec, file)
}

// createAndIgnite creates a machine and runs Ignition on a new host, which has yet to check in.
func (o operator) createAndIgnite(name string, flags ...string) *host {
	o.t.Helper()
	h := newHost(o.t)
	pointer := o.create(name, ignitionConfig("3.3.0"), flags...)
	h.ignite(pointer).exits(o.t, 0)
	equal(o.t, "the secret file", h.read("/etc/secret"), marker)
	return h
}

func TestIgnitionBootsChecksInAndIsPurged(t *testing.T) {
	for _, spec := range []string{"3.3.0", "3.0.0"} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			pointer := s.create("node", ignitionConfig(spec), "--stack", s.name)
			equal(t, "the creator", s.expectState("node", api.StatePending).CreatedBy, operatorARN)

			// The first boot fails before its check-in, and the machine starts over.
			newHost(t).ignite(pointer).exits(t, 0)
			h := newHost(t)
			boot := h.ignite(pointer).exits(t, 0)
			if spec != "3.0.0" { // Spec 3.0.0 has its token in the URL, which Ignition logs.
				noSecrets(t, "Ignition's log", boot.output())
			}
			equal(t, "the secret file", h.read("/etc/secret"), marker)
			contains(t, "the presets", h.read("/etc/systemd/system-preset/20-ignition.preset"), "enable "+checkinUnit)
			m := s.expectState("node", api.StateBooting)
			contains(t, "machine.env", h.read("/etc/kindling/machine.env"), m.ID)
			equal(t, "bundles before the check-in", s.bundles("node"), 1)

			h.startUnit(checkinUnit).exits(t, 0)
			s.expectPurged("node", api.StateRegistered)

			second := newHost(t)
			replay := second.ignite(pointer).exits(t, 1).output()
			contains(t, "the second run's log", replay, "Gone")
			equal(t, "the second machine has the secret", second.has("/etc/secret"), false)
			m = s.expectState("node", api.StateRegistered)
			equal(t, "refused replays", countEvents(m, api.EventReplayRefused), 1)
		})
	}
}

// A config that was copied from another machine's /run/ignition.json has that machine's agent in it.
func TestAConfigCannotReplaceTheAgentsFiles(t *testing.T) {
	for _, spec := range []string{"3.3.0", "3.0.0"} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			config := strings.Replace(ignitionConfig(spec), "/etc/secret", "/etc/kindling/checkin-secret", 1)
			h := newHost(t)
			h.ignite(s.create("node", config)).exits(t, 0)
			h.startUnit(checkinUnit).exits(t, 0)
			s.expectPurged("node", api.StateRegistered)
		})
	}
}

func TestIgnitionRidesOutFaults(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	pointer := s.create("node", ignitionConfig("3.3.0"))
	var downloads atomic.Int64
	s.aws.inject(func(c call) *fault {
		if !c.presigned {
			return nil
		}
		attempt := downloads.Add(1)
		if attempt == 1 {
			return &fault{http.StatusServiceUnavailable, "SlowDown"}
		}
		return nil
	})
	s.gateway.intercept(once(dropReply))
	h := newHost(t)
	h.ignite(pointer).exits(t, 0)
	equal(t, "downloads", downloads.Load(), 2)
	equal(t, "the secret file", h.read("/etc/secret"), marker)
	equal(t, "bundles", s.bundles("node"), 1)
	h.startUnit(checkinUnit).exits(t, 0)
	s.expectPurged("node", api.StateRegistered)
}

func TestASpecTooNewForIgnitionIsNamedInTheTimeline(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	pointer := s.create("node", ignitionConfig("3.5.0"))
	newHost(t).ignite(pointer).exits(t, 1)
	timeline := s.stdoutOf("machine", "show", "node")
	contains(t, "the timeline", timeline, "spec 3.5.0 and this client reads up to 3.3.0")
}

// The samples are configs for other people's machines, so this test fetches them and applies none.
func TestSamplesComeBackByteForByte(t *testing.T) {
	t.Parallel()
	dir := cmp.Or(os.Getenv("KINDLING_SAMPLES"), "testdata")
	samples, err := filepath.Glob(dir + "/*.ign")
	if err != nil || len(samples) == 0 {
		t.Fatalf("no samples in %s: %v", dir, err)
	}
	s := newStack(t)
	for i, path := range samples {
		config := readFile(t, path)
		pointer := s.create(fmt.Sprint("sample-", i), config)
		fetched := s.stdoutOf("fetch", tempFile(t, pointer), "--checkin")
		if fetched != config {
			t.Errorf("%s came back changed", path)
		}
	}
	equal(t, "objects left", len(s.objects("")), 0)
	t.Logf("%d samples from %s", len(samples), dir)
}
