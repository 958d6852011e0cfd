//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"
)

// timing is what one operation took.
type timing struct{ cpu, wall time.Duration }

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// meanTiming runs work n times.
func meanTiming(n int, work func(i int)) timing {
	cpuBefore := processCPU()
	start := time.Now()
	for i := range n {
		work(i)
	}
	cpu := processCPU() - cpuBefore
	wall := time.Since(start)
	return timing{cpu: cpu / time.Duration(n), wall: wall / time.Duration(n)}
}

// comparison holds what a subject and its baseline took, round by round.
type comparison struct{ subject, base []time.Duration }

func (c *comparison) add(subject, base time.Duration) {
	c.subject = append(c.subject, subject)
	c.base = append(c.base, base)
}

// compare times the two sides in turn. It swaps their order each round, so that other load on the
// machine meets both alike. One extra round comes first, as a warm-up.
func compare(rounds int, timeSubject, timeBase func() timing) (cpu, wall comparison) {
	for round := range rounds + 1 {
		var subject, base timing
		if round%2 == 0 {
			subject = timeSubject()
			base = timeBase()
		} else {
			base = timeBase()
			subject = timeSubject()
		}
		if round > 0 {
			cpu.add(subject.cpu, base.cpu)
			wall.add(subject.wall, base.wall)
		}
	}
	return cpu, wall
}

// checkRatio requires that the median of the rounds' ratios is at most the target.
func (c *comparison) checkRatio(t *testing.T, target float64, label string) {
	t.Helper()
	checkTarget(t, label, c.String(), fmt.Sprintf("%gx", target), c.ratio() <= target)
}

func (c *comparison) addRatio(label string) { addRow(label, "%s", c) }

func (c *comparison) ratio() float64 {
	ratios := make([]float64, len(c.base))
	for i := range ratios {
		ratios[i] = float64(c.subject[i]) / float64(c.base[i])
	}
	return percentile(ratios, 50)
}

func (c *comparison) String() string {
	return fmt.Sprintf("%.2fx (%s against %s)",
		c.ratio(), formatMillis(percentile(c.subject, 50)), formatMillis(percentile(c.base, 50)))
}

func percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}
