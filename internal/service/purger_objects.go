package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/store"
)

// ObjectPrefixes lists where in the object store Kindling writes.
var ObjectPrefixes = []string{machine.BundlePrefix, fleet.RevisionPrefix}

// objectUse is what the records say of a stored object.
type objectUse int

const (
	foreign  objectUse = iota // Kindling would not have named it so, and leaves it alone
	wanted                    // a boot may still need it
	purgeDue                  // its record no longer wants it, and stays due until it is deleted
	orphaned                  // no record will ever delete it
)

// useOf is the one place that decides whether an object is still wanted. A damaged record keeps its objects until an
// operator discards it.
func (s *Purger) useOf(ctx context.Context, key string) (objectUse, error) {
	use, isUnknownName, err := s.readUse(ctx, key)
	if store.IsDamaged(err) {
		return wanted, nil
	}
	if isUnknownName && !strings.HasPrefix(key, ProbePrefix) {
		err = s.machines.pairing.check(ctx)
	}
	return use, err
}

func (s *Purger) readUse(ctx context.Context, key string) (use objectUse, isUnknownName bool, err error) {
	if name, id, ok := machine.ParseObjectKey(machine.BundlePrefix, key); ok {
		slot, err := s.machines.Get(ctx, name)
		if err != nil {
			return wanted, false, err
		}
		return useOfBundle(slot.Record, id), slot.IsUnused(), nil
	}
	if name, id, ok := machine.ParseObjectKey(fleet.RevisionPrefix, key); ok {
		slot, err := s.fleets.Get(ctx, name)
		if err != nil {
			return wanted, false, err
		}
		return useOfRevision(slot.Record, id), slot.IsUnused(), nil
	}
	return foreign, false, nil
}

func useOfBundle(m *machine.Machine, id string) objectUse {
	if m == nil {
		return orphaned
	}
	// Rule 6: the name may belong to a newer machine.
	//mutant:event-compares-id
	if m.ID != id {
		return orphaned
	}
	if m.WantsBundle() {
		return wanted
	}
	// Rule 6: a write can land after the purge, so a record that is purged may have an object all the same.
	if m.IsPurged() {
		//mutant:event-ignores-purged-at
		return orphaned
	}
	return purgeDue
}

func useOfRevision(f *fleet.Fleet, id string) objectUse {
	if f == nil {
		return orphaned
	}
	revision := f.RevisionWithID(id)
	switch {
	case revision == nil:
		return orphaned
	case revision.Unwanted:
		return purgeDue
	default:
		return wanted
	}
}

// DeleteIfUnwanted deletes an object of Kindling's unless its record wants it. It is called for each
// new object, to catch one that was written after its record stopped wanting it (rule 6).
func (s *Purger) DeleteIfUnwanted(ctx context.Context, key string) (deleted bool, err error) {
	use, err := s.useOf(ctx, key)
	if err != nil || use == foreign || use == wanted {
		return false, err
	}
	if err := deleteObject(ctx, s.objects, key); err != nil {
		return false, err
	}
	s.log.InfoContext(ctx, "unwanted object deleted", "key", key)
	return true, nil
}

// Reconcile calls DeleteIfUnwanted for every stored object, in case its event was lost. In a stint, it counts the
// objects that this stint has met.
func (s *Purger) Reconcile(ctx context.Context) (deleted, kept int, err error) {
	var deletions atomic.Int64
	total, err := s.visitObjects(ctx, func(key string) error {
		isDeleted, err := s.DeleteIfUnwanted(ctx, key)
		if isDeleted {
			deletions.Add(1)
		}
		return err
	})
	deleted = int(deletions.Load())
	noteChanges(ctx, deleted > 0)
	noteDetail(ctx, "objects deleted: %d", deleted)
	return deleted, total - deleted, ignoreUnfinished(err)
}

// Orphans returns the keys of the objects that no record will ever delete. It returns some with ErrUnfinished too.
func (s *Purger) Orphans(ctx context.Context) (orphans []string, err error) {
	var mu sync.Mutex
	_, err = s.visitObjects(ctx, func(key string) error {
		use, err := s.useOf(ctx, key)
		if err != nil || use != orphaned {
			return err
		}
		isStored, err := store.Exists(ctx, s.objects, key) // it may have been listed just before its purge
		if isStored {
			mu.Lock()
			defer mu.Unlock()
			orphans = append(orphans, key)
		}
		return err
	})
	slices.Sort(orphans)
	return orphans, err
}

// visitObjects calls visit for every object under ObjectPrefixes, several at once, and counts them.
func (s *Purger) visitObjects(ctx context.Context, visit func(key string) error) (total int, err error) {
	visitPage := func(q store.Query) (string, error) {
		keys, next, err := s.objects.List(ctx, q)
		if err != nil {
			return "", err
		}
		total += len(keys)
		_, err = s.workers.forEach(ctx, len(keys), func(i int) error { return visit(keys[i]) })
		return next, err
	}
	for _, prefix := range ObjectPrefixes {
		if err := scan(ctx, prefix, store.Query{Prefix: prefix, Limit: MaxPage}, visitPage); err != nil {
			return total, fmt.Errorf("going through %s: %w", prefix, err)
		}
	}
	return total, nil
}
