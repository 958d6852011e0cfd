//go:build vm && bench

package vm

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var pairsFlag = flag.Int("pairs", 3, "how many pairs of boots each comparison takes")

// comparison is pairs of times, and the most that the median of their ratios may be.
type comparison struct {
	what               string
	target             float64
	measured, baseline []time.Duration
}

// judge prints the pairs, and fails the test if the target is missed.
func (c comparison) judge(t *testing.T) {
	if len(c.measured) == 0 || len(c.measured) != len(c.baseline) {
		t.Fatalf("%s: there are no whole pairs", c.what)
	}
	table := c.what + "\n"
	var ratios []float64
	for i := range c.measured {
		measured, baseline := c.measured[i].Seconds(), c.baseline[i].Seconds()
		ratios = append(ratios, measured/baseline)
		table += fmt.Sprintf("  pair %d: %6.2f s / %6.2f s = %.3f\n", i+1, measured, baseline, ratios[i])
	}
	slices.Sort(ratios)
	median := (ratios[(len(ratios)-1)/2] + ratios[len(ratios)/2]) / 2
	fmt.Printf("%s  median: %.3f (target: at most %.3f)\n", table, median, c.target)
	if median > c.target {
		t.Errorf("%s: the target is missed", c.what)
	}
}

// step is one boot of a round. Each runs as a subtest, so that its guest and disk are gone before the next begins.
type step struct {
	name string
	run  func(*testing.T)
}

// alternate runs the steps once for each pair, and reverses their order each time.
func alternate(t *testing.T, steps ...step) {
	for pair := range *pairsFlag {
		for _, s := range steps {
			passed := t.Run(fmt.Sprintf("%s-%d", s.name, pair+1), s.run)
			if !passed {
				t.FailNow()
			}
		}
		slices.Reverse(steps)
	}
}

// timeBoot measures from QEMU's start until the guest says that its boot has ended.
func timeBoot(g *guest) time.Duration {
	syscall.Sync() // The host should not be writing the disk's copy during the boot.
	g.powerOn()
	g.awaitConsole(bootEnded)
	elapsed := time.Since(g.lastBoot().startedAt)
	g.t.Logf("QEMU used a processor for %.2f s of %.2f s", g.lastBoot().processorSeconds(g.t), elapsed.Seconds())
	g.expectConfigApplied()
	return elapsed
}

// processorSeconds is the user and system time so far. If it is far below the boot's time, the host was busy.
func (p *process) processorSeconds(t *testing.T) (seconds float64) {
	const ticksPerSecond = 100
	fields := strings.Fields(readFile(t, fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid)))
	for _, field := range fields[13:15] {
		ticks, err := strconv.ParseFloat(field, 64)
		check(t, err)
		seconds += ticks / ticksPerSecond
	}
	return seconds
}

// timeToPurge measures at the gateway, from the first fetch to the answer to the check-in that purged the bundle.
func (tr *trial) timeToPurge() time.Duration {
	tr.await("the check-in", often, func() bool { return tr.gateway.count(checkin) > 0 })
	first := tr.gateway.seen(checkin)[0]
	if first.status != http.StatusOK || tr.machine().PurgedAt == nil {
		tr.t.Fatalf("the first check-in got %d, and must purge the bundle", first.status)
	}
	return first.answeredAt.Sub(tr.gateway.seen(fetch)[0].arrivedAt)
}

func TestBench(t *testing.T) {
	setups := []setup{{cloudInit12, oneMachine}, {cloudInit13, oneMachine}, {ignition, oneMachine}}
	forEach(t, setups, func(t *testing.T, s setup) {
		boot := comparison{what: s.system.name + ": the boot, with a pointer / directly", target: 1.05}
		purge := comparison{what: s.system.name + ": first fetch to purge, today / earlier release", target: 1.0 / 3}

		direct := step{"direct", func(t *testing.T) {
			g := newGuest(t, s.system, config{}.render(s.system))
			boot.baseline = append(boot.baseline, timeBoot(g))
		}}
		pointer := step{"pointer", func(t *testing.T) {
			tr := newTrial(t, s, config{})
			boot.measured = append(boot.measured, timeBoot(tr.guest))
			purge.measured = append(purge.measured, tr.timeToPurge())
		}}
		release := step{"release", func(t *testing.T) {
			tr := newTrialOn(startService(t, releaseProgram()), s, config{})
			syscall.Sync()
			tr.powerOn()
			purge.baseline = append(purge.baseline, tr.timeToPurge())
		}}

		if s.system.ignition {
			alternate(t, direct, pointer)
		} else {
			alternate(t, direct, pointer, release)
			purge.judge(t)
		}
		boot.judge(t)
	})
}
