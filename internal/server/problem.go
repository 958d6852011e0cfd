package server

import (
	"encoding/json"
	"net/http"

	"kindling/api"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

// problems is the one place where a refusal gets its status and its public reason. Choose a status with
// care: Ignition retries only a 5xx, and takes any 4xx, even a 429, as the end of the boot.
var problems = map[refusal.Reason]struct {
	status int
	reason api.Reason
}{
	refusal.InvalidRequest:   {http.StatusBadRequest, api.ReasonInvalidRequest},
	refusal.InvalidConfig:    {http.StatusBadRequest, api.ReasonInvalidConfig},
	refusal.Unauthorized:     {http.StatusUnauthorized, api.ReasonUnauthorized},
	refusal.Forbidden:        {http.StatusForbidden, api.ReasonForbidden},
	refusal.StaleProof:       {http.StatusForbidden, api.ReasonStaleProof},
	refusal.NotFound:         {http.StatusNotFound, api.ReasonNotFound},
	refusal.MethodNotAllowed: {http.StatusMethodNotAllowed, api.ReasonMethodNotAllowed},
	refusal.Exists:           {http.StatusConflict, api.ReasonExists},
	refusal.WrongState:       {http.StatusConflict, api.ReasonWrongState},
	refusal.InUse:            {http.StatusConflict, api.ReasonInUse},
	refusal.TooSoon:          {http.StatusConflict, api.ReasonTooSoon},
	refusal.Conflict:         {http.StatusConflict, api.ReasonConflict},
	refusal.Spent:            {http.StatusGone, api.ReasonSpent},
	refusal.Expired:          {http.StatusGone, api.ReasonExpired},
	refusal.Revoked:          {http.StatusGone, api.ReasonRevoked},
	refusal.Rotated:          {http.StatusGone, api.ReasonRotated},
	refusal.Deleted:          {http.StatusGone, api.ReasonDeleted},
	refusal.TooLarge:         {http.StatusRequestEntityTooLarge, api.ReasonTooLarge},
	refusal.OverLimit:        {http.StatusServiceUnavailable, api.ReasonOverLimit},
	refusal.Unavailable:      {http.StatusServiceUnavailable, api.ReasonUnavailable},
}

func (r *request) sendProblem(err error, requestID string) {
	problem, known := problems[refusal.ReasonOf(err)]
	if !known {
		problem = problems[refusal.Unavailable]
	}
	isFinal := problem.status < http.StatusInternalServerError
	if isFinal && r.refuseWithScript {
		r.sendText(provisioner.DeadPointerScript(string(problem.reason), err.Error()))
		r.statusInScript = problem.status
		return
	}
	switch problem.status {
	case http.StatusServiceUnavailable:
		r.w.Header().Set("Retry-After", "2")
	case http.StatusUnauthorized:
		r.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	detail := err.Error()
	// A store's error names accounts and resources, which only an operator may see.
	if !refusal.Is(err) && !r.route.admin {
		detail = "a temporary fault: try again; the log has the cause under this request's ID"
	}
	body, _ := json.Marshal(api.Problem{ // strings and numbers always encode
		Type:      api.ProblemPrefix + string(problem.reason),
		Title:     http.StatusText(problem.status),
		Status:    problem.status,
		Detail:    detail,
		RequestID: requestID,
	})
	r.send(problem.status, api.ProblemContentType, append(body, '\n'))
}
