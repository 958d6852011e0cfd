package service

import (
	"context"
	"fmt"
	"log/slog"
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
	heartbeats store.Table[heartbeat]
	objects    store.Objects
	clock      clock
	workers    workers
	log        *slog.Logger
	metrics    *telemetry.Metrics
}

// heartbeat is the stored time of the last sweep, by which the doctor sees that the schedule runs.
type heartbeat struct {
	At time.Time `json:"at"`
}

const sweepHeartbeat = "sweep"

func newHeartbeatTable(records store.Records) store.Table[heartbeat] {
	return store.Table[heartbeat]{Records: records, Kind: "heartbeat"}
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
	_, heartbeatErr := s.heartbeats.Update(ctx, sweepHeartbeat, func(slot *store.Slot[heartbeat]) error {
		slot.Record = &heartbeat{At: s.clock.now().Truncate(time.Minute)}
		return nil
	})
	var result SweepResult
	for _, kind := range s.sweptKinds() {
		names, err := kind.due(ctx, s.clock.now())
		if err != nil {
			return result, fmt.Errorf("listing what is due: %w", err)
		}
		failed, _ := s.workers.forEach(ctx, len(names), func(i int) error {
			err := kind.sweep(ctx, names[i])
			if err != nil {
				s.log.ErrorContext(ctx, "purge overdue", string(kind.name), names[i], "error", err)
			}
			return err
		})
		result.Due += len(names)
		result.Overdue += failed
	}
	s.metrics.Add(telemetry.OverduePurges, float64(result.Overdue))
	return result, heartbeatErr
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
		f.GiveUpOldRevisions(s.clock.now())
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

// LastSweep returns the minute in which a sweep last began, or zero if none ever has.
func (s *Purger) LastSweep(ctx context.Context) (time.Time, error) {
	last, err := s.heartbeats.Find(ctx, sweepHeartbeat)
	if err != nil || last == nil {
		return time.Time{}, err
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
