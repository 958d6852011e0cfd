package service

import (
	"context"
	"io"
	"log/slog"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

// Fleets is what operators do with fleets.
type Fleets struct {
	ring      *keyRing
	records   *fleetRecords
	machines  *machineRecords
	counters  *counters
	validator *validator
	files     *secretFiles
	clock     clock
	random    io.Reader
	workers   workers
	log       *slog.Logger
}

// FleetSnapshot is a fleet's record with the time at which it was read, by which its deadlines are judged.
type FleetSnapshot struct {
	*fleet.Fleet
	At time.Time
}

func (s *Fleets) snapshot(f *fleet.Fleet) FleetSnapshot { return FleetSnapshot{f, s.clock.now()} }

func (s *Fleets) logChange(ctx context.Context, message string, f *fleet.Fleet) {
	s.log.InfoContext(ctx, message, "fleet", f.Name, "revision", f.Revision, "generation", f.CurrentGeneration().Number)
}

// Activity says what a fleet's machines are doing, and why any were refused.
type Activity struct {
	Machines    map[machine.State]int
	Outcomes    map[machine.Outcome]int
	PlacesTaken int // under the limit, in this clock hour
	Refusals    []RefusalCount
	Secrets     *FleetSecrets // only from GetWithSecrets
}

// Get returns one fleet with its activity. In a stint, that counts the machines that this stint has read.
func (s *Fleets) Get(ctx context.Context, name string) (FleetSnapshot, Activity, error) {
	return s.getAndVisit(ctx, name, func(*machine.Machine) {})
}

// getAndVisit is Get, and shows each of the fleet's machines to visit.
func (s *Fleets) getAndVisit(
	ctx context.Context, name string, visit func(*machine.Machine),
) (FleetSnapshot, Activity, error) {
	f, err := s.records.findByName(ctx, name)
	if err != nil {
		return FleetSnapshot{}, Activity{}, err
	}
	activity := Activity{Machines: map[machine.State]int{}, Outcomes: map[machine.Outcome]int{}}
	activity.PlacesTaken, activity.Refusals, err = s.counters.read(ctx, f)
	if err != nil {
		return FleetSnapshot{}, Activity{}, err
	}
	err = scanRecords(ctx, s.machines.Table, fleet.MachinePrefix(f.Name), func(m *machine.Machine) {
		if m.Origin.FleetID == f.ID {
			m.ApplyDeadlines(s.clock.now())
			activity.Machines[m.State]++
			activity.Outcomes[m.Outcome()]++
			visit(m)
		}
	})
	return s.snapshot(f), activity, ignoreUnfinished(err)
}

// List returns one page of fleets.
func (s *Fleets) List(ctx context.Context, q store.Query) (store.Page[FleetSnapshot], error) {
	page, err := s.records.Page(ctx, q)
	return store.ConvertPage(page, s.snapshot), err
}

// Active returns every fleet that admits machines.
func (s *Fleets) Active(ctx context.Context) (active []*fleet.Fleet, err error) {
	err = s.records.Each(ctx, "", func(f *fleet.Fleet) {
		if f.State() == fleet.Active {
			active = append(active, f)
		}
	})
	return active, err
}

// IsAtLimit reports whether the fleet has had all its machines for this hour.
func (s *Fleets) IsAtLimit(ctx context.Context, f *fleet.Fleet) (bool, error) {
	return s.counters.isAtLimit(ctx, f, s.clock.now())
}

// FleetPointer is a fleet's current pointer.
type FleetPointer struct {
	Fleet    FleetSnapshot
	Pointer  string
	URL      string
	Warnings []string
	Readable []string // what the bundles of a sealed Ignition config still hold; only an apply sets it
}

// Pointer returns a fleet's current pointer.
func (s *Fleets) Pointer(ctx context.Context, caller Caller, name string) (FleetPointer, error) {
	f, err := s.records.findByName(ctx, name)
	if err != nil {
		return FleetPointer{}, err
	}
	noteGeneration(ctx, f)
	return s.currentPointer(ctx, caller, f, nil)
}

// currentPointer signs with the ring that the caller has loaded. If that is nil or lacks the fleet's
// key, it loads the ring itself.
func (s *Fleets) currentPointer(
	ctx context.Context, caller Caller, f *fleet.Fleet, loaded token.Ring,
) (FleetPointer, error) {
	if err := f.CheckActive(); err != nil {
		return FleetPointer{}, err
	}
	generation := f.CurrentGeneration()
	key, found := loaded.Find(generation.KeyID)
	if !found {
		ring, err := s.ring.load(ctx)
		if err != nil {
			return FleetPointer{}, err
		}
		key, found = ring.Find(generation.KeyID)
	}
	if !found {
		return FleetPointer{}, refusal.New(refusal.WrongState,
			"the ring has lost key %s: restore it, or run `kindling fleet rotate %s --grace 0`",
			generation.KeyID, f.Name)
	}
	pointer := newFleetPointer(f, key, f.PointerKind, f.Options.Network)
	text, err := pointer.Render()
	if err != nil {
		return FleetPointer{}, err
	}
	warnings := caller.warnIfMoved(generation.Endpoint, "run `kindling fleet rotate "+f.Name+" --grace 7d`")
	warnings = append(warnings, warnOfDroppedNetwork(f)...)
	return FleetPointer{Fleet: s.snapshot(f), Pointer: text, URL: pointer.URL(), Warnings: warnings}, nil
}

func newFleetPointer(
	f *fleet.Fleet, key token.Key, kind machine.ConfigKind, network machine.Network,
) provisioner.Pointer {
	generation := f.CurrentGeneration()
	claims := token.Claims{Kind: token.Fleet, Fleet: f.Name, ID: f.ID, Generation: generation.Number}
	return provisioner.Pointer{Kind: kind, Endpoint: generation.Endpoint, Token: key.Sign(claims), Network: network}
}
