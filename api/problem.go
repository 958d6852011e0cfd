package api

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// ProblemPrefix, followed by a Reason, is the Type of every problem that Kindling answers with.
	ProblemPrefix = "urn:kindling:problem:"
	// ProblemContentType is the media type of a problem.
	ProblemContentType = "application/problem+json"
)

// Reason says why a request failed. Programs should decide by the reason, and not by the detail.
type Reason string

// The reasons. docs/api.md explains each.
const (
	ReasonInvalidRequest   Reason = "invalid-request"
	ReasonInvalidConfig    Reason = "invalid-config"
	ReasonTooLarge         Reason = "too-large"
	ReasonUnauthorized     Reason = "unauthorized"
	ReasonForbidden        Reason = "forbidden"
	ReasonStaleProof       Reason = "stale-proof"
	ReasonNotFound         Reason = "not-found"
	ReasonMethodNotAllowed Reason = "method-not-allowed"
	ReasonExists           Reason = "exists"
	ReasonWrongState       Reason = "wrong-state"
	ReasonInUse            Reason = "in-use"
	ReasonTooSoon          Reason = "too-soon"
	ReasonConflict         Reason = "conflict"
	ReasonSpent            Reason = "spent"
	ReasonExpired          Reason = "expired"
	ReasonRevoked          Reason = "revoked"
	ReasonRotated          Reason = "rotated"
	ReasonOverLimit        Reason = "over-limit"
	ReasonDeleted          Reason = "deleted"
	ReasonUnavailable      Reason = "unavailable"
)

// Problem is an error in the form of RFC 9457. Match it with [errors.As], or use [ReasonOf].
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail names the cause and the fix, for people. It writes a field of the request in
	// backticks, alone or with a value: `ttl`, `format: raw`.
	Detail string `json:"detail"`
	// RequestID finds the request in the service's log.
	RequestID string `json:"requestId,omitempty"`
}

// Error returns the detail. For a fault of the service it adds the request's ID.
func (p *Problem) Error() string {
	if p.Status >= 500 && p.RequestID != "" {
		return fmt.Sprintf("%s (status %d, request %s)", p.Detail, p.Status, p.RequestID)
	}
	return p.Detail
}

// Reason returns the problem's reason. It is empty if the answer was not Kindling's own, but came
// from a gateway, a proxy or the bucket.
func (p *Problem) Reason() Reason {
	reason, ours := strings.CutPrefix(p.Type, ProblemPrefix)
	if !ours {
		return ""
	}
	return Reason(reason)
}

// ReasonOf returns the reason of the problem that err is or wraps, and "" for any other error and for nil.
func ReasonOf(err error) Reason {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.Reason()
	}
	return ""
}
