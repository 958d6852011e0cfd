package service_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/service"
	. "kindling/internal/testkit"
)

func bootWith(ctx context.Context, s *service.Service, ticket string) error {
	return Err(s.Boots.Boot(ctx, service.BootRequest{Token: ticket}))
}

func TestLargeConfigsTakeTurnsAndATryThatWaitsInVainTakesNoPlace(t *testing.T) {
	t.Parallel()
	w := New(t)
	large := w.Apply("f", rawFleet(strings.Repeat("x", 1<<20))).Pointer
	small := w.Apply("small", api.ApplyFleetRequest{}).Pointer
	config := w.Config()
	config.ConfigMemory = 4 << 20
	s := service.New(config)
	ticket := func(pointer string) string { return ticketed(w, pointer, "").Ticket.Token }
	Check(t, bootWith(t.Context(), s, ticket(small)))

	first, second, third := ticket(large), ticket(large), ticket(small)
	w.Before("put", "machines/f-", func() {
		if err := bootWith(t.Context(), s, second); refusal.ReasonOf(err) != refusal.Unavailable {
			t.Errorf("a second large boot got %v", err)
		}
		Check(t, bootWith(t.Context(), s, third))
	})
	Check(t, bootWith(t.Context(), s, first))
	Check(t, bootWith(t.Context(), s, second))
	if used := activity(w).LimitUsed; used != 2 {
		t.Errorf("two boots took %d places", used)
	}
}

func TestATryThatRunsOutOfTimeOrIsGivenUpWastesNoPlace(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := ticketed(w, w.Apply("f", api.ApplyFleetRequest{Limit: 1}).Pointer, "")
	late, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
	defer cancel()
	if err := bootWith(late, w.Service(), m.Ticket.Token); err == nil {
		t.Error("a place was taken with no time left to use it")
	}
	givenUp, hangUp := context.WithTimeout(t.Context(), time.Minute)
	defer hangUp()
	w.Before("write", "machine/", hangUp)
	_ = bootWith(givenUp, w.Service(), m.Ticket.Token) // Nobody waits for this answer.
	w.Boot(m)
}

func TestASweepThatRunsOutOfTimeStillReachesTheFleetsAndItsMetric(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Create("a", plain)
	w.Apply("f", edition(1))
	w.Apply("f", edition(2))
	w.Advance(machine.DefaultTTL)
	w.Intercept("delete", "machines/", func(ctx context.Context, _ Call, _ func() error) error {
		<-ctx.Done()
		return ctx.Err()
	})
	ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
	defer cancel()
	Must(w.Service().Purger.Sweep(ctx))(t)
	if revisions := w.Objects("fleets/"); len(revisions) != 1 {
		t.Errorf("the sweep left %v", revisions)
	}
	wantMetricCount(w, "OverduePurges", 1)

	w.Fail("due", "")
	if _, err := w.Service().Purger.Sweep(t.Context()); err == nil {
		t.Error("a sweep that could list nothing succeeded")
	}
	wantMetricCount(w, "OverduePurges", 2)
}

func TestAWriteWhoseReplyIsLostIsLoggedAndCountedOnce(t *testing.T) {
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			w := New(t)
			m := w.Create("a", plain)
			fault(w, "write", "machine/")
			wantUnavailable(t, m.Fetch(t.Context()))
			w.Heal()
			Check(t, m.Fetch(t.Context()))
			fault(w, "write", "machine/")
			wantUnavailable(t, Err(m.CheckIn(t.Context())))
			w.Heal()
			Must(m.CheckIn(t.Context()))(t)
			wantMetricCount(w, "Boots", 1)
			wantMetricCount(w, "Checkins", 1)
			if lines := strings.Count(w.Output(), `"msg":"checked-in"`); lines != 1 {
				t.Errorf("the check-in was logged %d times", lines)
			}
		})
	}
}
