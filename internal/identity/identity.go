// Package identity decides which instance a check-in comes from.
//
// The check-in secret shows only that the caller has read the bundle, which any reader of the user
// data could do. A Proof shows more: that the caller is one particular instance. The service then
// latches that instance, so that it can check in as one machine only.
//
// Each kind of proof is a file of this package, with a type that implements Proof and a case in
// Required. There is one kind today, in awsrole.go. docs/contributing.md has the other steps.
package identity

import (
	"context"

	"kindling/internal/token"
)

// Evidence is what a check-in brings to prove its instance.
type Evidence struct {
	// SignedBy is the ARN whose signature API Gateway has verified. It is empty if there was none.
	SignedBy string
}

// Proof is a way in which an instance can show who it is.
type Proof interface {
	// Verify returns the ID of the instance that the evidence proves. All kinds of proof share one set of
	// latches, so an ID must not be one that another kind could give to another instance.
	//
	// If the evidence proves none, the ID is "" and the check-in is refused for good. An error means that
	// the evidence could not be judged now, and the machine will try again.
	Verify(context.Context, Evidence) (instance string, err error)
}

// Required returns the proof that a verified check-in secret asks for. The secret names it, and not
// only the record, because the latch is taken before the record is read (rule 8).
func Required(secret token.Claims) Proof {
	switch {
	case secret.Role != "":
		return awsRole{required: secret.Role}
	default:
		return noProof{}
	}
}

// noProof is for a machine that requires none. It names no instance, so nothing is latched.
type noProof struct{}

func (noProof) Verify(context.Context, Evidence) (string, error) { return "", nil }
