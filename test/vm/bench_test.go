//go:build vm && bench

package vm

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

var pairsFlag = flag.Int("pairs", 7, "how many pairs of boots each comparison takes")

// comparison is pairs of times, and the most that the median of their ratios may be.
type comparison struct {
	name, what         string
	target             float64
	measured, baseline []time.Duration
}

func (c *comparison) add(measured, baseline time.Duration) {
	c.measured = append(c.measured, measured)
	c.baseline = append(c.baseline, baseline)
}

// judge prints the pairs, and fails the test if the target is missed.
func (c *comparison) judge(t *testing.T) {
	if len(c.measured) == 0 {
		t.Fatalf("%s: there are no pairs", c.what)
	}
	table := t.Name() + ": " + c.what + "\n"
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

// timeToPurge measures at the gateway, from the first fetch to the answer to the check-in that purged the bundle.
func (tr *trial) timeToPurge() time.Duration {
	tr.await("the check-in", often, func() bool { return tr.gateway.count(checkin) > 0 })
	first := tr.gateway.seen(checkin)[0]
	if first.status != http.StatusOK || tr.machine().PurgedAt == nil {
		tr.t.Fatalf("the first check-in got %d, and must purge the bundle", first.status)
	}
	return first.answeredAt.Sub(tr.gateway.seen(fetch)[0].arrivedAt)
}

// compareBoots adds a pair of a direct boot and one through a pointer.
func compareBoots(t *testing.T, s setup, c *comparison) {
	direct := newGuest(t, s.system, config{}.render(s.system))
	pointed := newTrial(t, s, config{})
	elapsed := timeBoots(t, [2]*guest{pointed.guest, direct})
	direct.expectConfigApplied()
	pointed.expectProvisioned()
	c.add(elapsed[0], elapsed[1])
}

// comparePurges adds a pair of boots through a pointer, of today's service and of the earlier release's.
func comparePurges(t *testing.T, s setup, c *comparison) {
	today := newTrial(t, s, config{})
	earlier := newTrialOn(startService(t, releaseProgram()), s, config{})
	timeBoots(t, [2]*guest{today.guest, earlier.guest})
	c.add(today.timeToPurge(), earlier.timeToPurge())
}

// measure takes each pair in a subtest, so that its guests and disks are gone before the next begins.
func (c *comparison) measure(t *testing.T, s setup, addPair func(*testing.T, setup, *comparison)) {
	for pair := range *pairsFlag {
		passed := t.Run(fmt.Sprint(c.name, "-", pair+1), func(t *testing.T) { addPair(t, s, c) })
		if !passed {
			t.FailNow()
		}
	}
	c.judge(t)
}

func TestBench(t *testing.T) {
	setups := []setup{{cloudInit12, oneMachine}, {cloudInit13, oneMachine}, {ignition, oneMachine}}
	forEach(t, setups, func(t *testing.T, s setup) {
		boot := comparison{name: "boot", what: "the boot, with a pointer / directly", target: 1.05}
		boot.measure(t, s, compareBoots)
		if !s.system.ignition {
			purge := comparison{name: "purge", what: "first fetch to purge, today / earlier release", target: 1.0 / 3}
			purge.measure(t, s, comparePurges)
		}
	})
}
