package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

const quickSchedules = 600

var (
	schedules = flag.Uint64("schedules", quickSchedules, "how many schedules to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first schedule")
	keepGoing = flag.Bool("keep-going", false, "list every failing seed, and do not stop at the first")
	onlySeed  = flag.Uint64("seed", 0, "run this schedule alone, and print its trace")
)

// situation is something that schedules must reach for the invariants to mean much.
type situation string

const (
	callMade   situation = "made"
	callFailed situation = "failed"
	replyLost  situation = "made, reply lost"
	resent     situation = "made, resend told of a conflict"
	landedLate situation = "held up, to land late"
	crashed    situation = "made, then a crash"
	timedOut   situation = "timed out"

	lostRace            situation = "a write lost a race"
	staleIndex          situation = "the index named what is not due"
	eventTwice          situation = "an event came twice"
	eventDeleted        situation = "an event deleted its object"
	putAfterPurge       situation = "a put landed after the purge"
	purgedUnderRedirect situation = "a purge overtook a download"
	lateWriteRead       situation = "an old URL read a late write"
	rehashed            situation = "another release finished a second hop"
	repeated            situation = "a create was repeated"
	replaced            situation = "a machine was replaced"
	recreated           situation = "a deleted name was used again"
	ticketAfterDelete   situation = "a ticket met a tombstone"
	overLimit           situation = "a machine waited for the limit"
	expired             situation = "a machine expired"
	lateCheckin         situation = "a check-in came after the window"
	approved            situation = "a machine was approved"
	terminated          situation = "a machine was terminated"
	filesOnRetry        situation = "a repeated check-in got files"
	podRefused          situation = "a pod was refused"
	instanceReleased    situation = "an instance was released"
	keyInUse            situation = "a key was too busy to retire"
	keyRetired          situation = "a key was retired"
)

var (
	common = []situation{
		callFailed, replyLost, resent, landedLate, crashed, timedOut, lostRace, staleIndex, eventTwice, eventDeleted, putAfterPurge,
		purgedUnderRedirect, repeated, replaced, recreated, ticketAfterDelete, overLimit, expired, lateCheckin, approved, terminated,
		filesOnRetry, podRefused, instanceReleased, keyInUse, keyRetired,
		"boot refused as spent", "boot refused as expired", "boot refused as revoked", "boot refused as deleted", "boot refused as rotated",
		"check-in refused as conflict", "check-in refused as revoked", "check-in refused as deleted",
	}
	// rare ones are required only of a long run.
	rare = []situation{lateWriteRead, rehashed, "boot refused as unauthorized", "check-in refused as unauthorized"}
)

func simulate(t *testing.T, seed uint64, tracing bool) (w *world) {
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, tracing)
		w.run()
	})
	return w
}

func TestSchedules(t *testing.T) {
	if *onlySeed != 0 {
		report(t, *onlySeed)
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // little is live, and bundles are much garbage
	var (
		taken   atomic.Uint64
		mu      sync.Mutex
		seen    = map[situation]int{}
		failing []uint64
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *schedules; n = taken.Add(1) {
				seed := *firstSeed + n - 1
				w := simulate(t, seed, false)
				mu.Lock()
				for s, count := range w.seen {
					seen[s] += count
				}
				if w.violation != "" {
					failing = append(failing, seed)
					t.Errorf("seed %d: %s", seed, w.violation)
					if !*keepGoing {
						taken.Add(*schedules)
					}
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if len(failing) > 0 {
		report(t, slices.Min(failing))
		t.FailNow()
	}
	required := common
	if *schedules >= 50*quickSchedules {
		required = slices.Concat(common, rare)
	}
	t.Logf("%d schedules from seed %d, with %d store calls that met no fault", *schedules, *firstSeed, seen[callMade])
	for _, s := range required {
		if t.Logf("%9d  %s", seen[s], s); seen[s] == 0 && *schedules >= quickSchedules {
			t.Errorf("no schedule reached this: %s", s)
		}
	}
}

// report runs one schedule with its trace, which ends at the first violation.
func report(t *testing.T, seed uint64) {
	w := simulate(t, seed, true)
	fmt.Fprintln(t.Output(), strings.Join(w.trace, "\n"))
	if w.violation != "" {
		t.Errorf("seed %d: %s\nreplay it: go test ./test/simulation -run TestSchedules -v -seed %[1]d", seed, w.violation)
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	var previous []string
	for seed := range uint64(20) {
		first, again, untraced := simulate(t, seed, true), simulate(t, seed, true), simulate(t, seed, false)
		if !slices.Equal(first.trace, again.trace) || first.Uint64() != untraced.Uint64() {
			t.Errorf("seed %d ran in two ways", seed)
		}
		if slices.Equal(first.trace, previous) {
			t.Errorf("seed %d ran like the one before", seed)
		}
		previous = first.trace
	}
}
