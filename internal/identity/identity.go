// Package identity decides which instance a check-in comes from.
//
// The check-in secret shows only that the caller has read the bundle, which any reader of the user
// data could do. A Proof shows more: that the caller is one particular instance. The service then
// latches that instance, so that it can check in as one machine only.
//
// Each kind of proof is a file of this package, with a type that implements Proof and a case in
// Required. There is one kind today, in awsrole.go.
package identity

import "kindling/internal/token"

// Evidence is what a check-in brings to prove its instance.
type Evidence struct {
	// SignedBy is the ARN whose signature API Gateway has verified. It is empty if there was none.
	SignedBy string
}

// Proof is a way in which an instance can show who it is.
type Proof interface {
	// Instance returns the ID of the instance that the evidence proves, or "" if it proves none.
	Instance(Evidence) string
}

// Required returns the proof that a verified check-in secret asks for. The secret names it, and not
// only the record, because the latch is taken before the record is read (rule 8).
func Required(secret token.Claims) Proof {
	switch {
	case secret.Role != "":
		return awsRole{key: secret.Role}
	default:
		return noProof{}
	}
}

// noProof is for a machine that requires none. It names no instance, so nothing is latched.
type noProof struct{}

func (noProof) Instance(Evidence) string { return "" }
