package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// This file has the three operations that end a fleet's pointers: rotate, revoke and delete.

// ErrGrace refuses a rotation whose grace is missing or too long.
var ErrGrace = refusal.New(refusal.InvalidRequest,
	"`grace` must be given, from 0 to %s", machine.Duration(fleet.MaxGrace))

// Rotate gives a fleet a new pointer, signed with the current key. The old ones end after the grace.
// With no grace, the boots that are under way end too.
func (s *Fleets) Rotate(ctx context.Context, caller Caller, name string, grace time.Duration) (FleetPointer, error) {
	if grace > fleet.MaxGrace {
		return FleetPointer{}, ErrGrace
	}
	if IsResumed(ctx) {
		return s.resumeRotation(ctx, caller, name)
	}
	signingCtx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	ring, err := s.ring.load(signingCtx)
	if err != nil {
		return FleetPointer{}, err
	}
	f, err := s.records.change(signingCtx, name, anyID, func(f *fleet.Fleet) error {
		// This works on a copy, so that a new pointer which cannot be written does not end the old one.
		rotated := *f
		if err := rotated.Rotate(ring.Current().ID, caller.Endpoint, grace, s.clock.now()); err != nil {
			return err
		}
		if _, err := s.currentPointer(signingCtx, caller, &rotated, ring); err != nil {
			return err
		}
		*f = rotated
		return nil
	})
	if err != nil {
		return FleetPointer{}, err
	}
	s.logChange(ctx, "fleet rotated", f)
	noteChanges(ctx, true)
	noteGeneration(ctx, f)
	noteDetail(ctx, "grace %s", machine.Duration(grace))
	if grace == 0 {
		if err := s.endBootsOfOldPointers(ctx, caller, f); err != nil {
			return FleetPointer{}, err
		}
	}
	return s.currentPointer(ctx, caller, f, ring)
}

// resumeRotation does not rotate again.
func (s *Fleets) resumeRotation(ctx context.Context, caller Caller, name string) (FleetPointer, error) {
	f, err := s.records.findByName(ctx, name)
	if err != nil {
		return FleetPointer{}, err
	}
	noteGeneration(ctx, f)
	if err := s.endBootsOfOldPointers(ctx, caller, f); err != nil {
		return FleetPointer{}, err
	}
	return s.currentPointer(ctx, caller, f, nil)
}

// endBootsOfOldPointers follows a rotation with no grace, which has dropped every earlier generation from the record.
func (s *Fleets) endBootsOfOldPointers(ctx context.Context, caller Caller, f *fleet.Fleet) error {
	if err := s.revokeNotCheckedIn(ctx, caller, f, f.Generations[0].Number-1); err != nil {
		return fmt.Errorf("fleet %s has a new pointer, but not every boot under way is ended yet: %w", f.Name, err)
	}
	return nil
}

// Revoke ends a fleet's pointers and purges its config, also from the bundles of the machines that
// are still booting. Machines that have checked in are left alone.
func (s *Fleets) Revoke(ctx context.Context, caller Caller, name string) (FleetSnapshot, error) {
	return s.revoke(ctx, caller, name, anyID)
}

func (s *Fleets) revoke(ctx context.Context, caller Caller, name, id string) (FleetSnapshot, error) {
	f, err := s.records.change(ctx, name, id, func(f *fleet.Fleet) error {
		noteRevision(ctx, f.Revision)
		noteChanges(ctx, f.State() != fleet.Revoked)
		f.Revoke(s.clock.now())
		return nil
	})
	if err != nil {
		return FleetSnapshot{}, err
	}
	s.logChange(ctx, "fleet revoked", f)
	machinesErr := s.revokeNotCheckedIn(ctx, caller, f, f.CurrentGeneration().Number)
	//mutant:purge-before-fleet-removal
	purged, revisionsErr := s.records.purgeRevisions(ctx, f)
	if err := cmp.Or(revisionsErr, machinesErr); err != nil {
		return FleetSnapshot{}, fmt.Errorf(
			"fleet %s is revoked, but not all of its config is purged yet: %w", name, err)
	}
	return s.snapshot(purged), nil
}

// Delete removes a fleet's config and then its record (rule 4). Its machines' records stay. It
// returns the record as it last was. If id is not empty, a fleet with another ID is not found.
func (s *Fleets) Delete(ctx context.Context, caller Caller, name, id string) (FleetSnapshot, error) {
	revoked, err := s.revoke(ctx, caller, name, id)
	if err != nil {
		return FleetSnapshot{}, err
	}
	noteChanges(ctx, true)
	_, err = s.records.Update(ctx, name, func(slot *fleetSlot) error {
		if slot.Record != nil && slot.Record.ID == revoked.ID {
			slot.Delete(s.clock.now())
		}
		return nil
	})
	return revoked, err
}

// revokeNotCheckedIn revokes and purges the fleet's machines, up to a generation, that have not
// checked in. That includes expired ones, whose secrets would otherwise allow a late check-in for ever.
// A raw fleet's delivered machine has no secret and has finished its boot, so it is left alone.
func (s *Fleets) revokeNotCheckedIn(ctx context.Context, caller Caller, f *fleet.Fleet, lastGeneration int) error {
	needsNothing := func(m *machine.Machine) bool {
		isAffected := m.Origin.FleetID == f.ID && m.Origin.Generation <= lastGeneration
		isFinished := m.IsPurged() && (m.State == machine.Revoked || hasFinishedBoot(m))
		return !isAffected || isFinished
	}
	var firstFailure error
	q := store.Query{Prefix: fleet.MachinePrefix(f.Name), Limit: MaxPage}
	err := scanPages(ctx, s.machines.Table, q, func(page store.Page[*machine.Machine]) error {
		affected := slices.DeleteFunc(page.Records, needsNothing)
		_, err := s.workers.forEach(ctx, len(affected), func(i int) error {
			return s.revokeUnlessCheckedIn(ctx, caller, affected[i])
		})
		firstFailure = cmp.Or(firstFailure, err)
		return nil // go on with the next page
	})
	if errors.Is(err, context.DeadlineExceeded) && stintOf(ctx) == nil {
		return fmt.Errorf("it has too many records for one request, "+
			"so update the client, or run `kindling machine prune --fleet %s` first: %w", f.Name, err)
	}
	return cmp.Or(ignoreUnfinished(err), firstFailure, err)
}

func (s *Fleets) revokeUnlessCheckedIn(ctx context.Context, caller Caller, listed *machine.Machine) error {
	trigger := s.clock.trigger(caller)
	isRevoked := false
	err := s.machines.changeAndPurge(ctx, listed.Name, listed.ID, func(m *machine.Machine) {
		m.ApplyDeadlines(trigger.At)
		if !hasFinishedBoot(m) {
			m.Revoke(trigger)
		}
		isRevoked = m.State == machine.Revoked
	})
	if err == nil && isRevoked && listed.State != machine.Revoked {
		noteRevokedInFleet(ctx)
	}
	return err
}

func hasFinishedBoot(m *machine.Machine) bool {
	return m.HasCheckedIn() || m.State == machine.Delivered
}
