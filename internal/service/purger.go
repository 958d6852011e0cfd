package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/telemetry"
)

// Purger deletes the objects that no request has deleted. This file has the sweep, which starts from
// the records that are due, and purger_objects.go has what starts from an object.
type Purger struct {
	machines   *machineRecords
	fleets     *fleetRecords
	latches    *Latches
	heartbeats store.Table[heartbeat]
	objects    store.Objects
	clock      clock
	workers    workers
	log        *slog.Logger
	metrics    *telemetry.Metrics
}

// heartbeat is the stored time of the last sweep, by which the doctor sees that the schedule runs.
type heartbeat struct {
	At      time.Time     `json:"at"`
	Latches latchIndexing `json:"latches,omitzero"`
}

const (
	heartbeatKind  = store.Kind("heartbeat")
	sweepHeartbeat = "sweep"
)

func newHeartbeatTable(records store.Records) store.Table[heartbeat] {
	return store.Table[heartbeat]{Records: records, Kind: heartbeatKind}
}

// SweepResult counts what a sweep met. It is the purge function's answer to the schedule.
type SweepResult struct {
	Due     int `json:"due"`
	Overdue int `json:"overdue"` // those that could not be purged, and stay due
}

// sweptKind is a kind of record that can be due.
type sweptKind struct {
	name  store.Kind
	due   func(ctx context.Context, at time.Time) (names []string, err error)
	sweep func(ctx context.Context, name string) error
}

func (s *Purger) sweptKinds() []sweptKind {
	return []sweptKind{
		{s.machines.Kind, s.machines.Due, s.sweepMachine},
		{s.fleets.Kind, s.fleets.Due, s.sweepFleet},
	}
}

// Sweep expires and purges what is due. A record that fails is logged and counted, and is no error.
func (s *Purger) Sweep(ctx context.Context) (SweepResult, error) {
	beat, heartbeatErr := s.beat(ctx)
	var result SweepResult
	var listErr error
	kinds := s.sweptKinds()
	for i, kind := range kinds {
		// Each kind but the last leaves a part of the time to the next, however much of it is due.
		limited, cancel := ctx, func() {}
		if deadline, ok := ctx.Deadline(); ok && i < len(kinds)-1 {
			limited, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		}
		due, failed, err := s.sweepKind(limited, kind)
		cancel()
		result.Due += due
		result.Overdue += failed
		listErr = errors.Join(listErr, err)
	}
	overdue := result.Overdue
	if listErr != nil || errors.Is(heartbeatErr, ErrRecordsLost) {
		overdue = max(overdue, 1) // nobody knows how many, and the alarm must not take that for none
	}
	s.metrics.Add(telemetry.OverduePurges, float64(overdue))
	if listErr != nil {
		return result, listErr
	}
	if heartbeatErr != nil || beat.Latches.Done {
		return result, heartbeatErr
	}
	if err := s.latches.indexNextPage(ctx, beat.Latches); err != nil {
		s.log.WarnContext(ctx, "latches left to index in the next sweep", "error", err)
	}
	return result, nil
}

func (s *Purger) sweepKind(ctx context.Context, kind sweptKind) (due, failed int, err error) {
	names, err := kind.due(ctx, s.clock.now())
	if err != nil {
		return 0, 0, fmt.Errorf("listing the %s records that are due: %w", kind.name, err)
	}
	failed, _ = s.workers.forEach(ctx, len(names), func(i int) error {
		err := kind.sweep(ctx, names[i])
		if err != nil {
			s.log.ErrorContext(ctx, "purge overdue", string(kind.name), names[i], "error", err)
		}
		return err
	})
	return len(names), failed, nil
}

func (s *Purger) beat(ctx context.Context) (*heartbeat, error) {
	slot, err := s.heartbeats.Update(ctx, sweepHeartbeat, func(slot *store.Slot[heartbeat]) error {
		if slot.Record == nil {
			if err := s.machines.pairing.check(ctx); err != nil {
				return err
			}
			slot.Record = &heartbeat{}
		}
		slot.Record.At = s.clock.now().Truncate(time.Minute)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slot.Record, nil
}

// sweepMachine takes only the name from the index, which may lag. It reads the record, stores the
// expiry on condition, and only then deletes (rule 5).
func (s *Purger) sweepMachine(ctx context.Context, name string) error {
	//mutant:sweep-expires
	expire := func(m *machine.Machine) { m.ApplyDeadlines(s.clock.now()) }
	return s.machines.changeAndPurge(ctx, name, anyID, expire)
}

// sweepFleet gives up old revisions on condition, and only then deletes them (rule 5).
func (s *Purger) sweepFleet(ctx context.Context, name string) error {
	f, err := s.fleets.change(ctx, name, anyID, func(f *fleet.Fleet) error {
		now := s.clock.now()
		if !f.HasOldSealedRevision(now) {
			f.OwedSearch = fleet.OwedSearch{}
			f.GiveUpOldRevisions(now, nil)
			return nil
		}
		search, err := s.searchOwedRevisions(ctx, f, now)
		if err != nil {
			return err
		}
		f.OwedSearch = search
		if search.Cursor == "" {
			f.OwedSearch = fleet.OwedSearch{}
			f.GiveUpOldRevisions(search.Began, search.Owed)
		}
		return nil
	})
	if err == nil {
		_, err = s.fleets.purgeRevisions(ctx, f)
	}
	if refusal.ReasonOf(err) == refusal.NotFound {
		return nil // it was deleted meanwhile, after its revisions (rule 4)
	}
	return err
}

// searchOwedRevisions takes one stint further the search for the sealed revisions that a machine may still ask for. No
// machine begins to wait for an old revision, so one that was old at the start and is not found is never needed again.
func (s *Purger) searchOwedRevisions(ctx context.Context, f *fleet.Fleet, now time.Time) (fleet.OwedSearch, error) {
	search := fleet.OwedSearch{Began: cmp.Or(f.OwedSearch.Began, now), Owed: map[int]bool{}}
	maps.Copy(search.Owed, f.OwedSearch.Owed)
	ctx, stint, err := WithStint(ctx, f.OwedSearch.Cursor)
	if err != nil {
		return search, err
	}
	// A check-in that was just in time may not have stored its release yet.
	asOf := now.Add(-time.Minute)
	err = scanRecords(ctx, s.machines.Table, fleet.MachinePrefix(f.Name), func(m *machine.Machine) {
		m.ApplyDeadlines(asOf)
		if m.Origin.FleetID == f.ID && m.Sealed && m.IsWaiting() {
			search.Owed[m.Origin.Revision] = true
		}
	})
	search.Cursor = stint.Next
	return search, ignoreUnfinished(err)
}

// LastSweep returns the minute in which a sweep last began, or zero if none ever has.
func (s *Purger) LastSweep(ctx context.Context) (time.Time, error) {
	last, err := s.heartbeats.Find(ctx, sweepHeartbeat)
	if err != nil {
		return time.Time{}, err
	}
	if last == nil {
		return time.Time{}, s.machines.pairing.check(ctx)
	}
	return last.At, nil
}

// NamesDueBy names the machines and fleets that were due at the time, and still are.
func (s *Purger) NamesDueBy(ctx context.Context, at time.Time) ([]string, error) {
	var due []string
	for _, kind := range s.sweptKinds() {
		names, err := kind.due(ctx, at)
		if err != nil {
			return nil, err
		}
		due = append(due, names...)
	}
	return due, nil
}
