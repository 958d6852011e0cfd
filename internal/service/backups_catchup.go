package service

import (
	"context"
	"time"

	"kindling/internal/audit"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/store"
)

// This file ends a restore, with what the audit trail says has happened since the backup.

// catchUpMargin is longer than any request. An entry has the time at which its request began, so a change that a
// backup has missed can have an entry from before the backup.
const catchUpMargin = time.Minute

// CaughtUp counts what CatchUp has closed.
type CaughtUp struct{ Revoked, Latched, TrustsDeleted, DamagedEntries int }

// CatchUp ends a restore. It reads the audit trail from the time of the backup on, and revokes the restored machines
// that were revoked, deleted or replaced, latches the instances that got a secret, and deletes the restored trusts that
// were changed. It moves each restored fleet past the revisions that it had. In a stint, it counts what this stint has
// done.
//
// It also accepts the table as the bucket's own. From then on, the objects that no record wants are deleted.
func (s *Backups) CatchUp(ctx context.Context, caller Caller, since time.Time) (result CaughtUp, err error) {
	_, err = s.heartbeats.Fill(ctx, sweepHeartbeat, &heartbeat{})
	if err != nil {
		return result, err
	}
	if !since.IsZero() {
		since = since.Add(-catchUpMargin)
	}
	err = scan(ctx, "trail", store.Query{Limit: MaxPage}, func(q store.Query) (string, error) {
		entries, next, err := s.trail.List(ctx, audit.Filter{Since: since}, q)
		for _, e := range entries {
			if err == nil && e.Result != audit.Refused && e.Result != audit.Unchanged {
				err = ignoreDamage(s.catchUpWith(ctx, caller, e, &result))
			}
		}
		return next, err
	})
	noteChanges(ctx, result.Revoked+result.Latched+result.TrustsDeleted > 0)
	noteDetail(ctx, "since the backup: %d revoked, %d latched, %d trusts deleted",
		result.Revoked, result.Latched, result.TrustsDeleted)
	return result, ignoreUnfinished(err)
}

func (s *Backups) catchUpWith(ctx context.Context, caller Caller, e audit.Entry, result *CaughtUp) error {
	switch e.Action {
	case audit.MachineRevoke, audit.MachineDelete, audit.MachineCreate:
		return s.revokeAgain(ctx, caller, e, result)
	case audit.SecretReleased, audit.SealedConfigReleased:
		return s.latchAgain(ctx, e, result)
	case audit.Damaged:
		result.DamagedEntries++
		return nil
	case audit.FleetApply:
		return s.skipUsedRevision(ctx, e)
	case audit.TrustSet, audit.TrustDelete:
		return s.deleteOutdatedTrust(ctx, e, result)
	default:
		return nil
	}
}

// revokeAgain takes an entry that names no ID, since its request was cut short, to be about the restored machine.
func (s *Backups) revokeAgain(ctx context.Context, caller Caller, e audit.Entry, result *CaughtUp) error {
	isRevoked := false
	err := s.machines.changeAndPurge(ctx, e.Machine, anyID, func(m *machine.Machine) {
		endsIt := e.MachineID == m.ID || e.MachineID == "" && !e.At.Before(m.CreatedAt)
		if e.Action == audit.MachineCreate {
			// A replace names the machine before it revokes it. So one that failed and names none has changed nothing.
			endsIt = e.At.After(m.CreatedAt) && (e.MachineID != "" || e.Result != audit.Failed)
		}
		isRevoked = endsIt && m.MayHaveMissed(e.At)
		if isRevoked {
			m.Revoke(s.clock.trigger(caller))
		}
	})
	if err == nil && isRevoked {
		result.Revoked++
	}
	return err
}

func (s *Backups) latchAgain(ctx context.Context, e audit.Entry, result *CaughtUp) error {
	if e.Instance == "" {
		return nil
	}
	latch := &Latch{Instance: e.Instance, Machine: e.Machine, MachineID: e.MachineID, LatchedAt: e.At}
	isLatched, err := s.latches.Fill(ctx, e.Instance, latch)
	if isLatched {
		result.Latched++
	}
	return err
}

// skipUsedRevision keeps a restored fleet from giving a number twice. A machine that waits for the sealed config with
// that number would get the new one, which may be meant for another trust.
func (s *Backups) skipUsedRevision(ctx context.Context, e audit.Entry) error {
	_, err := s.fleets.Update(ctx, e.Fleet, func(slot *fleetSlot) error {
		if f := slot.Record; f != nil && f.State() == fleet.Incomplete && f.LastRevision < e.Revision {
			f.LastRevision = e.Revision
			noteChanges(ctx, true)
		}
		return nil
	})
	return err
}

// deleteOutdatedTrust deletes a trust that was restored after the entry, as it was before it. A request that failed
// counts too, since its write may have landed.
func (s *Backups) deleteOutdatedTrust(ctx context.Context, e audit.Entry, result *CaughtUp) error {
	isOutdated := false
	_, err := s.trusts.Update(ctx, e.Subject, func(slot *store.Slot[Trust]) error {
		t := slot.Record
		isOutdated = t != nil && t.UpdatedAt.Before(e.At) && !t.RestoredAt.Before(e.At)
		if isOutdated {
			slot.Delete(s.clock.now())
		}
		return nil
	})
	if err == nil && isOutdated {
		result.TrustsDeleted++
	}
	return err
}
