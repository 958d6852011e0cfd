package service

import (
	"context"
	"errors"
	"slices"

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

// restoration is what one call of Restore makes each record safe with.
type restoration struct {
	trigger  machine.Trigger
	keyID    string
	endpoint string
}

func restoreMachine(m *machine.Machine, r restoration) { m.Restore(r.trigger) }

func restoreTrust(t *Trust, r restoration) { t.RestoredAt = r.trigger.At }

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
		if err := keepLatchShut(ctx, t.Records, saved.Name); err != nil {
			return false, err
		}
	}
	if err != nil || record == nil {
		return false, err
	}
	makeSafe(record)
	return t.Fill(ctx, saved.Name, record)
}

// keepLatchShut stores a damaged latch, unless the instance has one.
func keepLatchShut(ctx context.Context, records store.Records, instance string) error {
	err := records.Write(ctx, store.Item{
		Kind: latchKind, Name: instance, Format: store.FirstFormat, Version: 1, Data: []byte(damagedLatch),
	})
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	noteChanges(ctx, true)
	return err
}
