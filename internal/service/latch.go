package service

import (
	"context"
	"fmt"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/token"
)

// latch ties an EC2 instance to the first machine that it checked in as. It outlives that machine's
// record, or a pod with the node's credentials could check in as the next one.
type latch struct {
	Instance string `json:"instance"`
	Machine  string `json:"machine"`
	ID       string `json:"id"`
}

func (s *Service) latches() table[latch] { return table[latch]{s.Records, "latch", nil} }

// takeLatch comes before the record is read, so that a check-in which is refused or cut short has
// still used up its instance (rule 8). The secret names the role, so only that role gets here.
func (s *Service) takeLatch(ctx context.Context, c machine.Checkin, claims token.Claims) error {
	sl, err := s.latches().update(ctx, c.Instance, func(sl *slot[latch]) error {
		if sl.Record == nil {
			sl.Record = &latch{Instance: c.Instance, Machine: claims.Machine, ID: claims.ID}
		}
		return nil
	})
	if err != nil || sl.Record.ID == claims.ID {
		return err
	}
	holder := sl.Record
	refused := fmt.Sprintf("instance %s has already checked in as %s; if it was reinstalled, run `kindling machine delete %[2]s --release-instance`",
		c.Instance, holder.Machine)
	if holder.Machine == claims.Machine {
		refused += ", create the machine again, and reinstall with that pointer"
	}
	for _, note := range []struct{ name, id, detail string }{
		{claims.Machine, claims.ID, refused},
		{holder.Machine, holder.ID, "this instance's credentials were used to check in again, as " + claims.Machine},
	} {
		_, err := s.changeMachine(ctx, note.name, note.id, func(m *machine.Machine) error { return m.Conflict(c.Visit, note.detail) })
		if refusal.ReasonOf(err) == "" {
			return err
		}
	}
	return refusal.New(refusal.Conflict, "%s", refused)
}

// ReleaseInstances opens the latches of deleted machines that had the name.
func (s *Service) ReleaseInstances(ctx context.Context, name string) (api.Released, error) {
	released := api.Released{Instances: []string{}}
	var held []*latch
	if err := s.latches().each(ctx, "", func(l *latch) {
		if l.Machine == name {
			held = append(held, l)
		}
	}); err != nil {
		return released, err
	}
	current, err := s.machines().get(ctx, name)
	if err != nil {
		return released, err
	}
	for _, l := range held {
		if current.Record != nil && current.Record.ID == l.ID {
			continue
		}
		if _, err := s.latches().update(ctx, l.Instance, func(sl *slot[latch]) error {
			if sl.Record != nil && *sl.Record == *l {
				sl.remove(s.now())
			}
			return nil
		}); err != nil {
			return released, err
		}
		s.Log.InfoContext(ctx, "instance released", "machine", name, "instance", l.Instance)
		released.Instances = append(released.Instances, l.Instance)
	}
	return released, nil
}

// InstanceTerminated marks the machine that the instance checked in as, if there is one.
func (s *Service) InstanceTerminated(ctx context.Context, instance string) (latched bool, err error) {
	sl, err := s.latches().get(ctx, instance)
	if err != nil || sl.Record == nil {
		return false, err
	}
	v := machine.Visit{At: s.now(), By: "EC2"}
	return true, s.settle(ctx, sl.Record.Machine, sl.Record.ID, func(m *machine.Machine) { m.Terminate(v, instance) })
}
