package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"kindling/internal/charset"
)

// DamagedError means that an item holds neither a whole record nor a tombstone. It is no refusal, so a machine that
// meets it asks again.
type DamagedError struct {
	Kind Kind
	Name string
}

// Error quotes nothing of the item.
func (e *DamagedError) Error() string {
	name := e.Name
	if !charset.Only(name, charset.Alphanumeric+"-.:_/") {
		name = "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	return fmt.Sprintf("the record of %s %s is damaged: remove it with `kindling discard %[1]s %[2]s`", e.Kind, name)
}

// IsDamaged reports whether err is or wraps a DamagedError.
func IsDamaged(err error) bool {
	_, isDamaged := errors.AsType[*DamagedError](err)
	return isDamaged
}

// ErrNotDamaged is the error of Table.Discard for a name that has nothing, or something that can be read.
var ErrNotDamaged = errors.New("not damaged")

// Discard puts a tombstone in the place of a damaged item. It first calls prepare with that item.
func (t Table[T]) Discard(ctx context.Context, name string, now time.Time, prepare func(Item) error) error {
	item, err := t.Records.Get(ctx, t.Kind, name)
	if errors.Is(err, ErrNotFound) {
		return ErrNotDamaged
	}
	if err != nil {
		return fmt.Errorf("reading %s %s: %w", t.Kind, name, err)
	}
	if _, err := t.decode(item); err == nil {
		return ErrNotDamaged
	}
	if err := prepare(item); err != nil {
		return err
	}
	t.AroundGroupWrite = nil // it would want the record as it was
	return t.Save(ctx, &Slot[T]{DeletedAt: now, stored: item})
}

// Fill stores a record under a name that has nothing, or a damaged item, and reports whether it did.
func (t Table[T]) Fill(ctx context.Context, name string, record *T) (isStored bool, err error) {
	t.AroundGroupWrite = nil // it would want the record as it was
	err = RetryOnConflict(func() error {
		item, err := t.Records.Get(ctx, t.Kind, name)
		if errors.Is(err, ErrNotFound) {
			item, err = Item{Kind: t.Kind, Name: name}, nil
		}
		if err != nil {
			return fmt.Errorf("reading %s %s: %w", t.Kind, name, err)
		}
		_, damage := t.decode(item)
		isStored = damage != nil
		if !isStored {
			return nil
		}
		return t.Save(ctx, &Slot[T]{Record: record, stored: item})
	})
	return isStored && err == nil, err
}
