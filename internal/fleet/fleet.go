// Package fleet is the rules of a fleet: one pointer for many machines. Like package machine, it
// does no I/O and reads no clock.
package fleet

import (
	"slices"
	"time"

	"kindling/api"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

// The limits of a fleet.
const (
	DefaultLimit = 1000
	MaxLimit     = 1_000_000
	MaxGrace     = 30 * 24 * time.Hour
	// TicketLife is how long a ticket can create a record.
	TicketLife = time.Hour

	maxGenerations = 16
)

// Fleet is the stored record. It holds no token and no part of a config.
type Fleet struct {
	Name      string    `json:"name"`
	ID        string    `json:"id"`
	CreatedBy string    `json:"createdBy"`
	CreatedAt time.Time `json:"createdAt"`
	RevokedAt time.Time `json:"revokedAt,omitzero"`

	Limit   int              `json:"limit"`
	Options api.FleetOptions `json:"options"` // of the current revision
	// PointerKind is the kind of config that the pointer was made for. It does not follow the
	// config, because a new pointer would replace every instance of a launch template.
	PointerKind provisioner.Kind `json:"pointerKind"`
	Generations []Generation     `json:"generations"` // the last is current

	Revision     int        `json:"revision"` // the current one; 0 until the first is stored
	LastRevision int        `json:"lastRevision"`
	Revisions    []Revision `json:"revisions"` // those whose object may exist
}

// Generation is one pointer of the fleet. Its tickets and its machines' secrets are signed with
// its key too, so that a function with an old ring never brings a retired key back into use.
type Generation struct {
	Number   int    `json:"number"`
	KeyID    string `json:"keyId"`
	Endpoint string `json:"endpoint"`
	// Until ends the pointer, and TicketsUntil its tickets. Both are zero while it is current.
	Until        time.Time `json:"until,omitzero"`
	TicketsUntil time.Time `json:"ticketsUntil,omitzero"`
}

func open(until, now time.Time) bool { return until.IsZero() || now.Before(until) }

// earliest takes the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// State is one of the states that package api names.
func (f *Fleet) State() string {
	switch {
	case !f.RevokedAt.IsZero():
		return api.FleetRevoked
	case f.Revision == 0:
		return api.FleetIncomplete
	default:
		return api.FleetActive
	}
}

// CheckActive tells an operator why a fleet has no pointer.
func (f *Fleet) CheckActive() error {
	switch f.State() {
	case api.FleetRevoked:
		return refusal.New(refusal.WrongState, "fleet %s is revoked: delete it, and apply it again for a new pointer", f.Name)
	case api.FleetIncomplete:
		return refusal.New(refusal.WrongState, "the first apply of fleet %s did not finish: apply it again", f.Name)
	default:
		return nil
	}
}

// Generation is the current one.
func (f *Fleet) Generation() Generation { return f.Generations[len(f.Generations)-1] }

// Admit returns the generation of a pointer or a ticket, if that still works.
func (f *Fleet) Admit(number int, ticket bool, now time.Time) (Generation, error) {
	if f.State() != api.FleetActive {
		return Generation{}, refusal.New(refusal.Revoked, "an operator revoked this fleet")
	}
	for _, g := range f.Generations {
		if g.Number == number && (open(g.Until, now) || ticket && open(g.TicketsUntil, now)) {
			return g, nil
		}
	}
	return Generation{}, refusal.New(refusal.Rotated, "the fleet's pointer was rotated: put the output of `kindling fleet pointer` into user data")
}

// Rotate makes a new pointer. Every older one ends within the grace, and its tickets get their
// usual life on top, so that no boot breaks. With no grace they end at once too.
func (f *Fleet) Rotate(keyID, endpoint string, grace time.Duration, now time.Time) error {
	if err := f.CheckActive(); err != nil {
		return err
	}
	until, ticketsUntil := now.Add(grace), now.Add(grace+TicketLife)
	var kept []Generation
	for _, g := range f.Generations {
		g.Until, g.TicketsUntil = earliest(g.Until, until), earliest(g.TicketsUntil, ticketsUntil)
		if grace > 0 && open(g.TicketsUntil, now) {
			kept = append(kept, g)
		}
	}
	if len(kept) >= maxGenerations {
		return refusal.New(refusal.WrongState, "fleet %s has its limit of %d pointers in use: wait for one to end, or rotate with --grace 0", f.Name, maxGenerations)
	}
	f.Generations = append(kept, Generation{Number: f.Generation().Number + 1, KeyID: keyID, Endpoint: endpoint})
	f.PointerKind = f.Current().Kind
	return nil
}

// Revoke ends every pointer and ticket, and gives up every revision.
func (f *Fleet) Revoke(now time.Time) {
	f.RevokedAt = earliest(f.RevokedAt, now)
	for i := range f.Revisions {
		r := &f.Revisions[i]
		r.KeepUntil, r.Doomed = earliest(r.KeepUntil, now), true
	}
}

// NeedsKey reports whether a pointer or ticket that still works is signed with the key.
func (f *Fleet) NeedsKey(id string, now time.Time) bool {
	return f.RevokedAt.IsZero() && slices.ContainsFunc(f.Generations, func(g Generation) bool {
		return g.KeyID == id && open(g.TicketsUntil, now)
	})
}

// View shows the record.
func (f *Fleet) View(now time.Time) api.Fleet {
	view := api.Fleet{
		Name: f.Name, ID: f.ID, State: f.State(), Revision: f.Revision, Generation: f.Generation().Number, Limit: f.Limit,
		Options: f.Options, CreatedBy: f.CreatedBy, CreatedAt: f.CreatedAt, Revisions: []api.Revision{}, Generations: []api.Generation{},
	}
	for _, r := range f.Revisions {
		view.Revisions = append(view.Revisions, api.Revision{
			Number: r.Number, Spec: r.Kind.Spec, CreatedBy: r.CreatedBy, CreatedAt: r.CreatedAt, KeptUntil: api.OrNull(r.KeepUntil),
		})
	}
	for _, g := range f.Generations {
		if f.RevokedAt.IsZero() && open(g.TicketsUntil, now) {
			view.Generations = append(view.Generations, api.Generation{Number: g.Number, KeyID: g.KeyID, ExpiresAt: api.OrNull(g.Until)})
		}
	}
	return view
}
