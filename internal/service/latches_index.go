package service

import (
	"context"
	"fmt"

	"kindling/internal/machine"
	"kindling/internal/store"
)

// This file finds latches by their machine's name, through an index. Earlier releases wrote latches that are in no
// index, so the sweep goes through all latches once, a page each time, and writes those again.

// latchIndexing says how far the sweep has come with that. It is part of the heartbeat, which an earlier release
// overwrites. So after a rollback the sweep begins again.
type latchIndexing struct {
	Cursor string `json:"cursor,omitempty"`
	Done   bool   `json:"done,omitempty"`
}

// findByMachine returns the latches that hold a machine of the name.
func (s *Latches) findByMachine(ctx context.Context, machineName string) (held []*Latch, err error) {
	keepIfHeld := func(l *Latch) {
		if l != nil && l.Machine == machineName {
			held = append(held, l)
		}
	}
	last, err := s.heartbeats.Find(ctx, sweepHeartbeat)
	if err != nil {
		return nil, err
	}
	//mutant:scan-until-indexed
	if last == nil || !last.Latches.Done {
		err = s.table.Each(ctx, "", keepIfHeld)
		return held, err
	}
	instances, err := s.table.Records.Group(ctx, latchGroup(machineName), "", store.ScanPage)
	if err != nil {
		return nil, fmt.Errorf("listing the latches of %s: %w", machineName, err)
	}
	for _, instance := range instances {
		l, err := s.table.Find(ctx, instance) // the index may lag
		if err != nil {
			return nil, err
		}
		keepIfHeld(l)
	}
	return held, nil
}

// indexNextPage takes the indexing one page further.
func (s *Latches) indexNextPage(ctx context.Context, from latchIndexing) error {
	page, err := s.table.ScanPage(ctx, store.Query{Cursor: from.Cursor, Limit: store.ScanPage})
	if err != nil {
		return err
	}
	_, err = s.workers.forEach(ctx, len(page.Records), func(i int) error {
		return ignoreDamage(s.index(ctx, page.Records[i]))
	})
	if err != nil {
		return err
	}
	_, err = s.heartbeats.Update(ctx, sweepHeartbeat, func(slot *store.Slot[heartbeat]) error {
		if slot.Record != nil && slot.Record.Latches == from {
			slot.Record.Latches = latchIndexing{Cursor: page.Next, Done: page.Next == ""}
		}
		return nil
	})
	return err
}

// index dates an old latch from now, which can only make it seem younger than it is. Storing it indexes it.
// If its instance is known to be terminated, the event that would have it dropped has come and gone.
func (s *Latches) index(ctx context.Context, l *Latch) error {
	if !l.LatchedAt.IsZero() {
		return nil
	}
	m, err := s.machines.Find(ctx, l.Machine)
	if err != nil {
		return err
	}
	isTerminated := m != nil && m.InstanceID == l.Instance && m.State == machine.Terminated
	_, err = s.table.Update(ctx, l.Instance, func(slot *store.Slot[Latch]) error {
		if slot.Record == nil || !slot.Record.LatchedAt.IsZero() {
			return nil
		}
		//mutant:old-latch-is-indexed
		slot.Record.LatchedAt = s.clock.now()
		if isTerminated {
			slot.Record.DropAt = s.clock.now().Add(latchAfterlife)
		}
		return nil
	})
	return err
}
