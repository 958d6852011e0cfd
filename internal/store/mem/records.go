// Package mem keeps Kindling's stores in memory, for simulations and benchmarks. Each store's
// zero value is empty and ready for use by many goroutines. Data is shared, not copied: a caller
// must not change a slice that it passed or was given.
package mem

import (
	"context"
	"sync"
	"time"

	"kindling/internal/store"
)

// Records is a store.Records whose indexes never lag. It keeps an expired item until Expire is called.
type Records struct {
	mu     sync.RWMutex
	items  map[itemKey]store.Item
	names  index
	due    index
	groups index
}

type itemKey struct {
	kind store.Kind
	name string
}

// Get implements store.Records.
func (r *Records) Get(_ context.Context, kind store.Kind, name string) (store.Item, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	item, found := r.items[itemKey{kind, name}]
	if !found {
		return item, store.ErrNotFound
	}
	return item, nil
}

// Write implements store.Records.
func (r *Records) Write(_ context.Context, item store.Item) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.items[itemKey{item.Kind, item.Name}]
	//mutant:memory-store-compares-versions
	if item.Version != old.Version+1 {
		return store.ErrConflict
	}
	r.replace(old, item)
	return nil
}

// Increment implements store.Records.
func (r *Records) Increment(_ context.Context, kind store.Kind, name string, limit int64, expires time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.items[itemKey{kind, name}]
	if old.Version >= limit {
		return store.ErrConflict
	}
	counter := store.Item{Kind: kind, Name: name, Format: store.FirstFormat, Version: old.Version + 1, Expires: expires}
	r.replace(old, counter)
	return nil
}

// DropIfExpired drops the item if its time has come, as a database's own expiry would.
func (r *Records) DropIfExpired(kind store.Kind, name string, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.items[itemKey{kind, name}]
	if old.Expires.IsZero() || now.Before(old.Expires) {
		return
	}
	r.removeFromDueAndGroup(old)
	r.names.remove(entry{set: string(kind), name: name})
	delete(r.items, itemKey{kind, name})
}

// replace stores and indexes the item. For a name that had nothing, old is the zero Item.
func (r *Records) replace(old, item store.Item) {
	if r.items == nil {
		r.items = map[itemKey]store.Item{}
	}
	r.items[itemKey{item.Kind, item.Name}] = item
	if old.Version == 0 {
		r.names.add(entry{set: string(item.Kind), name: item.Name})
	}
	r.removeFromDueAndGroup(old)
	if !item.Due.IsZero() {
		r.due.add(entry{set: string(item.Kind), at: item.Due, name: item.Name})
	}
	if item.Group != "" {
		r.groups.add(entry{set: item.Group, name: item.Name})
	}
}

func (r *Records) removeFromDueAndGroup(item store.Item) {
	r.due.remove(entry{set: string(item.Kind), at: item.Due, name: item.Name})
	r.groups.remove(entry{set: item.Group, name: item.Name})
}

// List implements store.Records.
func (r *Records) List(_ context.Context, kind store.Kind, q store.Query) ([]store.Item, string, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	names, next, err := r.names.page(string(kind), q)
	items := make([]store.Item, len(names))
	for i, name := range names {
		items[i] = r.items[itemKey{kind, name}]
	}
	return items, next, err
}

// Due implements store.Records.
func (r *Records) Due(_ context.Context, kind store.Kind, now time.Time) ([]string, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	isDue := func(e entry) bool { return !e.at.After(now) }
	return r.due.scan(entry{set: string(kind)}, store.MaxDue, isDue), nil
}

// Group implements store.Records.
func (r *Records) Group(_ context.Context, group, after string, limit int) ([]string, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	start := entry{set: group, name: successor(after)}
	return r.groups.scan(start, limit, func(entry) bool { return true }), nil
}
