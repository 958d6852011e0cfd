package service

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

const latchKind = store.Kind("latch")

// latchAfterlife is how long a latch outlasts its terminated instance. It is longer than any credential
// that was copied from the instance can work.
const latchAfterlife = 48 * time.Hour

// Latch ties an instance to the first machine that it checked in as. It is stored under the
// instance's ID. It outlives the machine's record, or else a pod with the node's credentials could
// check in as the next machine.
type Latch struct {
	Instance  string `json:"instance"`
	Machine   string `json:"machine"`
	MachineID string `json:"id"`
	// LatchedAt is zero in a latch that an earlier release wrote, until latches_index.go has come to it.
	LatchedAt time.Time `json:"latchedAt,omitzero"`
	DropAt    time.Time `json:"dropAt,omitzero"` // set once the instance is known to be terminated
}

// latchGroup is the index's key for the latches of a machine's name. No cluster's name has a colon.
func latchGroup(machineName string) string { return "latch:" + machineName }

func newLatchTable(records store.Records) store.Table[Latch] {
	return store.Table[Latch]{
		Records: records,
		Kind:    latchKind,
		Index:   func(l *Latch) (time.Time, string) { return time.Time{}, latchGroup(l.Machine) },
		Expires: func(l *Latch) time.Time { return l.DropAt },
		IsWhole: func(name string, l *Latch) bool { return l.Instance == name && l.MachineID != "" },
	}
}

// Latches lets each proven instance check in as one machine only. This file has what machines and
// instances set off, and latches_open.go has what operators do.
type Latches struct {
	table      store.Table[Latch]
	heartbeats store.Table[heartbeat]
	machines   *machineRecords
	counters   *counters
	clock      clock
	workers    workers
	log        *slog.Logger
}

// take latches the check-in's instance, if it has proven one, to the machine that its secret names.
// It refuses an instance that is latched to another.
func (s *Latches) take(ctx context.Context, checkin machine.Checkin, secret token.Claims) error {
	if checkin.Instance == "" {
		return nil
	}
	//mutant:latch-by-instance
	slot, err := s.table.Get(ctx, checkin.Instance)
	if err != nil {
		return err
	}
	if err := s.checkNotOpenedFor(ctx, slot, secret); err != nil {
		return err
	}
	slot, err = s.table.UpdateSlot(ctx, slot, func(slot *store.Slot[Latch]) error {
		//mutant:latch-stays-closed
		if slot.Record == nil {
			slot.Record = &Latch{
				Instance: checkin.Instance, Machine: secret.Machine, MachineID: secret.ID, LatchedAt: checkin.At,
			}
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

// checkNotOpenedFor refuses a machine that was deleted before an operator opened this latch. Its agent may still
// be asking, and must not close the latch again before the instance is reinstalled.
func (s *Latches) checkNotOpenedFor(ctx context.Context, latch *store.Slot[Latch], secret token.Claims) error {
	if latch.Record != nil || latch.DeletedAt.IsZero() {
		return nil
	}
	m, err := s.machines.Get(ctx, secret.Machine)
	if err != nil {
		return err
	}
	isGone := m.Record == nil || m.Record.ID != secret.ID
	if isGone && !m.DeletedAt.IsZero() && !m.DeletedAt.After(latch.DeletedAt) {
		return errMachineDeleted
	}
	return nil
}

// refuseSecondMachine notes the conflict in the timelines of both machines, and returns the refusal.
func (s *Latches) refuseSecondMachine(
	ctx context.Context, t machine.Trigger, holder *Latch, second token.Claims,
) error {
	detail := fmt.Sprintf("instance %s has already checked in as %s; "+
		"if it was reinstalled, run `kindling machine delete %[2]s --release-instance`",
		holder.Instance, holder.Machine)
	if holder.Machine == second.Machine {
		detail += ", create the machine again, and reinstall with that pointer"
	}
	refused, err := s.recordConflict(ctx, t, second.Machine, second.ID, detail)
	if err != nil {
		return err
	}
	misuse := "this instance's credentials were used to check in again, as " + second.Machine
	if _, err := s.recordConflict(ctx, t, holder.Machine, holder.MachineID, misuse); err != nil {
		return err
	}
	if refused != nil {
		s.counters.countRefusedProof(ctx, refused, refusal.Conflict, checkLatch)
	}
	return refusal.New(refusal.Conflict, "%s", detail)
}

// recordConflict fails only if the store does. It returns nil for a machine that has been deleted.
func (s *Latches) recordConflict(
	ctx context.Context, t machine.Trigger, name, id, detail string,
) (*machine.Machine, error) {
	slot, err := s.machines.change(ctx, name, id, func(m *machine.Machine) error { return m.RecordConflict(t, detail) })
	switch refusal.ReasonOf(err) {
	case refusal.Conflict:
		return slot.Record, nil
	case refusal.Deleted:
		return nil, nil
	default:
		return nil, err
	}
}

// InstanceTerminated marks as terminated the machine that the instance is latched to, if there is one,
// and sets the time at which the store drops the latch.
func (s *Latches) InstanceTerminated(ctx context.Context, instance string) (wasLatched bool, err error) {
	slot, err := s.table.Get(ctx, instance)
	if err != nil || slot.Record == nil {
		return false, err
	}
	trigger := machine.Trigger{At: s.clock.now(), By: "EC2"}
	err = s.machines.changeAndPurge(ctx, slot.Record.Machine, slot.Record.MachineID, func(m *machine.Machine) {
		m.Terminate(trigger, instance)
	})
	if err != nil {
		return true, err
	}
	_, err = s.table.UpdateSlot(ctx, slot, func(slot *store.Slot[Latch]) error {
		if slot.Record != nil && slot.Record.DropAt.IsZero() {
			//mutant:latch-dropped-after-termination
			slot.Record.DropAt = trigger.At.Add(latchAfterlife)
		}
		return nil
	})
	return true, err
}
