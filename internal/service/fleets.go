package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"kindling/api"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

type fleetSlot = slot[fleet.Fleet]

func (s *Service) fleets() table[fleet.Fleet] {
	return table[fleet.Fleet]{s.Records, "fleet", func(f *fleet.Fleet, item *store.Item) { item.Due = f.Due() }}
}

func errNoFleet(name string) error {
	return refusal.New(refusal.NotFound, "there is no fleet %s: `kindling fleet list` shows those that exist", name)
}

// changeFleet applies a transition to the record that has the name and, if given, the ID.
func (s *Service) changeFleet(ctx context.Context, name, id string, transition func(*fleet.Fleet) error) (*fleet.Fleet, error) {
	sl, err := s.fleets().update(ctx, name, func(sl *fleetSlot) error {
		if sl.Record == nil || id != "" && sl.Record.ID != id {
			return errNoFleet(name)
		}
		return transition(sl.Record)
	})
	if err != nil {
		return nil, err
	}
	return sl.Record, nil
}

func (s *Service) announceFleet(ctx context.Context, event string, f *fleet.Fleet) {
	s.Log.LogAttrs(ctx, slog.LevelInfo, event, slog.String("fleet", f.Name), slog.Int("revision", f.Revision), slog.Int("generation", f.Generation().Number))
}

// Fleet returns one fleet, with what its machines are doing.
func (s *Service) Fleet(ctx context.Context, name string) (api.Fleet, error) {
	f, err := s.fleets().find(ctx, name, errNoFleet)
	if err != nil {
		return api.Fleet{}, err
	}
	view := f.View(s.now())
	view.Activity = &api.Activity{Machines: map[machine.State]int{}}
	if err := s.readCounters(ctx, f, view.Activity); err != nil {
		return api.Fleet{}, err
	}
	return view, s.machines().each(ctx, fleet.MachinePrefix(f.Name), func(m *machine.Machine) {
		if m.Origin.FleetID == f.ID {
			view.Activity.Machines[s.view(m).State]++
		}
	})
}

// Fleets returns one page of fleets.
func (s *Service) Fleets(ctx context.Context, q store.Query) (api.FleetPage, error) {
	records, next, err := s.fleets().page(ctx, q)
	page := api.FleetPage{Fleets: []api.Fleet{}, Next: next}
	for _, f := range records {
		page.Fleets = append(page.Fleets, f.View(s.now()))
	}
	return page, err
}

// FleetPointer returns a fleet's current pointer.
func (s *Service) FleetPointer(ctx context.Context, c Caller, name string) (api.FleetPointer, error) {
	f, err := s.fleets().find(ctx, name, errNoFleet)
	if err != nil {
		return api.FleetPointer{}, err
	}
	return s.pointerOf(ctx, c, f, nil)
}

// pointerOf loads the ring unless the one given has the fleet's key.
func (s *Service) pointerOf(ctx context.Context, c Caller, f *fleet.Fleet, ring token.Ring) (api.FleetPointer, error) {
	if err := f.CheckActive(); err != nil {
		return api.FleetPointer{}, err
	}
	g := f.Generation()
	key, ok := ring.Find(g.KeyID)
	if !ok {
		ring, _, err := s.loadRing(ctx)
		if err != nil {
			return api.FleetPointer{}, err
		}
		if key, ok = ring.Find(g.KeyID); !ok {
			return api.FleetPointer{}, refusal.New(refusal.WrongState, "the ring has lost key %s: restore it, or run `kindling fleet rotate %s --grace 0`", g.KeyID, f.Name)
		}
	}
	p := fleetPointer(f, key, f.PointerKind, f.Options.Network)
	text, err := p.Render()
	return api.FleetPointer{
		Fleet: f.View(s.now()), Pointer: text, URL: p.URL(), Revision: f.Revision, Warnings: c.moved(g.Endpoint, "run `kindling fleet rotate`"),
	}, err
}

func fleetPointer(f *fleet.Fleet, key token.Key, kind provisioner.Kind, network provisioner.Network) provisioner.Pointer {
	g := f.Generation()
	return provisioner.Pointer{
		Kind: kind, Endpoint: g.Endpoint, Network: network,
		Token: key.Sign(token.Claims{Kind: token.Fleet, Fleet: f.Name, ID: f.ID, Generation: g.Number}),
	}
}

