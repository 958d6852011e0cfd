package service

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"kindling/internal/audit"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// Trail writes and reads the audit trail. trail_machines.go has the entries that machines cause, and
// trail_bound.go what keeps them from growing without end.
type Trail struct {
	entries   store.Trail
	retention time.Duration
	machines  *machineRecords
	counters  *counters
	secrets   store.Secrets
	clock     clock
	log       *slog.Logger
	workers   workers
	sequence  atomic.Uint32 // keeps this process's entries of one millisecond in order
}

func newTrail(c Config, machines *machineRecords, counters *counters) *Trail {
	return &Trail{
		entries: c.Trail, retention: cmp.Or(c.AuditRetention, audit.DefaultRetention),
		machines: machines, counters: counters, clock: c.Now, workers: workers(c.Workers),
		secrets: c.Secrets, log: c.Log,
	}
}

// Retention returns how long a new entry is kept.
func (t *Trail) Retention() time.Duration { return t.retention }

// Entry begins an audit entry with who sent the request.
func (c Caller) Entry(action audit.Action) audit.Entry {
	return audit.Entry{Action: action, By: c.Identity, Address: c.Address, RequestID: c.RequestID}
}

// stamp gives a new entry its ID and its times.
func (t *Trail) stamp(e audit.Entry) audit.Entry {
	e.At = t.clock.now()
	e.ID = audit.NewID(e.At, t.sequence.Add(1))
	e.Expires = e.At.Add(t.retention)
	return e.Shortened()
}

// append stores an entry that has been stamped.
func (t *Trail) append(ctx context.Context, e audit.Entry) error {
	if err := t.entries.Append(ctx, e); err != nil {
		return fmt.Errorf("storing the audit entry %s: %w", e.Action, err)
	}
	return nil
}

// Record stores new entries, and gives each its ID and its time. After an error, any of them may have been stored.
func (t *Trail) Record(ctx context.Context, entries ...audit.Entry) error {
	stamped := make([]audit.Entry, len(entries))
	for i, e := range entries {
		stamped[i] = t.stamp(e)
	}
	_, err := t.workers.forEach(ctx, len(stamped), func(i int) error { return t.append(ctx, stamped[i]) })
	return err
}

// List returns one page of the entries that match, oldest first. It reads one page of one index, so with several
// filters the page may be short or empty. Only an empty next cursor ends the listing.
func (t *Trail) List(
	ctx context.Context, filter audit.Filter, q store.Query,
) (entries []audit.Entry, next string, err error) {
	span, err := spanOf(filter, q.Cursor)
	if err != nil || span.After >= span.Before {
		return nil, "", err
	}
	read, more, err := t.entries.Read(ctx, span, cmp.Or(q.Limit, MaxPage))
	if err != nil {
		return nil, "", fmt.Errorf("reading the audit trail: %w", err)
	}
	now := t.clock.now()
	for _, e := range read {
		// A store may be days late in dropping an entry.
		if e.Action == audit.Damaged || filter.Matches(e) && now.Before(e.Expires) {
			entries = append(entries, e)
		}
	}
	if more {
		next = trailCursor(filter, read[len(read)-1].ID)
	}
	return entries, next, nil
}

// CheckSecretName refuses a filter that no secret of this host could match. An empty listing would be read as
// "nobody got it".
func (t *Trail) CheckSecretName(name string) error {
	if strings.HasPrefix(name, "arn:") {
		return refusal.New(refusal.InvalidRequest, "`secret` takes a secret's name, not its ARN: "+
			"give what follows :secret: in the ARN, without the dash and the six characters at its end")
	}
	if err := t.secrets.CheckName(name); err != nil {
		return refusal.New(refusal.InvalidRequest, "`secret` takes a name that a secret file could have: %v", err)
	}
	return nil
}

// afterEveryID ends a span that has no Until.
const afterEveryID = "~"

// spanOf returns what is left to read of the smallest index that holds every match.
func spanOf(filter audit.Filter, cursor string) (store.Span, error) {
	span := store.Span{After: audit.IDBound(filter.Since), Before: afterEveryID}
	if indexes := filter.Indexes(); len(indexes) > 0 {
		span.Index = indexes[0]
	}
	if len(span.Index.Value) > audit.MaxField {
		return span, refusal.New(refusal.InvalidRequest,
			"`%s` is longer than %d bytes, which no name is", span.Index.Field, audit.MaxField)
	}
	if !filter.Until.IsZero() {
		roundedUp := filter.Until.Add(time.Millisecond - 1)
		span.Before = audit.IDBound(roundedUp)
	}
	if cursor == "" {
		return span, nil
	}
	lastID, _, _ := strings.Cut(cursor, "_")
	if len(lastID) > audit.MaxField || cursor != trailCursor(filter, lastID) {
		return span, store.ErrCursor
	}
	span.After = max(span.After, lastID)
	return span, nil
}

// trailCursor is the last ID that was read, with a checksum. A cursor that is damaged, or that comes from a listing of
// other names, would otherwise skip entries in silence.
func trailCursor(filter audit.Filter, lastID string) string {
	sum := crc32.ChecksumIEEE(fmt.Appendf(nil, "%q %s", filter.Indexes(), lastID))
	return fmt.Sprintf("%s_%08x", lastID, sum)
}
