package service

import (
	"context"
	"fmt"
	"log/slog"

	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

// latch ties an instance to the first machine that it checked in as. It is stored under the
// instance's ID. It outlives the machine's record, or else a pod with the node's credentials could
// check in as the next machine.
type latch struct {
	Instance  string `json:"instance"`
	Machine   string `json:"machine"`
	MachineID string `json:"id"`
}

func newLatchTable(records store.Records) store.Table[latch] {
	return store.Table[latch]{Records: records, Kind: "latch"}
}

// Latches lets each proven instance check in as one machine only.
type Latches struct {
	table    store.Table[latch]
	machines *machineRecords
	clock    clock
	log      *slog.Logger
}

// take latches the check-in's instance, if it has proven one, to the machine that its secret names.
// It refuses an instance that is latched to another.
func (s *Latches) take(ctx context.Context, checkin machine.Checkin, secret token.Claims) error {
	if checkin.Instance == "" {
		return nil
	}
	slot, err := s.table.Update(ctx, checkin.Instance, func(slot *store.Slot[latch]) error {
		//mutant:latch-stays-closed
		if slot.Record == nil {
			slot.Record = &latch{Instance: checkin.Instance, Machine: secret.Machine, MachineID: secret.ID}
		}
		return nil
	})
	if err != nil {
		return err
	}
	holder := slot.Record
	// Rule 8: the ID decides, since a name can be created again.
	//mutant:latch-holds-id
	if holder.MachineID == secret.ID {
		return nil
	}
	return s.refuseSecondMachine(ctx, checkin.Trigger, holder, secret)
}

// refuseSecondMachine notes the conflict in the timelines of both machines, and returns the refusal.
func (s *Latches) refuseSecondMachine(
	ctx context.Context, t machine.Trigger, holder *latch, second token.Claims,
) error {
	detail := fmt.Sprintf("instance %s has already checked in as %s; "+
		"if it was reinstalled, run `kindling machine delete %[2]s --release-instance`",
		holder.Instance, holder.Machine)
	if holder.Machine == second.Machine {
		detail += ", create the machine again, and reinstall with that pointer"
	}
	if err := s.recordConflict(ctx, t, second.Machine, second.ID, detail); err != nil {
		return err
	}
	misuse := "this instance's credentials were used to check in again, as " + second.Machine
	if err := s.recordConflict(ctx, t, holder.Machine, holder.MachineID, misuse); err != nil {
		return err
	}
	return refusal.New(refusal.Conflict, "%s", detail)
}

// recordConflict fails only if the store does. A machine that has been deleted is passed over.
func (s *Latches) recordConflict(ctx context.Context, t machine.Trigger, name, id, detail string) error {
	_, err := s.machines.change(ctx, name, id, func(m *machine.Machine) error { return m.RecordConflict(t, detail) })
	if refusal.Is(err) {
		return nil
	}
	return err
}

// Open opens the latches of the deleted machines that had the name, and returns their instances.
func (s *Latches) Open(ctx context.Context, machineName string) (instances []string, err error) {
	var held []*latch
	err = s.table.Each(ctx, "", func(l *latch) {
		if l.Machine == machineName {
			held = append(held, l)
		}
	})
	if err != nil {
		return nil, err
	}
	current, err := s.machines.Find(ctx, machineName)
	if err != nil {
		return nil, err
	}
	for _, l := range held {
		if current != nil && current.ID == l.MachineID {
			continue
		}
		if err := s.deleteIfUnchanged(ctx, l); err != nil {
			return nil, err
		}
		s.log.InfoContext(ctx, "instance released", "machine", machineName, "instance", l.Instance)
		instances = append(instances, l.Instance)
	}
	return instances, nil
}

func (s *Latches) deleteIfUnchanged(ctx context.Context, l *latch) error {
	_, err := s.table.Update(ctx, l.Instance, func(slot *store.Slot[latch]) error {
		if slot.Record != nil && *slot.Record == *l {
			slot.Delete(s.clock.now())
		}
		return nil
	})
	return err
}

// InstanceTerminated marks as terminated the machine that the instance is latched to, if there is one.
func (s *Latches) InstanceTerminated(ctx context.Context, instance string) (wasLatched bool, err error) {
	l, err := s.table.Find(ctx, instance)
	if err != nil || l == nil {
		return false, err
	}
	trigger := machine.Trigger{At: s.clock.now(), By: "EC2"}
	err = s.machines.changeAndPurge(ctx, l.Machine, l.MachineID, func(m *machine.Machine) {
		m.Terminate(trigger, instance)
	})
	return true, err
}
