package api

// DiagnoseRequest is the body of POST /v1/admin/doctor.
type DiagnoseRequest struct {
	// EventTimeout is how long to wait for the bucket's event: 15 seconds by default, at most 20.
	EventTimeout Duration `json:"eventTimeout,omitempty" blank:"refused"`
}

// Diagnosis is the answer to a DiagnoseRequest.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
	// RequiredRoles are the roles that fleets and waiting machines require. The service cannot read
	// IAM, so it is for the caller to check who may assume them.
	RequiredRoles []string `json:"requiredRoles,omitempty"`
	// TrialSecret names a secret of no value, with which the caller can try a secret file. It is empty
	// from a service that is too old to have trusts and sealed fleets.
	TrialSecret string `json:"trialSecret,omitempty"`
}

// Verdict is how one check came out.
type Verdict string

// The verdicts.
const (
	VerdictOK      Verdict = "ok"
	VerdictWarning Verdict = "warning"
	VerdictFailed  Verdict = "failed"
)

// Finding is the result of one check. Unless its verdict is VerdictOK, it has a fix.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// ReconcileResponse is the answer of POST /v1/admin/reconcile. It counts objects.
type ReconcileResponse struct {
	Deleted int `json:"deleted"`
	Kept    int `json:"kept"`
}
