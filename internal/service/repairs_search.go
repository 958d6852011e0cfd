package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/store"
)

const (
	// fleetsPerPage is small, because each fleet's configs are read whole.
	fleetsPerPage = 10
	// storingPause is how long a record's object may be missing because its request is still storing it (rule 1).
	storingPause = 2 * time.Second
)

// Damage is what a search has found.
type Damage struct {
	Records []*store.DamagedError
	// Configs names the fleets that have lost a revision which a boot may need, and Bundles the machines that have lost
	// a bundle which they want. One that lacks its hash is lost too.
	Configs, Bundles []string
	// Unapplied names the fleets that were restored, and have had no config since.
	Unapplied []string
}

// FindDamage reads every record, and looks at the objects that they want. It returns what it has found even with
// an error, such as ErrUnfinished.
func (s *Repairs) FindDamage(ctx context.Context) (found Damage, err error) {
	noteDamaged := func(kind store.Kind, names ...string) {
		for _, name := range names {
			found.Records = append(found.Records, &store.DamagedError{Kind: kind, Name: name})
		}
	}
	err = scanPages(ctx, s.fleets.Table, store.Query{Limit: fleetsPerPage}, func(page store.Page[*fleet.Fleet]) error {
		noteDamaged(fleetKind, page.Damaged...)
		for _, f := range page.Records {
			// A fleet whose first apply did not finish has no options, and never had a pointer.
			if f.State() == fleet.Incomplete && f.Options.Format != "" {
				found.Unapplied = append(found.Unapplied, f.Name)
			}
		}
		lost, err := s.findLostConfigs(ctx, page.Records)
		found.Configs = append(found.Configs, lost...)
		return err
	})
	if err != nil {
		return found, err
	}
	err = scanPages(ctx, s.machines.Table, store.Query{Limit: MaxPage}, func(page store.Page[*machine.Machine]) error {
		noteDamaged(machineKind, page.Damaged...)
		lost, err := s.findLostBundles(ctx, page.Records)
		found.Bundles = append(found.Bundles, lost...)
		return err
	})
	for _, name := range scanOrder {
		kind := store.Kind(name)
		if table, isTable := s.tables[kind]; isTable && err == nil && kind != fleetKind && kind != machineKind {
			err = table.findDamaged(ctx, func(name string) { noteDamaged(kind, name) })
		}
	}
	return found, err
}

func (s *Repairs) findLostConfigs(ctx context.Context, fleets []*fleet.Fleet) (lost []string, err error) {
	for _, f := range fleets {
		if f.State() != fleet.Active {
			continue
		}
		isWhole, err := s.fleets.isRevisionWhole(ctx, f, f.CurrentRevision())
		if err != nil {
			return lost, err
		}
		if isWhole {
			continue
		}
		// The fleet may have been revoked since it was listed.
		latest, err := s.fleets.Find(ctx, f.Name)
		if err != nil {
			return lost, err
		}
		if latest != nil && latest.ID == f.ID && latest.WantedRevision(f.Revision) != nil {
			lost = append(lost, f.Name)
		}
	}
	return lost, nil
}

func (s *Repairs) findLostBundles(ctx context.Context, machines []*machine.Machine) (lost []string, err error) {
	suspects, err := s.withoutBundle(ctx, machines)
	isNew := func(m *machine.Machine) bool { return s.clock.now().Sub(m.CreatedAt) < time.Minute }
	if err == nil && slices.ContainsFunc(suspects, isNew) {
		time.Sleep(storingPause)
		suspects, err = s.withoutBundle(ctx, suspects)
	}
	for _, m := range suspects {
		lost = append(lost, m.Name)
	}
	return lost, err
}

// withoutBundle returns the machines that want a bundle, and do not have it whole.
func (s *Repairs) withoutBundle(ctx context.Context, machines []*machine.Machine) (found []*machine.Machine, _ error) {
	var mu sync.Mutex
	_, err := s.workers.forEach(ctx, len(machines), func(i int) error {
		isLost, err := s.hasLostBundle(ctx, machines[i])
		if isLost {
			mu.Lock()
			defer mu.Unlock()
			found = append(found, machines[i])
		}
		return err
	})
	return found, err
}

func (s *Repairs) hasLostBundle(ctx context.Context, m *machine.Machine) (bool, error) {
	m.ApplyDeadlines(s.clock.now())
	if !m.WantsBundle() {
		return false, nil
	}
	isStored, err := s.bundles.exists(ctx, m)
	isDamaged := false
	if isStored {
		isDamaged, err = s.bundles.isDamaged(ctx, m)
	}
	if err != nil || isStored && !isDamaged {
		return false, err
	}
	// The machine may have checked in since it was listed.
	latest, err := s.machines.Find(ctx, m.Name)
	return latest != nil && latest.ID == m.ID && latest.WantsBundle(), err
}
