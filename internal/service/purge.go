package service

import (
	"context"
	"fmt"
	"time"

	"kindling/api"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/telemetry"
)

// purgeBudget bounds a purge on the way of another answer, which must not be late for it.
const purgeBudget = 2 * time.Second

// purge is the one rule: if the stored record does not want its bundle, delete the bundle and
// then stamp the receipt.
func (s *Service) purge(ctx context.Context, sl *machineSlot) (*machineSlot, error) {
	m := sl.Record
	if m.Live() || !m.PurgedAt.IsZero() {
		return sl, nil
	}
	if err := s.Objects.Delete(ctx, m.BundleKey()); err != nil {
		return nil, fmt.Errorf("deleting %s: %w", m.BundleKey(), err)
	}
	return s.changeMachineFrom(ctx, sl, m.ID, func(m *machine.Machine) error {
		m.Purged(s.now())
		return nil
	})
}

// tryPurge purges at once if it can, and returns the record as it is stored. After a failure the
// record is still due, so the sweep takes over.
func (s *Service) tryPurge(ctx context.Context, sl *machineSlot) *machine.Machine {
	limited, cancel := context.WithTimeout(ctx, purgeBudget)
	defer cancel()
	before := *sl.Record
	purged, err := s.purge(limited, sl)
	if err != nil {
		s.Log.WarnContext(ctx, "purge left to the sweep", "machine", before.Name, "error", err)
		return &before
	}
	return purged.Record
}

// SweepResult counts what a sweep met.
type SweepResult struct {
	Due     int `json:"due"`
	Overdue int `json:"overdue"` // could not be purged, and stay due
}

// sweeper handles what is due of one kind of record.
type sweeper struct {
	kind  store.Kind
	sweep func(ctx context.Context, name string) error
}

func (s *Service) sweepers() []sweeper {
	return []sweeper{{s.machines().kind, s.sweepMachine}, {s.fleets().kind, s.sweepFleet}}
}

// heartbeat lets the doctor see that the schedule runs.
type heartbeat struct {
	At time.Time `json:"at"`
}

const sweepHeartbeat = "sweep"

func (s *Service) heartbeats() table[heartbeat] { return table[heartbeat]{s.Records, "heartbeat", nil} }

// Sweep expires and purges what is due. A record that fails is counted and is no error.
func (s *Service) Sweep(ctx context.Context) (result SweepResult, err error) {
	_, errBeat := s.heartbeats().update(ctx, sweepHeartbeat, func(sl *slot[heartbeat]) error {
		sl.Record = &heartbeat{s.now().Truncate(time.Minute)}
		return nil
	})
	for _, sweeper := range s.sweepers() {
		names, err := s.Records.Due(ctx, sweeper.kind, s.now())
		if err != nil {
			return result, fmt.Errorf("listing what is due: %w", err)
		}
		failed, _ := s.forEach(ctx, len(names), func(i int) error {
			err := sweeper.sweep(ctx, names[i])
			if err != nil {
				s.Log.ErrorContext(ctx, "purge overdue", string(sweeper.kind), names[i], "error", err)
			}
			return err
		})
		result.Due, result.Overdue = result.Due+len(names), result.Overdue+failed
	}
	s.Metrics.Add(telemetry.OverduePurges, float64(result.Overdue))
	return result, errBeat
}

// sweepMachine believes the index no further than the name. It reads the record, stores the
// expiry on condition, and only then deletes (rule 5).
func (s *Service) sweepMachine(ctx context.Context, name string) error {
	return s.settle(ctx, name, "", func(m *machine.Machine) { m.Lapse(s.now()) })
}

// settle applies a transition and purges, if the record is still there.
func (s *Service) settle(ctx context.Context, name, id string, transition func(*machine.Machine)) error {
	sl, err := s.changeMachine(ctx, name, id, func(m *machine.Machine) error {
		transition(m)
		return nil
	})
	if err == nil {
		_, err = s.purge(ctx, sl)
	}
	if refusal.ReasonOf(err) != "" {
		return nil // deleted meanwhile, which its purge preceded
	}
	return err
}

// ObjectCreated deletes an object that was written after its record stopped wanting it. Such a
// write can land after the purge, so purgedAt says nothing about it (rule 6). An object that
// Kindling would not have named so is left alone.
func (s *Service) ObjectCreated(ctx context.Context, key string) (deleted bool, err error) {
	if unwanted, err := s.unwanted(ctx, key); err != nil || !unwanted {
		return false, err
	}
	if err := s.Objects.Delete(ctx, key); err != nil {
		return false, fmt.Errorf("deleting %s: %w", key, err)
	}
	s.Log.InfoContext(ctx, "unwanted object deleted", "key", key)
	return true, nil
}

func (s *Service) unwanted(ctx context.Context, key string) (bool, error) {
	if name, id, ok := fleet.ParseRevisionKey(key); ok {
		sl, err := s.fleets().get(ctx, name)
		return err == nil && (sl.Record == nil || !sl.Record.Wants(id)), err
	}
	name, id, ok := machine.ParseObjectKey(machine.BundlePrefix, key)
	if !ok {
		return false, nil
	}
	sl, err := s.machines().get(ctx, name)
	if err != nil {
		return false, err
	}
	return sl.Record == nil || sl.Record.ID != id || !sl.Record.Live(), nil
}

// Reconcile does for every stored object what its event should have done.
func (s *Service) Reconcile(ctx context.Context) (result api.Reconciled, err error) {
	err = s.eachObject(ctx, func(key string) (bool, error) { return s.ObjectCreated(ctx, key) }, func(_ string, gone bool) {
		if gone {
			result.Deleted++
		} else {
			result.Kept++
		}
	})
	return result, err
}

// eachObject applies test to Kindling's objects, several at once, and then reports each in turn.
func (s *Service) eachObject(ctx context.Context, test func(key string) (bool, error), report func(key string, result bool)) error {
	for _, prefix := range objectPrefixes {
		if err := store.EachPage(ctx, store.Query{Prefix: prefix, Limit: MaxPage}, s.Objects.List, func(keys []string) error {
			results := make([]bool, len(keys))
			_, err := s.forEach(ctx, len(keys), func(i int) (err error) {
				results[i], err = test(keys[i])
				return err
			})
			for i, key := range keys {
				report(key, results[i])
			}
			return err
		}); err != nil {
			return fmt.Errorf("going through %s: %w", prefix, err)
		}
	}
	return nil
}

var objectPrefixes = []string{machine.BundlePrefix, fleet.RevisionPrefix}
