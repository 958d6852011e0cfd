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
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

func measureServe(t *testing.T) {
	const machines, atOnce = 10_000, 256
	dir := t.TempDir()
	admin := startServe(t, dir)
	req := api.ApplyFleetRequest{Config: ignitionOfSize(typicalSize), Limit: 2 * machines}
	fleet := Must(admin.ApplyFleet(t.Context(), "web", req))(t)

	start := time.Now()
	took, failed := bootMany(t, fleet.Pointer, machines, atOnce, fetchAndCheckIn)
	elapsed := time.Since(start)

	bundles := Must(os.ReadDir(filepath.Join(dir, "objects", machine.BundlePrefix)))(t)
	booted, records := listBooted(t, admin)
	figure := fmt.Sprintf("%d, %d, %d", records, len(bundles), failed)
	met := records == machines && len(booted) == machines && len(bundles) == 0 && failed == 0
	checkTarget(t, "10,000 machines against serve: records, bundles, errors", figure, "10000, 0, 0", met)

	var purges []time.Duration
	for _, m := range booted {
		purges = append(purges, m.PurgedAt.Sub(*m.CheckedInAt))
	}
	addRow("  boots a second", "%.0f", machines/elapsed.Seconds())
	addPercentilesRow("  whole boot", took)
	addPercentilesRow("  check-in to purge", purges)
}

// startServe starts the real `kindling serve` on loopback.
func startServe(t *testing.T, dir string) *client.Client {
	binary := build(t, "cmd/kindling", runtime.GOARCH)
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--json", "--data", dir, "--listen", "127.0.0.1:0")
	cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	stdout := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	var ready struct{ Endpoint, AdminTokenFile string }
	Check(t, json.NewDecoder(stdout).Decode(&ready))
	token := strings.TrimSpace(string(Must(os.ReadFile(ready.AdminTokenFile))(t)))
	return Must(client.New(client.Config{Endpoint: ready.Endpoint, Token: token}))(t)
}

func fetchAndCheckIn(ctx context.Context, m *bootclient.Machine) error {
	m.RetryFor = 30 * time.Second
	if err := m.Fetch(ctx); err != nil {
		return err
	}
	return Err(m.CheckIn(ctx))
}

func addPercentilesRow(label string, times []time.Duration) {
	addRow(label, "p50 %s, p99 %s", formatMillis(percentile(times, 50)), formatMillis(percentile(times, 99)))
}
