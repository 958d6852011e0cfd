package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kindling/internal/service"
	"kindling/internal/store"
)

// latchHistory follows the latch of one instance.
type latchHistory struct {
	name         string
	stored       *service.Latch // nil while it is open
	lastStoredAt time.Time
	timesOpened  int
}

func (w *world) latchNamed(name string) *latchHistory {
	i := slices.IndexFunc(w.latches, func(l *latchHistory) bool { return l.name == name })
	if i < 0 {
		i = len(w.latches)
		w.latches = append(w.latches, &latchHistory{name: name})
	}
	return w.latches[i]
}

func (w *world) latchOf(instance string) *latchHistory { return w.latchNamed(w.latchName(instance)) }

func (l *latchHistory) holds(m *machineHistory) bool {
	return l.stored != nil && l.stored.MachineID == m.stored.ID
}

// holdsMachineWithRecord reports whether the latch is closed, and its machine was not deleted or replaced.
func (w *world) holdsMachineWithRecord(l *latchHistory) bool {
	return slices.ContainsFunc(w.machines, func(m *machineHistory) bool { return l.holds(m) && !m.removed })
}

// latchWritten checks one write and adds it to the history. The record is nil for a tombstone.
func (w *world) latchWritten(r *request, name string, record *service.Latch) {
	l := w.latchNamed(name)
	switch {
	case record == nil:
		w.require(!w.holdsMachineWithRecord(l), oneKeyPerInstance, "%s was opened, and its machine has a record", name)
		l.timesOpened++
		w.seen[instanceReleased]++
	case r.checkin != nil:
		w.require(w.judge(r.checkin).mayPass, failedProofIsHarmless, "a bad proof took the latch of %s", name)
	case l.stored != nil && l.stored.LatchedAt.IsZero() && !record.LatchedAt.IsZero():
		w.seen[oldLatchIndexed]++
	}
	w.logf("    = latch %s is %+v", name, record)
	l.stored = record
	l.lastStoredAt = time.Now()
}

// storeOldLatch leaves what an earlier release would have: a latch that is in no index. Its machine had
// the single machine's name, and has been deleted.
func (w *world) storeOldLatch(instance string) {
	const form = `{"record":{"instance":%q,"machine":%q,"id":"0123456789abcdef0123456789abcde0"}}`
	data := fmt.Appendf(nil, form, instance, singleName)
	item := store.Item{Kind: "latch", Name: instance, Format: store.FirstFormat, Version: 1, Data: data}
	ctx := context.WithValue(context.Background(), requestKey{}, &request{})
	if err := w.records.Write(ctx, item); err != nil {
		panic(err)
	}
}

// releaseSomeInstances gives the command for a name that a latch holds, whether or not its machine has a record.
func (o operator) releaseSomeInstances() {
	if len(o.latches) == 0 {
		return
	}
	if l := pick(o.world, o.latches...).stored; l != nil {
		o.releaseInstances(l.Machine)
	}
}

// releaseInstances requires that the command opens the latches of the name's deleted machines. It may miss one
// that was written a moment before, because the index lags.
func (o operator) releaseInstances(name string) {
	release := func(ctx context.Context, s *service.Service) ([]string, error) {
		began := time.Now()
		var toOpen []*latchHistory
		for _, l := range o.latches {
			if l.stored != nil && l.stored.Machine == name && l.stored.DropAt.IsZero() && !o.holdsMachineWithRecord(l) {
				toOpen = append(toOpen, l)
			}
		}
		instances, err := s.Latches.Open(ctx, name)
		for _, l := range toOpen {
			if err == nil && l.stored != nil {
				o.seen[releaseMissedLatch]++
				o.require(l.lastStoredAt.After(began.Add(-o.indexLag)), latchesGo, "a release missed %s", l.name)
			}
		}
		return instances, err
	}
	_, _ = callAs(o, "release instances of "+name, release)
}

// openLatch opens one latch by its instance.
func (o operator) openLatch() {
	if len(o.latches) == 0 {
		return
	}
	name := pick(o.world, o.latches...).name
	_, err := callAs(o, "open latch "+name, func(ctx context.Context, s *service.Service) (service.LatchInfo, error) {
		return s.Latches.OpenInstance(ctx, name, "")
	})
	if err == nil {
		o.seen[latchOpenedByInstance]++
	}
}

// checkLatchesAtRest requires that no terminated instance is still latched.
func (w *world) checkLatchesAtRest() {
	for _, instance := range w.terminated {
		_, err := w.records.Get(context.Background(), "latch", instance)
		w.require(err != nil, latchesGo, "%s is terminated, and still has its latch", instance)
		w.seen[latchDropped]++
	}
}
