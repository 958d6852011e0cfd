package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

const (
	quickRun = 600           // this many schedules must reach every common situation
	longRun  = 50 * quickRun // this many must reach the rare ones too
)

var (
	schedules = flag.Uint64("schedules", quickRun, "how many schedules to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first schedule")
	keepGoing = flag.Bool("keep-going", false, "list every failing seed, and do not stop at the first")
	onlySeed  = flag.Uint64("seed", 0, "run this schedule alone, and print its trace")
)

func TestSchedules(t *testing.T) {
	if *onlySeed != 0 {
		runAndPrintTrace(t, *onlySeed)
		return
	}
	// Bundles make much garbage and little stays live, so collecting less often saves time.
	usualGCPercent := debug.SetGCPercent(1000)
	defer debug.SetGCPercent(usualGCPercent)

	b := &batch{seen: map[situation]int{}}
	b.run(t)
	if len(b.failedSeeds) > 0 {
		runAndPrintTrace(t, slices.Min(b.failedSeeds))
		t.FailNow()
	}

	t.Logf("%d schedules from seed %d, with %d store calls that met no fault", *schedules, *firstSeed, b.seen[callMade])
	for _, s := range slices.Concat(commonSituations, rareSituations) {
		t.Logf("%9d  %s", b.seen[s], s)
		isRequired := *schedules >= longRun || *schedules >= quickRun && slices.Contains(commonSituations, s)
		if b.seen[s] == 0 && isRequired {
			t.Errorf("no schedule reached this: %s", s)
		}
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	var previous []string
	for seed := range uint64(20) {
		first := runSchedule(t, seed, true)
		again := runSchedule(t, seed, true)
		untraced := runSchedule(t, seed, false)
		// A run without a trace is compared by how far it has advanced the generator.
		sameDraws := first.Uint64() == untraced.Uint64()
		if !slices.Equal(first.trace, again.trace) || !sameDraws {
			t.Errorf("seed %d ran in two ways", seed)
		}
		if slices.Equal(first.trace, previous) {
			t.Errorf("seed %d ran like the one before", seed)
		}
		previous = first.trace
	}
}

// runSchedule runs one schedule in a synctest bubble, so that the service's own timeouts follow the
// fake clock.
func runSchedule(t *testing.T, seed uint64, tracing bool) *world {
	var w *world
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, tracing)
		w.run()
	})
	return w
}

func runAndPrintTrace(t *testing.T, seed uint64) {
	w := runSchedule(t, seed, true)
	fmt.Fprintln(t.Output(), strings.Join(w.trace, "\n"))
	if w.violation != "" {
		const replay = "go test ./test/simulation -run TestSchedules -v -seed"
		t.Errorf("seed %d: %s\nreplay it: %s %d", seed, w.violation, replay, seed)
	}
}

// batch runs the schedules that the flags ask for, on all cores, and adds up their results.
type batch struct {
	mu          sync.Mutex
	started     uint64
	seen        map[situation]int
	failedSeeds []uint64
}

func (b *batch) run(t *testing.T) {
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for {
				seed, ok := b.takeSeed()
				if !ok {
					return
				}
				w := runSchedule(t, seed, false)
				b.addResult(t, seed, w)
			}
		})
	}
	workers.Wait()
}

// takeSeed returns the next seed, or false if the batch is over.
func (b *batch) takeSeed() (seed uint64, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	stopEarly := len(b.failedSeeds) > 0 && !*keepGoing
	if stopEarly || b.started == *schedules {
		return 0, false
	}
	seed = *firstSeed + b.started
	b.started++
	return seed, true
}

func (b *batch) addResult(t *testing.T, seed uint64, w *world) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for s, count := range w.seen {
		b.seen[s] += count
	}
	if w.violation != "" {
		b.failedSeeds = append(b.failedSeeds, seed)
		t.Errorf("seed %d: %s", seed, w.violation)
	}
}
