package simulation

import (
	"context"
	"encoding/json"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/store/mem"
	"kindling/internal/token"
)

// records shows each stored write to the truth, answers Due from a copy that lags, and drops
// tombstones as soon as it may.
type records struct {
	mem.Records
	w       *world
	index   mem.Records
	backlog []indexUpdate
}

type indexUpdate struct {
	at   time.Time
	item store.Item
}

// stored decodes an item: a record, or a tombstone.
func stored[T any](item store.Item) (*T, time.Time) {
	var slot struct {
		Record    *T
		DeletedAt time.Time
	}
	if err := json.Unmarshal(item.Data, &slot); err != nil {
		panic(err)
	}
	return slot.Record, slot.DeletedAt
}

func (r *records) Write(ctx context.Context, item store.Item) error {
	w := r.w
	if err := r.Records.Write(ctx, item); err != nil {
		w.seen[lostRace]++
		return err
	}
	r.backlog = append(r.backlog, indexUpdate{time.Now().Add(w.upTo(w.indexLag)), item})
	if !item.Expires.IsZero() {
		w.spawn(time.Until(item.Expires), func() { r.Expire(item.Kind, item.Name, time.Now()) })
	}
	switch item.Kind {
	case "machine":
		m, deletedAt := stored[machine.Machine](item)
		w.machineWritten(item.Name, m, deletedAt)
	case "fleet":
		f, _ := stored[fleet.Fleet](item)
		w.fleetWritten(item.Name, f)
	case "latch":
		if requestOf(ctx).what == releaseInstances {
			w.releases[item.Name]++
			w.seen[instanceReleased]++
		}
	}
	return nil
}

func (r *records) Due(ctx context.Context, kind store.Kind, now time.Time) ([]string, error) {
	for ; len(r.backlog) > 0 && r.backlog[0].at.Before(now); r.backlog = r.backlog[1:] {
		item := r.backlog[0].item
		old, _ := r.index.Get(ctx, item.Kind, item.Name)
		item.Version = old.Version + 1
		if err := r.index.Write(ctx, item); err != nil {
			return nil, err
		}
	}
	names, err := r.index.Due(ctx, kind, now)
	for _, name := range names {
		if item, _ := r.Get(ctx, kind, name); item.Due.IsZero() || item.Due.After(now) {
			r.w.seen[staleIndex]++
		}
	}
	return names, err
}

// objects shows each change to the truth, and sends the bucket's events.
type objects struct {
	mem.Objects
	w *world
}

func (o *objects) Put(ctx context.Context, key string, data []byte) error {
	if o.w.contents[key] == nil {
		o.w.objectWritten(key, data)
		o.w.deliver("created "+key, func(ctx context.Context, s *service.Service) (bool, error) {
			deleted, err := s.Purger.DeleteIfUnwanted(ctx, key)
			if deleted {
				o.w.seen[eventDeleted]++
			}
			return deleted, err
		})
	}
	return o.Objects.Put(ctx, key, data)
}

func (o *objects) Delete(ctx context.Context, key string) error {
	delete(o.w.contents, key)
	o.w.deleted[key] = true
	return o.Objects.Delete(ctx, key)
}

// ring shows each change to the truth.
type ring struct {
	*mem.Ring
	w *world
}

func (r *ring) Swap(ctx context.Context, version string, data []byte) error {
	if err := r.Ring.Swap(ctx, version, data); err != nil {
		return err
	}
	keys, err := token.ParseRing(data)
	r.w.ringWritten(keys)
	return err
}
