package service

import (
	"context"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// maxInstanceID is above the length of any instance's ID.
const maxInstanceID = 400

// LatchInfo is a latch as operators see it.
type LatchInfo struct {
	Latch
	MachineExists bool // whether the machine that it holds still has its record
}

func (s *Latches) describe(ctx context.Context, l *Latch) (LatchInfo, error) {
	m, err := s.machines.Find(ctx, l.Machine)
	if store.IsDamaged(err) {
		return LatchInfo{Latch: *l, MachineExists: true}, nil // it may be that machine's
	}
	return LatchInfo{Latch: *l, MachineExists: m != nil && m.ID == l.MachineID}, err
}

// List returns one page of latches.
func (s *Latches) List(ctx context.Context, q store.Query) (store.Page[LatchInfo], error) {
	latches, err := s.table.Page(ctx, q)
	if err != nil {
		return store.Page[LatchInfo]{}, err
	}
	page := store.ConvertPage(latches, func(*Latch) LatchInfo { return LatchInfo{} })
	_, err = s.workers.forEach(ctx, len(page.Records), func(i int) (err error) {
		page.Records[i], err = s.describe(ctx, latches.Records[i])
		return err
	})
	return page, err
}

// OpenInstance opens one latch, unless its machine has a record. If machineID is set, the latch must hold that ID.
func (s *Latches) OpenInstance(ctx context.Context, instance, machineID string) (LatchInfo, error) {
	if instance == "" || len(instance) > maxInstanceID {
		return LatchInfo{}, refusal.New(refusal.InvalidRequest,
			"instance must be an instance's ID, as `kindling latch list` shows it")
	}
	l, err := s.table.Find(ctx, instance)
	if err != nil {
		return LatchInfo{}, err
	}
	if l == nil || machineID != "" && l.MachineID != machineID {
		return LatchInfo{}, refusal.New(refusal.NotFound,
			"there is no such latch: `kindling latch list` shows those that exist")
	}
	noteLatches(ctx, l)
	info, err := s.describe(ctx, l)
	if err != nil {
		return LatchInfo{}, err
	}
	if info.MachineExists {
		return LatchInfo{}, refusal.New(refusal.InUse, "the instance is latched to machine %s, which has a record: "+
			"run `kindling machine delete %[1]s --release-instance`", l.Machine)
	}
	return info, s.open(ctx, l)
}

// Open opens the latches of the deleted machines that had the name, and returns their instances.
func (s *Latches) Open(ctx context.Context, machineName string) (instances []string, err error) {
	held, err := s.findByMachine(ctx, machineName)
	if err != nil {
		return nil, err
	}
	current, err := s.machines.Find(ctx, machineName)
	if err != nil {
		return nil, err
	}
	var opening []*Latch
	for _, l := range held {
		//mutant:release-spares-live-machine
		if current != nil && current.ID == l.MachineID {
			continue
		}
		opening = append(opening, l)
	}
	noteLatches(ctx, opening...)
	noteChanges(ctx, len(opening) > 0)
	for _, l := range opening {
		if err := s.open(ctx, l); err != nil {
			return nil, err
		}
		instances = append(instances, l.Instance)
	}
	return instances, nil
}

// open leaves alone a latch that holds another machine by now.
func (s *Latches) open(ctx context.Context, l *Latch) error {
	_, err := s.table.Update(ctx, l.Instance, func(slot *store.Slot[Latch]) error {
		if slot.Record != nil && slot.Record.MachineID == l.MachineID {
			slot.Delete(s.clock.now())
		}
		return nil
	})
	if err == nil {
		s.log.InfoContext(ctx, "instance released", "machine", l.Machine, "instance", l.Instance)
	}
	return err
}
