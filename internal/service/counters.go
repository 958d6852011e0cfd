package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"kindling/api"
	"kindling/internal/fleet"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// A fleet has, for each clock hour, a counter of the places taken under its limit and one for each
// reason of refusal. A full counter is only read, so a flood of requests makes no flood of writes.
const (
	counterKind = store.Kind("counter")
	places      = "places"
	hourLayout  = "2006-01-02T15"

	maxRefusalCount = 100
	// counterLife is how far back `fleet show` sees, and the longest that a ticket waits for a place.
	counterLife = 24 * time.Hour
)

func counterName(f *fleet.Fleet, at time.Time, what string) string {
	return f.ID + "/" + at.Format(hourLayout) + "/" + what
}

func (s *Service) isFull(ctx context.Context, name string, limit int) (bool, error) {
	item, err := s.Records.Get(ctx, counterKind, name)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return item.Version >= int64(limit), err
}

func (s *Service) increment(ctx context.Context, name string, limit int) error {
	return s.Records.Increment(ctx, counterKind, name, int64(limit), s.now().Add(counterLife+2*time.Hour))
}

func errOverLimit(f *fleet.Fleet) error {
	return refusal.New(refusal.OverLimit, "the fleet has had its %d new machines for this hour: wait, or raise its --limit", f.Limit)
}

func (s *Service) checkRoom(ctx context.Context, f *fleet.Fleet, now time.Time) error {
	full, err := s.isFull(ctx, counterName(f, now, places), f.Limit)
	if full {
		return errOverLimit(f)
	}
	return err
}

// takePlace comes before the record's write and is never given back, so a fault can waste a
// place but never exceed the limit.
func (s *Service) takePlace(ctx context.Context, f *fleet.Fleet, now time.Time) error {
	err := s.increment(ctx, counterName(f, now, places), f.Limit)
	if errors.Is(err, store.ErrConflict) {
		return errOverLimit(f)
	}
	return err
}

// ticketExpiry does not count the hours in which the fleet was at its limit. Ignition retries a
// 503 with the same ticket, and a machine must not be told to wait and then that it is too late.
func (s *Service) ticketExpiry(ctx context.Context, f *fleet.Fleet, issued, now time.Time) (time.Time, error) {
	expiry := issued.Add(fleet.TicketLife)
	for ; !now.Before(expiry) && expiry.Sub(issued) < counterLife; expiry = expiry.Add(time.Hour) {
		waited := false
		// The refusals tell, and not the places, because the limit may have been raised since.
		for _, hour := range []time.Time{expiry.Add(-time.Hour), expiry} {
			refused, err := s.isFull(ctx, counterName(f, hour, string(refusal.OverLimit)), 1)
			if err != nil {
				return expiry, err
			}
			waited = waited || refused
		}
		if !waited {
			break
		}
	}
	return expiry, nil
}

// countRefusal does its best. The machine's answer does not depend on it.
func (s *Service) countRefusal(ctx context.Context, f *fleet.Fleet, reason refusal.Reason) {
	name := counterName(f, s.now(), string(reason))
	full, err := s.isFull(ctx, name, maxRefusalCount)
	if err == nil && !full {
		err = s.increment(ctx, name, maxRefusalCount)
	}
	if err != nil && !errors.Is(err, store.ErrConflict) {
		s.Log.WarnContext(ctx, "refusal not counted", "fleet", f.Name, "error", err)
	}
}

func (s *Service) readCounters(ctx context.Context, f *fleet.Fleet, activity *api.Activity) error {
	activity.Refusals = []api.RefusalCount{}
	q := store.Query{Prefix: f.ID + "/", Limit: MaxPage}
	list := func(ctx context.Context, q store.Query) ([]store.Item, string, error) {
		return s.Records.List(ctx, counterKind, q)
	}
	err := store.EachPage(ctx, q, list, func(items []store.Item) error {
		for _, item := range items {
			when, what, _ := strings.Cut(strings.TrimPrefix(item.Name, q.Prefix), "/")
			switch hour, _ := time.Parse(hourLayout, when); {
			case item.Name == counterName(f, s.now(), places):
				activity.LimitUsed = int(item.Version)
			case what != places && s.now().Sub(hour) < counterLife:
				activity.Refusals = append(activity.Refusals, api.RefusalCount{
					Hour: hour, Reason: refusal.Reason(what), Count: int(item.Version), Capped: item.Version >= maxRefusalCount,
				})
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing counters: %w", err)
	}
	slices.SortFunc(activity.Refusals, func(a, b api.RefusalCount) int {
		return cmp.Or(b.Hour.Compare(a.Hour), cmp.Compare(a.Reason, b.Reason))
	})
	return nil
}
