// Package simulation runs the real service through seeded schedules of actors and faults, and checks
// its promises against what the stores really hold. docs/testing.md says how to run it.
package simulation

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"kindling/internal/service"
	"kindling/internal/store/mem"
	"kindling/internal/token"
)

// invariant is a promise of the service.
type invariant string

const (
	spentToken     invariant = "a spent token never yields a bundle"
	redirectFinds  invariant = "a redirect finds its bundle"
	pinnedBundle   invariant = "a bundle is the one that was pinned"
	nothingRemains invariant = "at rest nothing unwanted remains"
	trueReceipt    invariant = "no receipt is false"
	oneRecord      invariant = "one ticket makes one record"
	limitHolds     invariant = "the limit holds"
	oneKey         invariant = "one instance releases files to one key"
	filesGuarded   invariant = "files go out only while they are released"
	neverLockedOut invariant = "an honest retry is never locked out"
	keyUnneeded    invariant = "a retired key is needed by no live pointer"
)

// world is one schedule. It runs in a synctest bubble, so the service's own timeouts follow the
// fake clock. No two actors ever wake at the same instant, so the seed alone decides their order.
type world struct {
	*rand.Rand
	random *rand.ChaCha8
	plan
	truth

	baton  sync.Mutex // held by the one actor that is awake
	actors sync.WaitGroup
	wakes  time.Duration // counts sleeps, and gives each a nanosecond of its own
	start  time.Time

	records *records
	objects *objects
	ring    *ring
	idle    [2][]*service.Service // warm functions, by release

	pointers map[string][]pointer // all that operators were given, by name

	tracing   bool
	trace     []string
	seen      map[situation]int
	violation string // the first
}

func newWorld(seed uint64, tracing bool) *world {
	random := rand.NewChaCha8(sha256.Sum256(binary.BigEndian.AppendUint64(nil, seed)))
	w := &world{
		Rand: rand.New(random), random: random, truth: newTruth(), start: time.Now(),
		pointers: map[string][]pointer{}, tracing: tracing, seen: map[situation]int{},
	}
	key, _ := token.NewKey(random, w.start.Add(-time.Hour)) // ChaCha8 cannot fail
	w.records, w.objects = &records{w: w}, &objects{w: w}
	w.ring = &ring{w: w, Ring: mem.NewRing(token.Ring{key}.Encode())}
	w.ringWritten(token.Ring{key})
	return w
}

// instant returns a time about d from now at which nothing else happens.
func (w *world) instant(d time.Duration) time.Time {
	w.wakes++
	return time.Now().Add(max(d, 0)).Truncate(time.Millisecond).Add(time.Millisecond + w.wakes)
}

// spawn starts an actor after a delay.
func (w *world) spawn(delay time.Duration, act func()) {
	at := w.instant(delay)
	w.actors.Go(func() {
		time.Sleep(time.Until(at))
		w.baton.Lock()
		defer w.baton.Unlock()
		act()
	})
}

// sleep lets the others run.
func (w *world) sleep(d time.Duration) {
	at := w.instant(d)
	w.baton.Unlock()
	time.Sleep(time.Until(at))
	w.baton.Lock()
}

// settle waits until every actor has finished.
func (w *world) settle() {
	w.baton.Unlock()
	w.actors.Wait()
	w.baton.Lock()
}

// pause sleeps until just after a later beat, or the present one. Actors and deadlines all fall
// near beats, which makes races common that would be rare in evenly spread time.
func (w *world) pause(beats int) {
	if beats == 0 {
		w.sleep(w.upTo(w.spread / 2))
		return
	}
	next := time.Now().Truncate(w.beat).Add(time.Duration(beats) * w.beat)
	w.sleep(time.Until(next) + w.upTo(w.spread))
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// now is the time as the service reads it.
func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func (w *world) logf(format string, args ...any) {
	if w.tracing && w.violation == "" {
		w.trace = append(w.trace, fmt.Sprintf("%12.3f ", time.Since(w.start).Seconds())+fmt.Sprintf(format, args...))
	}
}

// require notes a broken invariant. The schedule still runs to its end.
func (w *world) require(holds bool, broken invariant, format string, args ...any) {
	if !holds && w.violation == "" {
		w.violation = fmt.Sprintf("invariant broken: %s: ", broken) + fmt.Sprintf(format, args...)
	}
}
