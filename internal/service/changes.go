package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"kindling/internal/audit"
	"kindling/internal/refusal"
)

// finishTimeout fits between the end of an operator's request and the moment that API Gateway gives up on it.
const finishTimeout = 3 * time.Second

// Change is an operator's request whose entry in the audit trail is begun. It travels in the request's
// context, and the operation notes in it what it finds and does. changes_notes.go has those notes.
type Change struct {
	trail *Trail

	mu      sync.Mutex
	entry   audit.Entry
	details []string
	revoked int // how many of a fleet's machines

	// An operation that can be repeated says whether it changes anything. Any other is taken to.
	canRepeat bool
	isMade    bool // whether a write was at least tried
}

type changeKey struct{}

// BeginChange stores an operator's entry, with the result unknown. If it fails, the change must not be made.
// Otherwise make it with the context that is returned, and then call Finish.
func (t *Trail) BeginChange(ctx context.Context, entry audit.Entry) (context.Context, *Change, error) {
	entry.Result = audit.Unknown
	entry = t.stamp(entry)
	if err := t.append(ctx, entry); err != nil {
		// The cause is not wrapped, so that nothing in it can pass for a refusal.
		// Package client goes by the first three words, to know that a repeat is safe.
		return ctx, nil, refusal.New(refusal.Unavailable,
			"nothing was changed, because the audit trail cannot be written: %v", err)
	}
	c := &Change{trail: t, entry: entry}
	return context.WithValue(ctx, changeKey{}, c), c, nil
}

// Finish stores how the operation ended, even if its caller has hung up. A failure is only logged: the
// change stands, and its entry stays unknown.
func (c *Change) Finish(ctx context.Context, outcome error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
	defer cancel()
	entry := c.finished(outcome)
	if err := c.trail.entries.Finish(ctx, entry.Shortened()); err != nil {
		c.trail.log.ErrorContext(ctx, "audit entry left unknown", "entry", entry.ID, "action", string(entry.Action),
			"result", string(entry.Result), "detail", entry.Detail, "error", err)
	}
}

// finished takes a refusal's reason and none of its words, which may quote the request.
func (c *Change) finished(outcome error) audit.Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	details := slices.Clone(c.details)
	if c.revoked > 0 {
		details = append(details, fmt.Sprintf("machines revoked: %d", c.revoked))
	}
	if reason := refusal.ReasonOf(outcome); reason != "" {
		details = slices.Insert(details, 0, string(reason))
	}
	entry := c.entry
	entry.Result = c.result(outcome)
	entry.Detail = strings.Join(details, "; ")
	return entry
}

func (c *Change) result(outcome error) audit.Result {
	isRefusal := refusal.Is(outcome) && refusal.ReasonOf(outcome) != refusal.Unavailable
	switch {
	case isRefusal && !c.isMade:
		return audit.Refused
	case outcome != nil:
		return audit.Failed
	case c.canRepeat && !c.isMade:
		return audit.Unchanged
	default:
		return audit.Done
	}
}

// note changes the Change in a context. It does nothing if there is none, as for a machine's request.
func note(ctx context.Context, write func(*Change)) {
	c, found := ctx.Value(changeKey{}).(*Change)
	if !found {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	write(c)
}
