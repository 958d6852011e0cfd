package api

import "time"

// Key is a signing key, without its secret.
type Key struct {
	ID        string     `json:"id"`
	CreatedAt *time.Time `json:"createdAt"` // null for the key that the stack generated
	Current   bool       `json:"current"`
}

// Keys is the ring, oldest first.
type Keys struct {
	Keys []Key `json:"keys"`
}

// Receipt is the evidence of what became of a machine's bundle.
type Receipt struct {
	Machine      Machine   `json:"machine"`
	Object       string    `json:"object"`
	ObjectAbsent bool      `json:"objectAbsent"` // in every version, as of CheckedAt
	CheckedAt    time.Time `json:"checkedAt"`
	FleetObject  string    `json:"fleetObject,omitempty"` // the revision that it came from, while that is stored
	Copies       []Copy    `json:"copies"`
}

// Copy is a place on the machine that still holds some of the config, as far as the service knows.
type Copy struct {
	Where string `json:"where"`
	What  string `json:"what"`
}

// Verdict is how a check of the doctor came out.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
)

// Finding is the result of one check. Unless it is OK, it has a fix.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// Diagnose is the body of POST /v1/admin/doctor.
type Diagnose struct {
	EventTimeout Duration `json:"eventTimeout,omitempty"`
}

// Diagnosis is its answer.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
	// RequiredRoles are those that fleets and waiting machines name. The service cannot read IAM.
	RequiredRoles []string `json:"requiredRoles,omitempty"`
}

// Reconciled is the answer of POST /v1/admin/reconcile.
type Reconciled struct {
	Deleted int `json:"deleted"`
	Kept    int `json:"kept"`
}
