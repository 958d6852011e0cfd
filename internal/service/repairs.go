package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// Repairs finds what is damaged or lost, and removes a record that cannot be read. repairs_search.go has the search.
type Repairs struct {
	tables   map[store.Kind]anyTable
	machines *machineRecords
	fleets   *fleetRecords
	bundles  *bundles
	notices  *directoryNotices
	clock    clock
	workers  workers
}

// anyTable is what can be done with a table without knowing the type of its records.
type anyTable struct {
	discard     func(ctx context.Context, name string, now time.Time, prepare func(store.Item) error) error
	findDamaged func(ctx context.Context, found func(name string)) error
}

func addTable[T any](tables map[store.Kind]anyTable, t store.Table[T]) {
	findDamaged := func(ctx context.Context, found func(name string)) error {
		return scanPages(ctx, t, store.Query{Limit: MaxPage}, func(page store.Page[*T]) error {
			for _, name := range page.Damaged {
				found(name)
			}
			return nil
		})
	}
	tables[t.Kind] = anyTable{discard: t.Discard, findDamaged: findDamaged}
}

func newRepairs(c Config, machines *machineRecords, fleets *fleetRecords, bundles *bundles) *Repairs {
	s := &Repairs{
		tables: map[store.Kind]anyTable{}, machines: machines, fleets: fleets, bundles: bundles,
		notices: newDirectoryNotices(c), clock: c.Now, workers: workers(c.Workers),
	}
	addTable(s.tables, machines.Table)
	addTable(s.tables, fleets.Table)
	addTable(s.tables, newTrustTable(c.Records))
	addTable(s.tables, newLatchTable(c.Records))
	addTable(s.tables, newClusterTable(c.Records))
	addTable(s.tables, newNamedTokenTable(c.Records))
	addTable(s.tables, s.notices.table)
	addTable(s.tables, newHeartbeatTable(c.Records))
	return s
}

// ignoreDamage is for a step that goes on with the other records. The doctor names the damaged one.
func ignoreDamage(err error) error {
	if store.IsDamaged(err) {
		return nil
	}
	return err
}

// Discard deletes the objects of a damaged record, and then puts a tombstone in its place (rule 4).
func (s *Repairs) Discard(ctx context.Context, kind store.Kind, name string) error {
	table, isKind := s.tables[kind]
	if !isKind || name == "" || len(name) > maxInstanceID {
		return refusal.New(refusal.InvalidRequest, "give the kind and the name of a damaged record, as "+
			"`kindling doctor` does; the kind is one of %v", slices.Sorted(maps.Keys(s.tables)))
	}
	err := table.discard(ctx, name, s.clock.now(), func(item store.Item) error {
		noteSubject(ctx, string(kind)+" "+name)
		noteChanges(ctx, true)
		return s.prepareDiscard(ctx, item)
	})
	if errors.Is(err, store.ErrNotDamaged) {
		return refusal.New(refusal.NotFound, "there is no such damaged record: `kindling doctor` names those that are")
	}
	return err
}

func (s *Repairs) prepareDiscard(ctx context.Context, item store.Item) error {
	switch item.Kind {
	case fleetKind:
		return s.deleteObjects(ctx, fleet.RevisionPrefix+item.Name+"/")
	case machineKind:
		if item.Group != "" {
			if _, err := s.notices.give(ctx, item.Group); err != nil { // rule 11
				return err
			}
		}
		return s.deleteObjects(ctx, machine.BundlePrefix+item.Name+"/")
	default:
		return nil
	}
}

func (s *Repairs) deleteObjects(ctx context.Context, prefix string) error {
	objects := s.machines.objects
	err := store.EachPage(ctx, store.Query{Prefix: prefix, Limit: MaxPage}, objects.List, func(keys []string) error {
		_, err := s.workers.forEach(ctx, len(keys), func(i int) error { return deleteObject(ctx, objects, keys[i]) })
		return err
	})
	if err != nil {
		return fmt.Errorf("purging %s: %w", prefix, err)
	}
	return nil
}
