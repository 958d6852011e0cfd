package service

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"kindling/internal/machine"
	"kindling/internal/store"
	"kindling/internal/telemetry"
)

// This file logs and counts the events that a write adds to a timeline.

// confirmTimeout bounds the read that finds out whether a write was stored. It fits between the end of a machine's
// request and the moment that cloud-init gives up on it.
const confirmTimeout = 500 * time.Millisecond

// logEventsIfStored follows a write that failed, and that may have lost only its reply. The caller's next try would
// then find the events in the record, and nobody would log them.
func (r *machineRecords) logEventsIfStored(ctx context.Context, name, id string, tried []machine.Event, cause error) {
	if len(tried) == 0 || errors.Is(cause, store.ErrConflict) {
		return
	}
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmTimeout)
	defer cancel()
	m, err := r.Find(limited, name)
	if err != nil {
		for _, e := range tried {
			r.log.WarnContext(ctx, "event may have been stored", "event", string(e.Type), "machine", name, "id", id)
		}
		return
	}
	if m != nil && m.ID == id {
		isMissing := func(e machine.Event) bool { return !slices.Contains(m.Timeline, e) }
		r.logEvents(ctx, m, slices.DeleteFunc(slices.Clone(tried), isMissing))
	}
}

func (r *machineRecords) logEvents(ctx context.Context, m *machine.Machine, events []machine.Event) {
	for _, e := range events {
		r.log.LogAttrs(ctx, slog.LevelInfo, string(e.Type),
			slog.String("machine", m.Name), slog.String("id", m.ID),
			slog.String("state", string(m.State)), slog.String("detail", e.Detail))
		switch {
		case e.Type == machine.EventFetched && e.At.Equal(m.FetchedAt):
			r.metrics.Add(telemetry.Boots, 1)
		case e.Type == machine.EventCheckedIn:
			r.metrics.Add(telemetry.Checkins, 1)
		case e.Type == machine.EventExpired && m.HasFetched():
			r.metrics.Add(telemetry.AbandonedBoots, 1)
		case e.Type == machine.EventProvisioned:
			r.metrics.Add(telemetry.ProvisionedBoots, 1)
		case e.Type == machine.EventProvisioningFailed:
			r.metrics.Add(telemetry.FailedBoots, 1)
		case e.Type == machine.EventFilesFailed && m.RefreshesSecrets(), e.Type == machine.EventRefreshRefused:
			r.metrics.Add(telemetry.FailedRefreshes, 1)
		case e.Type == machine.EventPurged && m.HasFetched():
			r.metrics.Add(telemetry.FetchToPurge, e.At.Sub(m.FetchedAt).Seconds())
		}
	}
}
