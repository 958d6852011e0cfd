// Package refusal is the errors with which Kindling refuses a request on purpose. Any other error
// is a passing fault, which the caller should retry.
//
// A refusal's detail names the cause and the fix. It writes a field of the request in backticks,
// alone or with a value, as in `ttl` or `format: raw`. The CLI shows those as its own flags.
package refusal

import (
	"errors"
	"fmt"
)

// Reason says why a request was refused. It labels the refusal metric and the fleets' stored
// counters, and package server gives each a status and a problem type.
type Reason string

// The reasons. docs/api.md explains each.
const (
	InvalidRequest   Reason = "invalid-request"
	InvalidConfig    Reason = "invalid-config"
	TooLarge         Reason = "too-large"
	Unauthorized     Reason = "unauthorized"
	Forbidden        Reason = "forbidden"
	StaleProof       Reason = "stale-proof"
	NotFound         Reason = "not-found"
	MethodNotAllowed Reason = "method-not-allowed"
	Exists           Reason = "exists"
	WrongState       Reason = "wrong-state"
	InUse            Reason = "in-use"
	TooSoon          Reason = "too-soon"
	Conflict         Reason = "conflict"
	Spent            Reason = "spent"
	Expired          Reason = "expired"
	Revoked          Reason = "revoked"
	Rotated          Reason = "rotated"
	OverLimit        Reason = "over-limit"
	Deleted          Reason = "deleted"
	Unavailable      Reason = "unavailable"
)

// Error is a refusal. Its detail goes to the caller and the log, so it quotes no config and
// no credential.
type Error struct {
	Reason Reason
	Detail string
}

func (e *Error) Error() string { return e.Detail }

// New makes a refusal whose detail names the cause and, where there is one, the fix.
func New(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// ReasonOf returns the reason of a refusal, and "" for nil and for any other error.
func ReasonOf(err error) Reason {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Reason
	}
	return ""
}

// Is reports whether err is a refusal, as opposed to nil or a passing fault.
func Is(err error) bool { return ReasonOf(err) != "" }
