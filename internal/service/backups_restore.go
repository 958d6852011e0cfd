package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"kindling/internal/audit"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/naming"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// This file puts the records of a backup back. Anything may have happened since the backup, so each is stored in a
// form that grants nothing. What the audit trail still knows of that time then closes more.

// MaxRestored is the most records in one call of Restore.
const MaxRestored = 200

// catchUpMargin is longer than any request. An entry has the time at which its request began, so a change that a
// backup has missed can have an entry from before the backup.
const catchUpMargin = time.Minute

// restoration is what one call of Restore makes each record safe with.
type restoration struct {
	trigger  machine.Trigger
	keyID    string
	endpoint string
}

func restoreMachine(m *machine.Machine, r restoration) { m.Restore(r.trigger) }

func restoreFleet(f *fleet.Fleet, r restoration) {
	f.Restore(r.keyID, r.endpoint, r.trigger.At)
	f.OwedSearch = fleet.OwedSearch{} // another store may refuse its cursor, in every sweep
}

// Restored counts the records of one call of Restore.
type Restored struct {
	Stored  int
	Skipped int      // the store has the name already, or the kind is none that is restored
	Damaged []string // the kind, a space and the name of each
}

// Restore stores the records whose names have nothing, and leaves the rest alone. So it can be repeated.
func (s *Backups) Restore(ctx context.Context, caller Caller, records []SavedRecord) (result Restored, err error) {
	if len(records) > MaxRestored {
		return result, refusal.New(refusal.TooLarge, "send at most %d records in one request", MaxRestored)
	}
	for _, saved := range records {
		if err := store.CheckFormat(saved.Format); err != nil {
			return result, refusal.New(refusal.InvalidRequest, "the backup is of a later release: %v", err)
		}
	}
	ring, err := s.ring.load(ctx)
	if err != nil {
		return result, err
	}
	r := restoration{trigger: s.clock.trigger(caller), keyID: ring.Current().ID, endpoint: caller.Endpoint}
	kinds := s.kinds()
	isStored, isDamaged := make([]bool, len(records)), make([]bool, len(records))
	_, err = s.workers.forEach(ctx, len(records), func(i int) (err error) {
		k := slices.IndexFunc(kinds, func(k savedKind) bool { return k.name == records[i].Kind })
		if k >= 0 {
			isStored[i], err = kinds[k].restore(ctx, r, records[i])
		}
		isDamaged[i] = store.IsDamaged(err)
		return ignoreDamage(err)
	})
	for i, saved := range records {
		switch {
		case isStored[i]:
			result.Stored++
		case isDamaged[i]:
			result.Damaged = append(result.Damaged, string(saved.Kind)+" "+saved.Name)
		default:
			result.Skipped++
		}
	}
	noteChanges(ctx, result.Stored > 0)
	noteDetail(ctx, "records restored: %d", result.Stored)
	return result, err
}

// restoreRecord returns a DamagedError for a record that is damaged in the backup. It replaces one that is damaged in
// the store.
func restoreRecord[T any](ctx context.Context, t store.Table[T], saved SavedRecord, makeSafe func(*T)) (bool, error) {
	item := store.Item{Kind: t.Kind, Name: saved.Name, Data: saved.Data}
	isName := naming.IsValid(saved.Name) || t.Kind == latchKind && saved.Name != "" && len(saved.Name) <= maxInstanceID
	if !isName {
		return false, &store.DamagedError{Kind: t.Kind, Name: saved.Name}
	}
	record, err := t.Decode(item)
	if err != nil && t.Kind == latchKind {
		item.Format, item.Version, item.Data = store.FirstFormat, 1, []byte(damagedLatch)
		if err := t.Records.Write(ctx, item); err != nil && !errors.Is(err, store.ErrConflict) {
			return false, err
		}
	}
	if err != nil || record == nil {
		return false, err
	}
	makeSafe(record)
	return t.Fill(ctx, saved.Name, record)
}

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
	noteChanges(ctx, result != CaughtUp{})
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
		if f := slot.Record; f != nil && f.State() == fleet.Incomplete {
			f.LastRevision = max(f.LastRevision, e.Revision)
		}
		return nil
	})
	return err
}

// deleteOutdatedTrust leaves alone a trust that is as new as the entry, which was begun before its change. A request
// that failed counts too, since its write may have landed.
func (s *Backups) deleteOutdatedTrust(ctx context.Context, e audit.Entry, result *CaughtUp) error {
	isOutdated := false
	_, err := s.trusts.Update(ctx, e.Subject, func(slot *store.Slot[Trust]) error {
		isOutdated = slot.Record != nil && slot.Record.UpdatedAt.Before(e.At)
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
