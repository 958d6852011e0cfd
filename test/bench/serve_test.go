//go:build bench

package bench

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/agent"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

const stormMachines, stormRounds, stormAtOnce = 10_000, 5, 256

// storm boots the machines of one fleet, a share in each round.
type storm struct {
	*served
	t       *testing.T
	pointer string
	took    []time.Duration // each boot
	total   timing          // the CPU is the server's
	clients time.Duration   // their CPU
	failed  int64
}

func newStorm(t *testing.T, binary string) *storm {
	s := &storm{served: startServe(t, binary, t.TempDir()), t: t}
	req := api.ApplyFleetRequest{Config: ignitionOfSize(typicalSize), Limit: 2 * stormMachines}
	s.pointer = Must(s.admin.ApplyFleet(t.Context(), "web", req))(t).Pointer
	return s
}

func (s *storm) runRound() {
	cpuBefore, clientsBefore, start := cpuOf(s.t, s.pid), processCPU(), time.Now()
	took, failed := bootMany(s.t, s.pointer, stormMachines/stormRounds, stormAtOnce, bootWithoutParsing)
	s.total.wall += time.Since(start)
	s.total.cpu += cpuOf(s.t, s.pid) - cpuBefore
	s.clients += processCPU() - clientsBefore
	s.took = append(s.took, took...)
	s.failed += failed
}

func (s *storm) bootsPerSecond() float64 { return stormMachines / s.total.wall.Seconds() }

func measureServe(t *testing.T) {
	s, earlier := newStorm(t, thisKindling(t)), newStorm(t, earlierKindling(t))
	for range stormRounds {
		earlier.runRound()
		s.runRound()
	}
	bundles := Must(os.ReadDir(filepath.Join(s.dir, "objects", machine.BundlePrefix)))(t)
	slots := Must(os.ReadFile(filepath.Join(s.dir, "objects", "slots")))(t)
	left := len(bundles) + bytes.Count(slots, []byte(machine.BundlePrefix))
	booted, records := listBooted(t, s.admin)
	figure := fmt.Sprintf("%d, %d, %d", records, left, s.failed)
	met := records == stormMachines && len(booted) == stormMachines && left == 0 && s.failed == 0
	checkTarget(t, "10,000 machines against serve: records, bundles, errors", figure, "10000, 0, 0", met)

	ratio := s.bootsPerSecond() / earlier.bootsPerSecond()
	figure = fmt.Sprintf("%.2fx (%.0f against %.0f)", ratio, s.bootsPerSecond(), earlier.bootsPerSecond())
	checkTarget(t, "  boots a second, against the earlier release", figure, "2x or more", ratio >= 2)
	addRow("  the server's CPU for a boot", "%s against %s",
		formatMillis(s.total.cpu/stormMachines), formatMillis(earlier.total.cpu/stormMachines))
	addRow("  the clients' CPU for a boot", "%s against %s",
		formatMillis(s.clients/stormMachines), formatMillis(earlier.clients/stormMachines))

	var purges []time.Duration
	for _, m := range booted {
		purges = append(purges, m.PurgedAt.Sub(*m.CheckedInAt))
	}
	addPercentilesRow("  whole boot", s.took)
	addPercentilesRow("  check-in to purge", purges)
}

// bootWithoutParsing makes every request of a boot, and picks only the check-in secret out of the bundle. To parse
// it all, as a machine does on cores of its own, would take more of these two than the server does.
func bootWithoutParsing(ctx context.Context, m *bootclient.Machine) error {
	const secretPath = "/etc/kindling/checkin-secret"
	for range 2 {
		if _, err := m.Hop(ctx); err != nil {
			return err
		}
	}
	bundle, err := m.Download(ctx)
	if err != nil {
		return err
	}
	if !bytes.Contains(bundle, []byte(secretPath)) { // The earlier release has it in the last child.
		bundle = firstDataURL(bundle[max(0, bytes.LastIndex(bundle, []byte("base64,"))):])
	}
	_, fromSecret, _ := bytes.Cut(bundle, []byte(secretPath))
	m.Contents.Files = agent.Installed{secretPath: firstDataURL(fromSecret)}
	return Err(m.CheckIn(ctx))
}

// firstDataURL returns nothing of use if there is none, and the check-in is then refused.
func firstDataURL(text []byte) []byte {
	_, text, _ = bytes.Cut(text, []byte("base64,"))
	text, _, _ = bytes.Cut(text, []byte(`"`))
	data, _ := base64.StdEncoding.AppendDecode(nil, text)
	return data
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
