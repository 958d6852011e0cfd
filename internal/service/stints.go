package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/store"
)

// This file lets an operation that reads a whole table or bucket do so in several requests.

// stintItems is how many records or objects one request goes through.
const stintItems = 5000

// ErrUnfinished means that the operation has done a part of its work, and goes on when it is asked again with the
// stint's Next.
var ErrUnfinished = errors.New("the operation is not finished")

// scanOrder has all that can be scanned. Every operation makes its scans in this order, and each at most once.
var scanOrder = []string{
	"fleet", "machine", "trust", "latch", "cluster", "token", "notice", "heartbeat",
	machine.BundlePrefix, fleet.RevisionPrefix, "trail",
}

// Stint is one request's share of such an operation. It travels in the request's context. Without one, an
// operation goes on to its end.
type Stint struct {
	// Next is set if there is more to do.
	Next string

	isResumed bool
	firstScan int    // the scans before this place in scanOrder are done
	cursor    string // where that scan goes on
	itemsLeft int
	endsAt    time.Time // zero for never
}

type stintKey struct{}

// WithStint begins an operation if from is empty, and otherwise goes on from an earlier stint's Next. The stint
// begins no page after a third of the context's time.
func WithStint(ctx context.Context, from string) (context.Context, *Stint, error) {
	s := &Stint{isResumed: from != "", itemsLeft: stintItems}
	if deadline, ok := ctx.Deadline(); ok {
		s.endsAt = time.Now().Add(time.Until(deadline) / 3)
	}
	if s.isResumed {
		name, cursor, _ := strings.Cut(from, " ")
		s.firstScan, s.cursor = slices.Index(scanOrder, name), cursor
	}
	if s.firstScan < 0 {
		return ctx, nil, store.ErrCursor
	}
	return context.WithValue(ctx, stintKey{}, s), s, nil
}

func stintOf(ctx context.Context) *Stint {
	s, _ := ctx.Value(stintKey{}).(*Stint)
	return s
}

// IsResumed reports whether an earlier request has begun the operation.
func IsResumed(ctx context.Context) bool {
	s := stintOf(ctx)
	return s != nil && s.isResumed
}

func (s *Stint) isOver() bool {
	return s.itemsLeft <= 0 || !s.endsAt.IsZero() && time.Now().After(s.endsAt)
}

// scan has readPage work on each page of a listing. It leaves out what earlier stints have done, and returns
// ErrUnfinished if this one ends first. The name is one of scanOrder.
func scan(ctx context.Context, name string, q store.Query, readPage func(store.Query) (next string, err error)) error {
	s := stintOf(ctx)
	if s != nil {
		switch place := slices.Index(scanOrder, name); {
		case s.Next != "":
			return ErrUnfinished
		case place < s.firstScan:
			return nil
		case place == s.firstScan:
			q.Cursor = s.cursor
		}
	}
	for {
		next, err := readPage(q)
		if err != nil || next == "" {
			return err
		}
		q.Cursor = next
		if s == nil {
			continue
		}
		s.itemsLeft -= q.Limit
		if s.isOver() {
			s.Next = name + " " + next
			noteChanges(ctx, false) // or a stint that has only read would be entered as the operation, done
			return ErrUnfinished
		}
	}
}

// scanPages is scan for a table.
func scanPages[T any](ctx context.Context, t store.Table[T], q store.Query, visit func(store.Page[*T]) error) error {
	return scan(ctx, string(t.Kind), q, func(q store.Query) (string, error) {
		page, err := t.ScanPage(ctx, q)
		if err != nil {
			return "", err
		}
		return page.Next, visit(page)
	})
}

// scanRecords is store.Table.Each in stints.
func scanRecords[T any](ctx context.Context, t store.Table[T], prefix string, visit func(*T)) error {
	return scanPages(ctx, t, store.Query{Prefix: prefix, Limit: store.ScanPage}, func(page store.Page[*T]) error {
		for _, record := range page.Records {
			visit(record)
		}
		return nil
	})
}

// ignoreUnfinished is for an operation whose answer is of use before it has finished.
func ignoreUnfinished(err error) error {
	if errors.Is(err, ErrUnfinished) {
		return nil
	}
	return err
}
