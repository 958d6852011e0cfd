package fleet

import (
	"slices"
	"time"

	"kindling/internal/refusal"
)

const (
	// MaxGrace is the longest that an old pointer can go on working after a rotation.
	MaxGrace = 30 * 24 * time.Hour
	// TicketLife is how long a ticket can create a record.
	TicketLife = time.Hour

	maxGenerations = 16
)

// Generation is one pointer of the fleet. Each rotation makes a new one.
//
// Its key also signs its tickets and its machines' check-in secrets. If those used the ring's newest
// key instead, a function with a stale ring could bring a retired key back into use.
type Generation struct {
	Number   int    `json:"number"`
	KeyID    string `json:"keyId"`
	Endpoint string `json:"endpoint"`
	// The pointer works until PointerUntil, and its tickets until TicketsUntil. Both are zero while
	// the generation is current.
	PointerUntil time.Time `json:"until,omitzero"`
	TicketsUntil time.Time `json:"ticketsUntil,omitzero"`
}

// CurrentGeneration returns the generation whose pointer operators are given.
func (f *Fleet) CurrentGeneration() Generation { return f.Generations[len(f.Generations)-1] }

// GenerationsInUse returns those of which the pointer or a ticket still works.
func (f *Fleet) GenerationsInUse(now time.Time) []Generation {
	if f.State() == Revoked {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Generations), func(g Generation) bool {
		return hasPassed(g.TicketsUntil, now)
	})
}

// NeedsSigningKey reports whether a pointer or a ticket that still works is signed with the key.
func (f *Fleet) NeedsSigningKey(keyID string, now time.Time) bool {
	return slices.ContainsFunc(f.GenerationsInUse(now), func(g Generation) bool { return g.KeyID == keyID })
}

// AcceptPointer returns the numbered generation, or a refusal if its pointer no longer works.
func (f *Fleet) AcceptPointer(number int, now time.Time) (Generation, error) {
	return f.accept(func(g Generation) bool { return g.Number == number && !hasPassed(g.PointerUntil, now) })
}

// AcceptTicket returns the numbered generation, or a refusal if its tickets no longer work.
func (f *Fleet) AcceptTicket(number int, now time.Time) (Generation, error) {
	return f.accept(func(g Generation) bool { return g.Number == number && !hasPassed(g.TicketsUntil, now) })
}

func (f *Fleet) accept(works func(Generation) bool) (Generation, error) {
	if f.State() == Revoked {
		return Generation{}, refusal.New(refusal.Revoked, "an operator revoked this fleet")
	}
	i := slices.IndexFunc(f.Generations, works)
	if i < 0 || f.State() != Active {
		return Generation{}, refusal.New(refusal.Rotated,
			"the fleet's pointer was rotated: put the output of `kindling fleet pointer %s` into user data", f.Name)
	}
	return f.Generations[i], nil
}

// Rotate makes a new pointer. Every older one ends within the grace, and its tickets get their usual
// life on top of that, so that no boot breaks. With no grace, the tickets end at once too.
func (f *Fleet) Rotate(keyID, endpoint string, grace time.Duration, now time.Time) error {
	if err := f.CheckActive(); err != nil {
		return err
	}
	var kept []Generation
	for _, g := range f.Generations {
		g.PointerUntil = earliest(g.PointerUntil, now.Add(grace))
		g.TicketsUntil = earliest(g.TicketsUntil, now.Add(grace+TicketLife))
		if grace > 0 && !hasPassed(g.TicketsUntil, now) {
			kept = append(kept, g)
		}
	}
	if len(kept) >= maxGenerations {
		return refusal.New(refusal.WrongState,
			"fleet %s has its limit of %d pointers in use: wait for one to end, or rotate with `grace: 0`",
			f.Name, maxGenerations)
	}
	next := Generation{Number: f.CurrentGeneration().Number + 1, KeyID: keyID, Endpoint: endpoint}
	f.Generations = append(kept, next)
	f.PointerKind = f.CurrentRevision().Kind
	return nil
}
