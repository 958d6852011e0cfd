// Package fleet is the state machine of a fleet, which gives one pointer to many machines, and the
// form in which it is stored. Like package machine it does no I/O and reads no clock, and its JSON
// may only grow.
package fleet

import (
	"time"

	"kindling/internal/machine"
	"kindling/internal/refusal"
)

// The limit is the most new machines that a fleet admits in a clock hour.
const (
	DefaultLimit = 1000
	MaxLimit     = 1_000_000
)

// State says whether a fleet admits machines.
type State string

// The states.
const (
	Incomplete State = "incomplete" // its first apply did not finish, or it was restored
	Active     State = "active"
	Revoked    State = "revoked"
)

// Fleet is the stored record. It holds no token and no part of a config.
type Fleet struct {
	Name      string    `json:"name"`
	ID        string    `json:"id"`
	CreatedBy string    `json:"createdBy"`
	CreatedAt time.Time `json:"createdAt"`
	RevokedAt time.Time `json:"revokedAt,omitzero"`

	Limit   int     `json:"limit"`
	Options Options `json:"options"` // those of the current revision
	// PointerKind is the kind of config that the pointer was made for. It does not follow each new
	// config, because a changed pointer would replace every instance of a launch template.
	PointerKind machine.ConfigKind `json:"pointerKind"`
	Generations []Generation       `json:"generations"` // the last one is current

	Revision     int        `json:"revision"`     // the current one's number; 0 until the first is stored
	LastRevision int        `json:"lastRevision"` // the highest number given so far
	Revisions    []Revision `json:"revisions"`    // all whose object may exist

	OwedSearch OwedSearch `json:"owedSearch,omitzero"`
}

// State returns the fleet's state.
func (f *Fleet) State() State {
	switch {
	case !f.RevokedAt.IsZero():
		return Revoked
	case f.Revision == 0:
		return Incomplete
	default:
		return Active
	}
}

// CheckActive tells an operator why a fleet has no pointer, if it has none.
func (f *Fleet) CheckActive() error {
	switch f.State() {
	case Revoked:
		return refusal.New(refusal.WrongState,
			"fleet %s is revoked: delete it, and apply it again for a new pointer", f.Name)
	case Incomplete:
		if f.Options.Format != "" {
			return refusal.New(refusal.WrongState, "fleet %s was restored, and a backup has no config: apply it again",
				f.Name)
		}
		return refusal.New(refusal.WrongState, "the first apply of fleet %s did not finish: apply it again", f.Name)
	default:
		return nil
	}
}

// Revoke ends every pointer and ticket, and gives up every revision.
func (f *Fleet) Revoke(now time.Time) {
	f.RevokedAt = earliest(f.RevokedAt, now)
	for i := range f.Revisions {
		revision := &f.Revisions[i]
		revision.KeepUntil = earliest(revision.KeepUntil, now)
		revision.Unwanted = true
	}
}

// IsWhole reports whether a stored record has what every record has.
func (f *Fleet) IsWhole() bool {
	return f.ID != "" && len(f.Generations) > 0 && (f.State() != Active || f.CurrentRevision() != nil)
}

// ForgetConfigs leaves the fleet as a backup holds it: with its options, and with no revision. An apply completes it.
func (f *Fleet) ForgetConfigs() {
	f.Revision = 0
	f.Revisions = nil
}

// Restore makes a record from a backup safe to store. Any of its pointers may have been ended since, and later ones
// may have been made and ended too. So the new generation's number is the time, which none of those has reached.
func (f *Fleet) Restore(keyID, endpoint string, now time.Time) {
	f.ForgetConfigs()
	number := max(int(now.Unix()), f.CurrentGeneration().Number+1)
	f.Generations = []Generation{{Number: number, KeyID: keyID, Endpoint: endpoint}}
}

// hasPassed reports whether a deadline has come. Here and in earliest, the zero time means never.
func hasPassed(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