// RotateFleet gives a fleet a new pointer, signed with the current key.
func (s *Service) RotateFleet(ctx context.Context, c Caller, name string, req api.RotateFleet) (api.FleetPointer, error) {
	if req.Grace == nil || time.Duration(*req.Grace) > fleet.MaxGrace {
		return api.FleetPointer{}, refusal.New(refusal.InvalidRequest, "--grace must be given, from 0 to %s", api.Duration(fleet.MaxGrace))
	}
	signing, cancel := context.WithTimeout(ctx, signingBudget)
	defer cancel()
	ring, _, err := s.loadRing(signing)
	if err != nil {
		return api.FleetPointer{}, err
	}
	f, err := s.changeFleet(signing, name, "", func(f *fleet.Fleet) error {
		next := *f
		if err := next.Rotate(ring.Current().ID, c.Endpoint, time.Duration(*req.Grace), s.now()); err != nil {
			return err
		}
		// A pointer that cannot be printed must not end the one that works.
		if _, err := s.pointerOf(signing, c, &next, ring); err != nil {
			return err
		}
		*f = next
		return nil
	})
	if err != nil {
		return api.FleetPointer{}, err
	}
	s.announceFleet(ctx, "fleet rotated", f)
	if *req.Grace == 0 {
		if err := s.revokeUnjoined(ctx, c, f, f.Generation().Number-1); err != nil {
			return api.FleetPointer{}, fmt.Errorf("fleet %s has a new pointer, but not every boot under way is ended yet: %w", name, err)
		}
	}
	return s.pointerOf(ctx, c, f, ring)
}

// revokeUnjoined revokes and purges the machines, up to a generation, that have not checked in.
// That includes expired ones, whose secrets would otherwise allow a late check-in for ever.
func (s *Service) revokeUnjoined(ctx context.Context, c Caller, f *fleet.Fleet, generation int) error {
	var failure error
	q := store.Query{Prefix: fleet.MachinePrefix(f.Name), Limit: 5 * MaxPage}
	err := store.EachPage(ctx, q, s.machines().page, func(page []*machine.Machine) error {
		page = slices.DeleteFunc(page, func(m *machine.Machine) bool {
			settled := !m.PurgedAt.IsZero() && (m.State == machine.Revoked || !m.CheckedInAt.IsZero())
			return settled || m.Origin.FleetID != f.ID || m.Origin.Generation > generation
		})
		_, err := s.forEach(ctx, len(page), func(i int) error {
			v := s.visit(c)
			return s.settle(ctx, page[i].Name, page[i].ID, func(m *machine.Machine) {
				if m.CheckedInAt.IsZero() {
					m.Revoke(v)
				}
			})
		})
		failure = cmp.Or(failure, err)
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it has too many records for one request, so run `kindling machine prune --fleet %s` first: %w", f.Name, err)
	}
	return cmp.Or(err, failure)
}

// RevokeFleet ends a fleet's pointers and purges its config, also from the bundles of machines
// that are still booting. Machines that have checked in are left alone.
func (s *Service) RevokeFleet(ctx context.Context, c Caller, name string) (api.Fleet, error) {
	f, err := s.changeFleet(ctx, name, "", func(f *fleet.Fleet) error {
		f.Revoke(s.now())
		return nil
	})
	if err != nil {
		return api.Fleet{}, err
	}
	s.announceFleet(ctx, "fleet revoked", f)
	errMachines := s.revokeUnjoined(ctx, c, f, f.Generation().Number)
	purged, err := s.purgeRevisions(ctx, f)
	if err := cmp.Or(err, errMachines); err != nil {
		return api.Fleet{}, fmt.Errorf("fleet %s is revoked, but not all of its config is purged yet: %w", name, err)
	}
	return purged.View(s.now()), nil
}

// DeleteFleet removes a fleet's record, after its config (rule 4). Its machines' records stay.
func (s *Service) DeleteFleet(ctx context.Context, c Caller, name string) (api.Fleet, error) {
	last, err := s.RevokeFleet(ctx, c, name)
	if err != nil {
		return last, err
	}
	_, err = s.fleets().update(ctx, name, func(sl *fleetSlot) error {
		if sl.Record != nil && sl.Record.ID == last.ID {
			sl.remove(s.now())
		}
		return nil
	})
	return last, err
}

// sweepFleet gives up old revisions on condition, and only then deletes them (rule 5).
func (s *Service) sweepFleet(ctx context.Context, name string) error {
	f, err := s.changeFleet(ctx, name, "", func(f *fleet.Fleet) error {
		f.Lapse(s.now())
		return nil
	})
	if err == nil {
		_, err = s.purgeRevisions(ctx, f)
	}
	if refusal.ReasonOf(err) == refusal.NotFound {
		return nil
	}
	return err
}

// purgeRevisions deletes the objects of doomed revisions, and then their entries.
func (s *Service) purgeRevisions(ctx context.Context, f *fleet.Fleet) (*fleet.Fleet, error) {
	var gone []string
	var errDelete error
	for _, r := range f.Revisions {
		if !r.Doomed {
			continue
		}
		if err := s.Objects.Delete(ctx, f.RevisionKey(r)); err != nil {
			errDelete = fmt.Errorf("deleting %s: %w", f.RevisionKey(r), err)
		} else {
			gone = append(gone, r.ID)
		}
	}
	if len(gone) == 0 {
		return f, errDelete
	}
	f, err := s.changeFleet(ctx, f.Name, f.ID, func(f *fleet.Fleet) error {
		for _, id := range gone {
			f.Purged(id)
		}
		return nil
	})
	return f, errors.Join(errDelete, err)
}
