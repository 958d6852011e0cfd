package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const (
	// tombstoneLife is far longer than any request, ticket or event that could still name the record (rule 3).
	//mutant:tombstone-life
	tombstoneLife = 7 * 24 * time.Hour
)

// Table reads and writes the records of one kind, as JSON.
type Table[T any] struct {
	Records Records
	Kind    Kind
	// Index, if it is set, returns the item's Due and Group for a record.
	Index func(*T) (due time.Time, group string)
	// Format, if it is set, returns the format that a record needs. Otherwise that is FirstFormat.
	Format func(*T) int64
	// Expires, if it is set, returns when the store may drop a record, or zero for never.
	Expires func(*T) time.Time
	// IsWhole, if it is set, reports whether a record has all that its readers rely on, and has the name.
	IsWhole func(name string, record *T) bool
	// AroundGroupWrite, if it is set, is in charge of each write of a record that is in a group, or was until
	// now. It gets the stored record and the new one, either of which may be nil.
	AroundGroupWrite func(ctx context.Context, before, after *T, write func() error) error
}

// Slot is what is stored under one name: a record, a tombstone, or nothing yet. Its JSON is the
// item's data.
type Slot[T any] struct {
	Record *T `json:"record,omitempty"`
	// DeletedAt is the time of the last delete under this name. A re-create keeps it (rule 3).
	DeletedAt time.Time `json:"deletedAt,omitzero"`

	stored Item // as it was read, or last written
}

// Name returns the name under which the slot is stored.
func (s *Slot[T]) Name() string { return s.stored.Name }

// IsUnused reports whether the name has neither a record nor a tombstone.
func (s *Slot[T]) IsUnused() bool { return s.stored.Version == 0 }

// Delete turns the slot into a tombstone. Its version goes on counting, so a writer that read the
// old record can never overwrite a later one of the same name (rule 3).
func (s *Slot[T]) Delete(now time.Time) {
	s.Record = nil
	s.DeletedAt = now
}

// Get reads a slot. For a name that has nothing, it returns an empty one.
func (t Table[T]) Get(ctx context.Context, name string) (*Slot[T], error) {
	item, err := t.Records.Get(ctx, t.Kind, name)
	if errors.Is(err, ErrNotFound) {
		return &Slot[T]{stored: Item{Kind: t.Kind, Name: name}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", t.Kind, name, err)
	}
	return t.decode(item)
}

// Find reads a record. It returns nil if the name has none.
func (t Table[T]) Find(ctx context.Context, name string) (*T, error) {
	slot, err := t.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return slot.Record, nil
}

func (t Table[T]) decode(item Item) (*Slot[T], error) {
	slot := &Slot[T]{stored: item}
	isWhole := json.Unmarshal(item.Data, slot) == nil
	if slot.Record == nil {
		isWhole = isWhole && !slot.DeletedAt.IsZero()
	} else if t.IsWhole != nil {
		isWhole = isWhole && t.IsWhole(item.Name, slot.Record)
	}
	if !isWhole {
		return nil, &DamagedError{Kind: t.Kind, Name: item.Name}
	}
	return slot, nil
}

// Decode returns the record in an item's data, which is nil for a tombstone. Its only error is a DamagedError.
func (t Table[T]) Decode(item Item) (*T, error) {
	slot, err := t.decode(item)
	if err != nil {
		return nil, err
	}
	return slot.Record, nil
}

// Save writes the slot over the version that was read, or returns ErrConflict. If the slot has not
// changed, it makes no call.
func (t Table[T]) Save(ctx context.Context, slot *Slot[T]) error {
	if slot.Record == nil && slot.DeletedAt.IsZero() {
		return nil
	}
	data, err := json.Marshal(slot)
	if err != nil {
		return err
	}
	if bytes.Equal(data, slot.stored.Data) {
		return nil
	}
	item := Item{Kind: t.Kind, Name: slot.Name(), Format: FirstFormat, Data: data}
	//mutant:version-continues
	item.Version = slot.stored.Version + 1
	if slot.Record == nil {
		item.Expires = slot.DeletedAt.Add(tombstoneLife)
	} else {
		t.describe(&item, slot.Record)
	}
	if err := t.write(ctx, slot, item); err != nil {
		return fmt.Errorf("writing %s %s: %w", t.Kind, item.Name, err)
	}
	slot.stored = item
	return nil
}

// write stores the item that was made from a slot.
func (t Table[T]) write(ctx context.Context, slot *Slot[T], item Item) error {
	if t.AroundGroupWrite == nil || item.Group == "" && slot.stored.Group == "" {
		return t.Records.Write(ctx, item)
	}
	before := &Slot[T]{}
	if slot.stored.Version > 0 {
		var err error
		if before, err = t.decode(slot.stored); err != nil {
			return err
		}
	}
	return t.AroundGroupWrite(ctx, before.Record, slot.Record, func() error { return t.Records.Write(ctx, item) })
}

// describe sets the fields of an item that depend on its record.
func (t Table[T]) describe(item *Item, record *T) {
	if t.Index != nil {
		item.Due, item.Group = t.Index(record)
	}
	if t.Format != nil {
		item.Format = t.Format(record)
	}
	if t.Expires != nil {
		item.Expires = t.Expires(record)
	}
}

// Update reads a slot, and goes on as UpdateSlot.
func (t Table[T]) Update(ctx context.Context, name string, change func(*Slot[T]) error) (*Slot[T], error) {
	slot, err := t.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return t.UpdateSlot(ctx, slot, change)
}

// UpdateSlot applies change and saves the result. After a lost race it reads the slot again and
// applies change again.
//
// What change did is saved even if it returns an error, as when a refusal is noted in a timeline.
// That error is then returned with the slot. If the store fails, the slot is nil.
func (t Table[T]) UpdateSlot(ctx context.Context, slot *Slot[T], change func(*Slot[T]) error) (*Slot[T], error) {
	var changeErr error
	isFresh := true
	err := RetryOnConflict(func() error {
		if !isFresh {
			reread, err := t.Get(ctx, slot.Name())
			if err != nil {
				return err
			}
			slot = reread
		}
		isFresh = false
		changeErr = change(slot)
		return t.Save(ctx, slot)
	})
	if err != nil {
		return nil, err
	}
	return slot, changeErr
}

// Due names the records that are due at the time. It reads an index, which may lag.
func (t Table[T]) Due(ctx context.Context, at time.Time) ([]string, error) {
	return t.Records.Due(ctx, t.Kind, at)
}
