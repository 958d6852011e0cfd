package service

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"kindling/internal/machine"
	"kindling/internal/naming"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/telemetry"
	"kindling/internal/token"
)

// anyID stands in place of a record's ID, where whichever record has the name is meant.
const anyID = ""

const machineKind = store.Kind("machine")

// purgeTimeout bounds a purge that is on the way of another answer, which must not be late for it.
const purgeTimeout = 2 * time.Second

var errMachineDeleted = refusal.New(refusal.Deleted,
	"this machine was deleted or replaced: boot it from a new pointer")

func errNoMachine(name string) error {
	return refusal.New(refusal.NotFound, "there is no machine %s: `kindling machine list` shows those that exist", name)
}

type (
	machineSlot       = store.Slot[machine.Machine]
	machineTransition = func(*machine.Machine) error
)

// machineRecords is the table of machines, with the steps that several operations share. Every
// change goes through it, so that each new event is logged and counted.
type machineRecords struct {
	store.Table[machine.Machine]
	objects store.Objects
	pairing *pairing
	clock   clock
	log     *slog.Logger
	metrics *telemetry.Metrics
}

func newMachineRecords(c Config, clock clock) *machineRecords {
	index := func(m *machine.Machine) (time.Time, string) { return m.DueAt(), m.DirectoryCluster() }
	table := store.Table[machine.Machine]{Records: c.Records, Kind: machineKind, Index: index, Format: machineFormat}
	table.IsWhole = func(name string, m *machine.Machine) bool { return m.Name == name && m.IsWhole() }
	table.AroundGroupWrite = newDirectoryNotices(c).aroundWrite
	return &machineRecords{
		Table: table, objects: c.Objects, pairing: newPairing(c), clock: clock, log: c.Log, metrics: c.Metrics,
	}
}

func machineFormat(m *machine.Machine) int64 {
	switch {
	case needsSecretsFormat(m.Files.List, m.RefreshSecrets):
		return store.SecretsFormat
	case m.Trust != "" || m.Sealed:
		return store.TrustFormat
	default:
		return store.FirstFormat
	}
}

// needsSecretsFormat reports whether an earlier release would overlook an attribute, a placeholder or the refresh.
func needsSecretsFormat(files []machine.SecretFile, refreshes bool) bool {
	return refreshes || slices.ContainsFunc(files, func(f machine.SecretFile) bool { return !f.IsPlain() })
}

// saveNew stores a new record in a slot.
func (r *machineRecords) saveNew(ctx context.Context, slot *machineSlot, m *machine.Machine) error {
	//mutant:recreate-keeps-tombstone
	slot.Record = m
	if err := r.Save(ctx, slot); err != nil {
		r.logEventsIfStored(ctx, m.Name, m.ID, m.Timeline, err)
		return err
	}
	r.logEvents(ctx, m, m.Timeline)
	return nil
}

// change applies a transition to the record that has the name and the ID, and stores the result.
func (r *machineRecords) change(
	ctx context.Context, name, id string, transition machineTransition,
) (*machineSlot, error) {
	slot, err := r.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.changeSlot(ctx, slot, id, transition)
}

// changeByToken is change for the record that a verified token names. Only the record's own signing
// key counts, so that one leaked key cannot speak for the records of another.
func (r *machineRecords) changeByToken(
	ctx context.Context, claims token.Claims, key token.Key, transition machineTransition,
) (*machineSlot, error) {
	slot, err := r.Get(ctx, claims.Machine)
	if err == nil && slot.IsUnused() {
		err = r.pairing.checkBeforeRefusing(ctx)
	}
	if err != nil {
		return nil, err
	}
	return r.changeSlot(ctx, slot, claims.ID, func(m *machine.Machine) error {
		if m.SigningKeyID != key.ID {
			return token.ErrInvalid
		}
		return transition(m)
	})
}

// changeSlot is change for a slot that has been read already.
func (r *machineRecords) changeSlot(
	ctx context.Context, slot *machineSlot, id string, transition machineTransition,
) (*machineSlot, error) {
	var newEvents []machine.Event
	name, changedID := slot.Name(), ""
	slot, err := r.UpdateSlot(ctx, slot, func(slot *machineSlot) error {
		newEvents = nil
		m := slot.Record
		if m == nil && id == anyID {
			return errNoMachine(slot.Name())
		}
		if m == nil || id != anyID && m.ID != id {
			return errMachineDeleted
		}
		oldEvents := slices.Clone(m.Timeline)
		err := transition(m)
		changedID, newEvents = m.ID, m.EventsSince(oldEvents)
		return err
	})
	if slot == nil {
		r.logEventsIfStored(ctx, name, changedID, newEvents, err)
		return nil, err
	}
	r.logEvents(ctx, slot.Record, newEvents)
	return slot, err
}

// purge deletes the bundle of a stored record that no longer wants it, and then marks the record.
func (r *machineRecords) purge(ctx context.Context, slot *machineSlot) (*machineSlot, error) {
	m := slot.Record
	if m.WantsBundle() || m.IsPurged() {
		return slot, nil
	}
	//mutant:delete-before-marking
	if err := deleteObject(ctx, r.objects, m.BundleKey()); err != nil {
		return nil, err
	}
	return r.changeSlot(ctx, slot, m.ID, func(m *machine.Machine) error {
		m.MarkPurged(r.clock.now())
		return nil
	})
}

// tryPurge purges at once if it can, and returns the record as it is stored. After a failure the
// record is still due, so the sweep takes over.
func (r *machineRecords) tryPurge(ctx context.Context, slot *machineSlot) *machine.Machine {
	limited, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	unpurged := *slot.Record
	purged, err := r.purge(limited, slot)
	if err != nil {
		r.log.WarnContext(ctx, "purge left to the sweep", "machine", unpurged.Name, "error", err)
		return &unpurged
	}
	return purged.Record
}

// changeAndPurge stores a transition, and only then purges (rule 5). It is no error if the record
// has been deleted meanwhile, since that delete purged the bundle first (rule 4).
func (r *machineRecords) changeAndPurge(ctx context.Context, name, id string, apply func(*machine.Machine)) error {
	slot, err := r.change(ctx, name, id, func(m *machine.Machine) error {
		apply(m)
		return nil
	})
	if err == nil {
		_, err = r.purge(ctx, slot)
	}
	if refusal.Is(err) {
		return nil
	}
	return err
}

// authenticate reads the record that a machine's credential, NAME/KEY, is for. It also returns the key.
func (r *machineRecords) authenticate(ctx context.Context, credential string) (*machineSlot, string, error) {
	name, key, _ := strings.Cut(credential, "/")
	if !naming.IsValid(name) || !machine.IsKey(key) {
		return nil, "", machine.ErrWrongKey
	}
	slot, err := r.Get(ctx, name)
	if err != nil {
		return nil, "", err
	}
	if slot.Record == nil {
		return nil, "", machine.ErrWrongKey
	}
	return slot, key, slot.Record.Authenticate(key)
}
