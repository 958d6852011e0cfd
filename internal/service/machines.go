package service

import (
	"context"
	"io"
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// Machines is what operators do with machines. Each record that it returns has had its deadlines
// applied, whether or not the sweep has caught up with them.
type Machines struct {
	ring      *keyRing
	records   *machineRecords
	fleets    *fleetRecords
	bundles   *bundles
	validator *validator
	files     *secretFiles
	clock     clock
	random    io.Reader
	workers   workers
}

func (s *Machines) applyDeadlines(m *machine.Machine) *machine.Machine {
	m.ApplyDeadlines(s.clock.now())
	return m
}

// Get returns one machine.
func (s *Machines) Get(ctx context.Context, name string) (*machine.Machine, error) {
	m, err := s.records.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, errNoMachine(name)
	}
	return s.applyDeadlines(m), nil
}

// MachineFilter narrows a listing. The zero value matches every machine.
type MachineFilter struct {
	States     []machine.State
	Fleet      string
	Cluster    string
	InstanceID string
	HWID       string // as fleet.NormalizeHWID returns it
	Outcome    machine.Outcome
	Since      time.Time // matches machines that were created at or after it
}

func (f MachineFilter) matches(m *machine.Machine) bool {
	return (len(f.States) == 0 || slices.Contains(f.States, m.State)) &&
		(f.Fleet == "" || f.Fleet == m.Origin.Fleet) &&
		(f.Cluster == "" || f.Cluster == m.Cluster) &&
		(f.InstanceID == "" || f.InstanceID == m.InstanceID) &&
		(f.HWID == "" || f.HWID == m.HWID) &&
		(f.Outcome == "" || f.Outcome == m.Outcome()) &&
		!m.CreatedAt.Before(f.Since)
}

// List returns one page of machines. It names a damaged record whatever the filter, which may have matched it.
func (s *Machines) List(
	ctx context.Context, filter MachineFilter, q store.Query,
) (store.Page[*machine.Machine], error) {
	if filter.Fleet != "" {
		q.Prefix = fleet.MachinePrefix(filter.Fleet)
	}
	page, err := s.records.Page(ctx, q)
	page = store.ConvertPage(page, s.applyDeadlines)
	page.Records = slices.DeleteFunc(page.Records, func(m *machine.Machine) bool { return !filter.matches(m) })
	return page, err
}

// Approve registers a machine that is waiting for an operator. The fingerprint may be empty.
func (s *Machines) Approve(ctx context.Context, caller Caller, name, fingerprint string) (*machine.Machine, error) {
	trigger := s.clock.trigger(caller)
	slot, err := s.records.change(ctx, name, anyID, func(m *machine.Machine) error {
		noteMachine(ctx, m)
		wasWaiting := m.State == machine.Unapproved
		if err := m.Approve(trigger, fingerprint); err != nil {
			return err
		}
		noteChanges(ctx, wasWaiting)
		noteDetail(ctx, "key fingerprint %s", m.KeyFingerprint())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.applyDeadlines(slot.Record), nil
}

// Revoke ends a machine's credentials and purges its bundle. If only the purge fails, the machine
// stays revoked, the record that is returned is not purged, and the sweep tries again.
func (s *Machines) Revoke(ctx context.Context, caller Caller, name string) (*machine.Machine, error) {
	slot, err := s.revoke(ctx, caller, name, Precondition{})
	if err != nil {
		return nil, err
	}
	m := s.records.tryPurge(ctx, slot)
	return s.applyDeadlines(m), nil
}

// Precondition protects a machine that has changed since the caller saw it. Each field is optional.
type Precondition struct {
	ID string
	// State also admits a revoked machine, so that a delete which failed halfway can be repeated.
	State machine.State
}

func (s *Machines) revoke(ctx context.Context, caller Caller, name string, only Precondition) (*machineSlot, error) {
	trigger := s.clock.trigger(caller)
	return s.records.change(ctx, name, only.ID, func(m *machine.Machine) error {
		noteMachine(ctx, m)
		m.ApplyDeadlines(trigger.At)
		if only.State != "" && m.State != only.State && m.State != machine.Revoked {
			return refusal.New(refusal.WrongState, "machine %s is %s by now, and was left alone", name, m.State)
		}
		noteChanges(ctx, m.State != machine.Revoked)
		m.Revoke(trigger)
		return nil
	})
}

// revokeAndPurge must succeed before a record is deleted or replaced. Otherwise its bundle could be
// left with no record that would ever purge it (rule 4).
func (s *Machines) revokeAndPurge(
	ctx context.Context, caller Caller, name string, only Precondition,
) (*machineSlot, error) {
	//mutant:revoke-before-removal
	slot, err := s.revoke(ctx, caller, name, only)
	if err != nil {
		return nil, err
	}
	//mutant:purge-before-removal
	return s.records.purge(ctx, slot)
}

// Delete removes a machine's bundle and then its record. It returns the record as it last was.
func (s *Machines) Delete(
	ctx context.Context, caller Caller, name string, only Precondition,
) (*machine.Machine, error) {
	slot, err := s.revokeAndPurge(ctx, caller, name, only)
	if refusal.ReasonOf(err) == refusal.Deleted {
		return nil, errNoMachine(name)
	}
	if err != nil {
		return nil, err
	}
	purged := slot.Record
	noteChanges(ctx, true)
	_, err = s.records.UpdateSlot(ctx, slot, func(slot *machineSlot) error {
		if slot.Record == nil {
			return nil
		}
		// Rule 3: after a lost race, the name may belong to a new machine.
		//mutant:delete-on-condition
		if slot.Record.ID == purged.ID {
			slot.Delete(s.clock.now())
		}
		return nil
	})
	return s.applyDeadlines(purged), err
}

// RolesOfWaiting returns the roles that machines which have not checked in yet require. It reads at
// most limit machines, and may name a role more than once.
func (s *Machines) RolesOfWaiting(ctx context.Context, limit int) ([]string, error) {
	// A waiting machine is due at its deadline, which is at most MaxTTL away.
	waiting, err := s.records.Due(ctx, s.clock.now().Add(machine.MaxTTL))
	if err != nil {
		return nil, err
	}
	roles := make([]string, min(len(waiting), limit))
	_, err = s.workers.forEach(ctx, len(roles), func(i int) error {
		m, err := s.records.Find(ctx, waiting[i])
		if m != nil {
			roles[i] = m.RequiredRole
		}
		return ignoreDamage(err)
	})
	return slices.DeleteFunc(roles, func(role string) bool { return role == "" }), err
}
