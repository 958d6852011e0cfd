package api

import (
	"time"

	"kindling/internal/machine"
	"kindling/internal/refusal"
)

// FleetOptions is how a fleet's config is to be delivered. A change of any is a new revision.
type FleetOptions struct {
	Options
	Template bool `json:"template,omitempty"`
}

// ApplyFleet is the body of PUT /v1/admin/fleets/{name}.
type ApplyFleet struct {
	Config []byte `json:"config"`
	FleetOptions
	Limit int `json:"limit,omitempty"`
}

// RotateFleet is the body of POST /v1/admin/fleets/{name}/rotate.
type RotateFleet struct {
	Grace *Duration `json:"grace"`
}

// FleetPointer is the answer of every route that gives a fleet's pointer.
type FleetPointer struct {
	Fleet    Fleet    `json:"fleet"`
	Pointer  string   `json:"pointer"`
	URL      string   `json:"url"`
	Revision int      `json:"revision"`
	Warnings []string `json:"warnings,omitempty"`
}

// The states of a fleet.
const (
	FleetIncomplete = "incomplete" // its first apply did not finish
	FleetActive     = "active"
	FleetRevoked    = "revoked"
)

// Fleet is a fleet as operators see it.
type Fleet struct {
	Name        string       `json:"name"`
	ID          string       `json:"id"`
	State       string       `json:"state"`
	Revision    int          `json:"revision"`
	Generation  int          `json:"generation"`
	Limit       int          `json:"limit"`
	Options     FleetOptions `json:"options"`
	CreatedBy   string       `json:"createdBy"`
	CreatedAt   time.Time    `json:"createdAt"`
	Revisions   []Revision   `json:"revisions"`
	Generations []Generation `json:"generations"`
	Activity    *Activity    `json:"activity,omitempty"` // only when one fleet is read
}

// Revision is a config of a fleet that is still stored.
type Revision struct {
	Number    int        `json:"number"`
	Spec      string     `json:"spec,omitempty"`
	CreatedBy string     `json:"createdBy"`
	CreatedAt time.Time  `json:"createdAt"`
	KeptUntil *time.Time `json:"keptUntil"` // null for the current one
}

// Generation is a pointer of a fleet.
type Generation struct {
	Number    int        `json:"number"`
	KeyID     string     `json:"keyId"`
	ExpiresAt *time.Time `json:"expiresAt"` // null for the current one
}

// Activity tells why a fleet's machines are not joining.
type Activity struct {
	Machines  map[machine.State]int `json:"machines"`
	LimitUsed int                   `json:"limitUsed"` // in this clock hour
	Refusals  []RefusalCount        `json:"refusals"`  // in the last 24 hours, newest first
}

// RefusalCount is how often machines were refused for a reason in one clock hour.
type RefusalCount struct {
	Hour   time.Time      `json:"hour"`
	Reason refusal.Reason `json:"reason"`
	Count  int            `json:"count"`
	Capped bool           `json:"capped"` // whether counting stopped at Count
}

// FleetPage is one page of a listing. It may be empty and still have a next one.
type FleetPage struct {
	Fleets []Fleet `json:"fleets"`
	Next   string  `json:"next,omitempty"`
}

// Approve is the body of POST /v1/admin/machines/{name}/approve.
type Approve struct {
	KeyFingerprint string `json:"keyFingerprint,omitempty"` // if set, it must match
}
