package service

import (
	"context"
	"log/slog"

	"kindling/api"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/telemetry"
	"kindling/internal/token"
)

type machineSlot = slot[machine.Machine]

func (s *Service) machines() table[machine.Machine] {
	return table[machine.Machine]{s.Records, "machine", func(m *machine.Machine, item *store.Item) {
		item.Due, item.Group = m.Due(), m.MemberOf()
	}}
}

var errDeleted = refusal.New(refusal.Deleted, "this machine was deleted or replaced: boot it from a new pointer")

func errNoMachine(name string) error {
	return refusal.New(refusal.NotFound, "there is no machine %s: `kindling machine list` shows those that exist", name)
}

// changeMachine applies a transition to the record that has the name and, if given, the ID.
func (s *Service) changeMachine(ctx context.Context, name, id string, transition func(*machine.Machine) error) (*machineSlot, error) {
	sl, err := s.machines().get(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.changeMachineFrom(ctx, sl, id, transition)
}

// changeMachineBy is changeMachine for the record that a token names. Only the record's own key
// signs for it, so that one leaked key cannot speak for the records of another.
func (s *Service) changeMachineBy(ctx context.Context, claims token.Claims, key token.Key, transition func(*machine.Machine) error) (*machineSlot, error) {
	return s.changeMachine(ctx, claims.Machine, claims.ID, func(m *machine.Machine) error {
		if m.KeyID != key.ID {
			return token.ErrInvalid
		}
		return transition(m)
	})
}

// changeMachineFrom is changeMachine for a slot that is already in hand.
func (s *Service) changeMachineFrom(ctx context.Context, sl *machineSlot, id string, transition func(*machine.Machine) error) (*machineSlot, error) {
	known := -1
	sl, err := s.machines().updateFrom(ctx, sl, func(sl *machineSlot) error {
		switch known = -1; {
		case sl.Record == nil && id == "":
			return errNoMachine(sl.item.Name)
		case sl.Record == nil, id != "" && sl.Record.ID != id:
			return errDeleted
		}
		known = len(sl.Record.Timeline)
		return transition(sl.Record)
	})
	if sl != nil && known >= 0 {
		s.announce(ctx, sl.Record, known)
	}
	return sl, err
}

// announce logs and counts the events from the given index on.
func (s *Service) announce(ctx context.Context, m *machine.Machine, from int) {
	for _, e := range m.Timeline[from:] {
		s.Log.LogAttrs(ctx, slog.LevelInfo, string(e.Type), slog.String("machine", m.Name), slog.String("id", m.ID),
			slog.String("state", string(m.State)), slog.String("detail", e.Detail))
		fetched := !m.FetchedAt.IsZero()
		switch {
		case e.Type == machine.EventFetched && e.At.Equal(m.FetchedAt):
			s.Metrics.Add(telemetry.Boots, 1)
		case e.Type == machine.EventCheckedIn:
			s.Metrics.Add(telemetry.Checkins, 1)
		case e.Type == machine.EventExpired && fetched:
			s.Metrics.Add(telemetry.AbandonedBoots, 1)
		case e.Type == machine.EventPurged && fetched:
			s.Metrics.Add(telemetry.FetchToPurge, e.At.Sub(m.FetchedAt).Seconds())
		}
	}
}

// view shows a record as it is now, whether or not the sweep has caught up with its deadline.
func (s *Service) view(m *machine.Machine) api.Machine {
	m.Lapse(s.now())
	return api.MachineOf(m)
}

// Machine returns one machine.
func (s *Service) Machine(ctx context.Context, name string) (api.Machine, error) {
	m, err := s.machines().find(ctx, name, errNoMachine)
	if err != nil {
		return api.Machine{}, err
	}
	return s.view(m), nil
}

// Machines returns one page of machines.
func (s *Service) Machines(ctx context.Context, filter api.MachineFilter, q store.Query) (api.MachinePage, error) {
	if filter.Fleet != "" {
		q.Prefix = fleet.MachinePrefix(filter.Fleet)
	}
	records, next, err := s.machines().page(ctx, q)
	page := api.MachinePage{Machines: []api.Machine{}, Next: next}
	for _, record := range records {
		if m := s.view(record); filter.Matches(m) {
			page.Machines = append(page.Machines, m)
		}
	}
	return page, err
}

// ApproveMachine lets an unapproved machine in.
func (s *Service) ApproveMachine(ctx context.Context, c Caller, name string, req api.Approve) (api.Machine, error) {
	v := s.visit(c)
	sl, err := s.changeMachine(ctx, name, "", func(m *machine.Machine) error { return m.Approve(v, req.KeyFingerprint) })
	if err != nil {
		return api.Machine{}, err
	}
	return s.view(sl.Record), nil
}

// RevokeMachine ends a machine's credentials and purges its bundle. If only the purge fails the
// revocation stands, the answer has no purgedAt, and the sweep tries again.
func (s *Service) RevokeMachine(ctx context.Context, c Caller, name string) (api.Machine, error) {
	sl, err := s.revoke(ctx, c, name, api.DeleteMachine{})
	if err != nil {
		return api.Machine{}, err
	}
	return s.view(s.tryPurge(ctx, sl)), nil
}

func (s *Service) revoke(ctx context.Context, c Caller, name string, only api.DeleteMachine) (*machineSlot, error) {
	v := s.visit(c)
	return s.changeMachine(ctx, name, only.ID, func(m *machine.Machine) error {
		if m.Lapse(v.At); only.State != "" && m.State != only.State && m.State != machine.Revoked {
			return refusal.New(refusal.WrongState, "machine %s is %s by now, and was left alone", name, m.State)
		}
		m.Revoke(v)
		return nil
	})
}

// retire revokes and purges. A record may be removed or replaced only after that has
// succeeded, or its bundle would have nothing left to answer for it (rule 4).
func (s *Service) retire(ctx context.Context, c Caller, name string, only api.DeleteMachine) (*machineSlot, error) {
	sl, err := s.revoke(ctx, c, name, only)
	if err != nil {
		return nil, err
	}
	return s.purge(ctx, sl)
}

// DeleteMachine removes a record, after its bundle.
func (s *Service) DeleteMachine(ctx context.Context, c Caller, name string, only api.DeleteMachine) (api.Machine, error) {
	sl, err := s.retire(ctx, c, name, only)
	if refusal.ReasonOf(err) == refusal.Deleted {
		err = errNoMachine(name)
	}
	if err != nil {
		return api.Machine{}, err
	}
	last := s.view(sl.Record)
	_, err = s.machines().updateFrom(ctx, sl, func(sl *machineSlot) error {
		if sl.Record != nil && sl.Record.ID == last.ID {
			sl.remove(s.now())
		}
		return nil
	})
	return last, err
}
