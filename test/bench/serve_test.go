//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

// startServe starts the real `kindling serve` on loopback.
func startServe(t *testing.T, dir string) *client.Client {
	cmd := exec.CommandContext(t.Context(), build(t, "cmd/kindling", runtime.GOARCH), "serve", "--json", "--data", dir, "--listen", "127.0.0.1:0")
	cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	stdout := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	var ready struct{ Endpoint, AdminTokenFile string }
	Check(t, json.NewDecoder(stdout).Decode(&ready))
	token := strings.TrimSpace(string(Must(os.ReadFile(ready.AdminTokenFile))(t)))
	return Must(client.New(client.Config{Endpoint: ready.Endpoint, Token: token}))(t)
}

// storm boots machines of one fleet, each on a connection of its own, and returns how long each
// took and how many failed for good.
func storm(t *testing.T, pointer string, machines, atOnce int, boot func(context.Context, *bootclient.Machine) error) (took []time.Duration, failed int64) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var failures atomic.Int64
	took = make([]time.Duration, machines)
	if err := each(machines, atOnce, func(i int) error {
		start := time.Now()
		m, err := bootclient.New([]byte(pointer), 0)
		if err == nil {
			defer m.HTTP.CloseIdleConnections()
			err = boot(ctx, m)
		}
		if took[i] = time.Since(start); err != nil {
			failures.Add(1)
		}
		return err
	}); err != nil {
		t.Errorf("the first final error: %v", err)
	}
	return took, failures.Load()
}

// registered lists the machines that have checked in and been purged, and counts all records.
func registered(t *testing.T, admin *client.Client) (done []api.Machine, records int) {
	all := Must(client.Collect(admin.Machines(t.Context(), api.MachineFilter{})))(t)
	for _, m := range all {
		if m.State == api.StateRegistered && m.PurgedAt != nil {
			done = append(done, m)
		}
	}
	if len(done) == 0 {
		t.Fatal("no machine booted")
	}
	return done, len(all)
}

func serveStorm(t *testing.T) {
	const machines = 10_000
	dir := t.TempDir()
	admin := startServe(t, dir)
	fleet := Must(admin.ApplyFleet(t.Context(), "web", api.ApplyFleetRequest{Config: ignitionOf(typicalSize), Limit: 2 * machines}))(t)
	start := time.Now()
	took, failed := storm(t, fleet.Pointer, machines, 256, func(ctx context.Context, m *bootclient.Machine) error {
		m.RetryFor = 30 * time.Second
		err := m.Fetch(ctx)
		if err == nil {
			_, err = m.CheckIn(ctx)
		}
		return err
	})
	elapsed := time.Since(start)
	left := len(Must(os.ReadDir(filepath.Join(dir, "objects", machine.BundlePrefix)))(t))
	done, records := registered(t, admin)
	judge(t, "10,000 machines against serve: records, bundles, errors", fmt.Sprintf("%d, %d, %d", records, left, failed), "10000, 0, 0",
		records == machines && len(done) == machines && left == 0 && failed == 0)
	var purges []time.Duration
	for _, m := range done {
		purges = append(purges, m.PurgedAt.Sub(*m.CheckedInAt))
	}
	note("  boots a second", "%.0f", machines/elapsed.Seconds())
	note("  whole boot", "p50 %s, p99 %s", ms(percentile(took, 50)), ms(percentile(took, 99)))
	note("  check-in to purge", "p50 %s, p99 %s", ms(percentile(purges, 50)), ms(percentile(purges, 99)))
}
