package service

import (
	"context"
	"errors"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

func errNoFleet(name string) error {
	return refusal.New(refusal.NotFound, "there is no fleet %s: `kindling fleet list` shows those that exist", name)
}

const fleetKind = store.Kind("fleet")

type fleetSlot = store.Slot[fleet.Fleet]

// fleetRecords is the table of fleets, with the objects that hold their revisions.
type fleetRecords struct {
	store.Table[fleet.Fleet]
	objects store.Objects
	pairing *pairing
	memory  *memory
}

func newFleetRecords(c Config) *fleetRecords {
	index := func(f *fleet.Fleet) (time.Time, string) { return f.DueAt(), "" }
	table := store.Table[fleet.Fleet]{Records: c.Records, Kind: fleetKind, Index: index, Format: fleetFormat}
	table.IsWhole = func(name string, f *fleet.Fleet) bool { return f.Name == name && f.IsWhole() }
	return &fleetRecords{Table: table, objects: c.Objects, pairing: newPairing(c), memory: newMemory(c.ConfigMemory)}
}

func fleetFormat(f *fleet.Fleet) int64 {
	if f.HasSealedRevision() {
		return max(store.TrustFormat, optionsFormat(f.Options))
	}
	return optionsFormat(f.Options)
}

func optionsFormat(o fleet.Options) int64 {
	switch {
	case needsSecretsFormat(o.SecretFiles, o.RefreshSecrets):
		return store.SecretsFormat
	case o.IsRaw():
		return store.RawFleetFormat
	case o.Trust != "" || o.IsSealed():
		return store.TrustFormat
	default:
		return store.FirstFormat
	}
}

// findByName reads the fleet that an operator names.
func (r *fleetRecords) findByName(ctx context.Context, name string) (*fleet.Fleet, error) {
	f, err := r.Find(ctx, name)
	if err == nil && f == nil {
		return nil, errNoFleet(name)
	}
	return f, err
}

// findByToken reads the fleet that a verified pointer or ticket names.
func (r *fleetRecords) findByToken(ctx context.Context, claims token.Claims) (*fleet.Fleet, error) {
	slot, err := r.Get(ctx, claims.Fleet)
	if err == nil && slot.IsUnused() {
		err = r.pairing.checkBeforeRefusing(ctx)
	}
	if err != nil {
		return nil, err
	}
	f := slot.Record
	if f == nil || f.ID != claims.ID {
		return nil, refusal.New(refusal.Deleted,
			"this fleet was deleted: put the pointer of a fleet that exists into user data")
	}
	return f, nil
}

// change applies a transition to the record that has the name and the ID, and stores the result.
func (r *fleetRecords) change(
	ctx context.Context, name, id string, transition func(*fleet.Fleet) error,
) (*fleet.Fleet, error) {
	slot, err := r.Update(ctx, name, func(slot *fleetSlot) error {
		if slot.Record == nil || id != anyID && slot.Record.ID != id {
			return errNoFleet(name)
		}
		return transition(slot.Record)
	})
	if err != nil {
		return nil, err
	}
	return slot.Record, nil
}

// purgeRevisions deletes the objects of the revisions that a stored record has given up, and then
// removes them from the record. One that cannot be deleted does not hold up the others.
func (r *fleetRecords) purgeRevisions(ctx context.Context, f *fleet.Fleet) (*fleet.Fleet, error) {
	var deletedIDs []string
	var deleteErr error
	for _, revision := range f.Revisions {
		if !revision.Unwanted {
			continue
		}
		if err := deleteObject(ctx, r.objects, f.RevisionKey(revision)); err != nil {
			deleteErr = err
			continue
		}
		deletedIDs = append(deletedIDs, revision.ID)
	}
	if len(deletedIDs) == 0 {
		return f, deleteErr
	}
	f, err := r.change(ctx, f.Name, f.ID, func(f *fleet.Fleet) error {
		for _, id := range deletedIDs {
			f.ForgetRevision(id)
		}
		return nil
	})
	return f, errors.Join(deleteErr, err)
}
