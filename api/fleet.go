package api

import "time"

// FleetState says whether a fleet admits machines.
type FleetState string

// The states of a fleet.
const (
	FleetIncomplete FleetState = "incomplete" // its first apply did not finish, or it was restored
	FleetActive     FleetState = "active"
	FleetRevoked    FleetState = "revoked"
)

// Fleet is one pointer for many machines, each of which gets a record of its own.
type Fleet struct {
	Name        string       `json:"name"`
	ID          string       `json:"id"`
	State       FleetState   `json:"state"`
	Revision    int          `json:"revision"`   // the number of the current config
	Generation  int          `json:"generation"` // the number of the current pointer
	Limit       int          `json:"limit"`
	Options     FleetOptions `json:"options"`
	CreatedBy   string       `json:"createdBy"`
	CreatedAt   time.Time    `json:"createdAt"`
	Revisions   []Revision   `json:"revisions"`
	Generations []Generation `json:"generations"`
	// Exposure says in plain words what a reader of the user data can get.
	Exposure string    `json:"exposure,omitempty"`
	Activity *Activity `json:"activity,omitempty"` // set only when one fleet is read
}

// Revision is a config of a fleet that is still stored.
type Revision struct {
	Number    int        `json:"number"`
	Spec      string     `json:"spec,omitempty"`
	CreatedBy string     `json:"createdBy"`
	CreatedAt time.Time  `json:"createdAt"`
	KeptUntil *time.Time `json:"keptUntil"` // nil for the current one
}

// Generation is a pointer of a fleet. Each rotation makes a new one.
type Generation struct {
	Number    int        `json:"number"`
	KeyID     string     `json:"keyId"`
	ExpiresAt *time.Time `json:"expiresAt"` // nil for the current one
}

// Activity says what a fleet's machines are doing, and why any were refused.
type Activity struct {
	Machines  map[State]int   `json:"machines"`
	Outcomes  map[Outcome]int `json:"outcomes,omitempty"` // the same machines, by what they reported
	LimitUsed int             `json:"limitUsed"`          // in this clock hour
	Refusals  []RefusalCount  `json:"refusals"`           // in the last 24 hours, newest first

	Secrets *FleetSecrets `json:"secrets,omitempty"` // only if the request has secrets=true
}

// RefusalCount is how often machines were refused for one reason in one clock hour.
type RefusalCount struct {
	Hour   time.Time `json:"hour"`
	Reason Reason    `json:"reason"`
	Check  string    `json:"check,omitempty"` // for a refused proof, the claim or the check that it failed
	Count  int       `json:"count"`
	Capped bool      `json:"capped"` // whether counting stopped at Count
}

// ApplyFleetRequest is the body of PUT /v1/admin/fleets/{name}. It describes the whole fleet: an
// option that is left out returns to its default.
type ApplyFleetRequest struct {
	Config []byte `json:"config"` // at most 4 MiB
	FleetOptions
	// Limit is the most new machines in a clock hour: 1,000 by default.
	Limit int `json:"limit,omitempty" blank:"refused"`
	// NoCheck is as in CreateMachineRequest.
	NoCheck bool `json:"noCheck,omitempty"`
	// Unseal allows a change that makes readable what the fleet seals now. It is not stored.
	Unseal bool `json:"unseal,omitempty"`
	// CreateOnly leaves an active fleet as it is: the same input gets its pointer, and other input fails
	// with ReasonExists. It is not stored.
	CreateOnly bool `json:"createOnly,omitempty"`
}

// RotateFleetRequest is the body of POST /v1/admin/fleets/{name}/rotate.
type RotateFleetRequest struct {
	// Grace is how long the old pointers go on working, at most 30 days. It is required. Zero also
	// ends the boots that are under way.
	Grace *Duration `json:"grace"`
}

// FleetPointer is the answer of every route that gives a fleet's pointer.
type FleetPointer struct {
	Fleet Fleet `json:"fleet"`
	// Pointer goes into user data. It holds a token, so keep it out of logs.
	Pointer string `json:"pointer"`
	// URL is the same pointer as a bare URL, for a kernel command line.
	URL      string   `json:"url"`
	Revision int      `json:"revision"`
	Warnings []string `json:"warnings,omitempty"`
	// Readable lists what stays in the bundle of a sealed Ignition config. Only an apply answers with it.
	Readable []string `json:"readable,omitempty"`
}

// FleetPage is one page of a listing. It may be empty and still have a next one.
type FleetPage struct {
	Fleets  []Fleet  `json:"fleets"`
	Next    string   `json:"next,omitempty"`
	Damaged []string `json:"damaged,omitempty"` // the names of the records that cannot be read
}
