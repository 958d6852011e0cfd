package api

import "time"

// TrustKind says how an instance proves who it is.
type TrustKind string

// The kinds of trust.
const (
	TrustAWS  TrustKind = "aws"  // a token that STS signs for an EC2 instance's role, in any account
	TrustGCP  TrustKind = "gcp"  // a Compute Engine instance's identity token
	TrustOIDC TrustKind = "oidc" // a token of any OpenID Connect issuer, which a command prints
	TrustTPM  TrustKind = "tpm"  // a credential that only a listed TPM can open
)

// TrustRule says which instances may check in. A field that its kind does not use must be left out.
type TrustRule struct {
	Kind TrustKind `json:"kind"`

	// Issuer is the URL that a token's iss must equal. TrustGCP has Google's by default.
	Issuer string `json:"issuer,omitempty" blank:"refused"`
	// JWKS is a JSON Web Key Set of public keys. If it is given, the issuer is never called.
	JWKS string `json:"jwks,omitempty" blank:"refused"`

	// Roles are the ARNs of the IAM roles that TrustAWS admits.
	Roles []string `json:"roles,omitempty"`
	// Projects are the IDs of the projects that TrustGCP admits.
	Projects []string `json:"projects,omitempty"`
	// Claims maps each claim that a token must have to the values of which it must have one. A dot in a
	// name leads into an object. TrustOIDC needs at least one claim, and the other tokens may have some.
	Claims map[string][]string `json:"claims,omitempty"`
	// InstanceClaim names the claim that tells one instance from another, for TrustOIDC.
	InstanceClaim string `json:"instanceClaim,omitempty" blank:"refused"`
	// TokenCommand is the shell command that prints a token for $KINDLING_AUDIENCE, for TrustOIDC. Whoever
	// has a pointer can read it.
	TokenCommand string `json:"tokenCommand,omitempty" blank:"refused"`

	// EKHashes are the endorsement keys that TrustTPM admits: the SHA-256, in hex, of each public key in DER.
	EKHashes []string `json:"ekHashes,omitempty"`
}

// Trust is a rule under its name.
type Trust struct {
	Name string `json:"name"`
	TrustRule
	UpdatedBy string    `json:"updatedBy"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// SetTrustRequest is the body of PUT /v1/admin/trusts/{name}. It describes the whole trust.
type SetTrustRequest struct {
	TrustRule
}

// SetTrustResponse is the answer to a SetTrustRequest.
type SetTrustResponse struct {
	Trust    Trust    `json:"trust"`
	Warnings []string `json:"warnings,omitempty"`
}

// TrustPage is one page of a listing. It may be empty and still have a next one.
type TrustPage struct {
	Trusts  []Trust  `json:"trusts"`
	Next    string   `json:"next,omitempty"`
	Damaged []string `json:"damaged,omitempty"` // the names of the records that cannot be read
}

// ChallengeRequest is the body of POST /v1/challenge, with which a machine asks what it has to prove.
type ChallengeRequest struct {
	Secret string `json:"secret,omitempty"` // the check-in secret
	// Machine is the machine's name. It takes the place of Secret in a challenge for a RefreshRequest.
	Machine string `json:"machine,omitempty"`
	Key     string `json:"key"` // the machine key that it is going to check in with, or has checked in with

	// A machine that has been told TrustTPM asks again, with these two.
	EndorsementKey []byte `json:"endorsementKey,omitempty"` // a TPM2B_PUBLIC or a TPMT_PUBLIC
	ObjectName     []byte `json:"objectName,omitempty"`     // the TPM's name for a key that it has loaded
}

// Challenge says what to send as CheckinRequest.Proof.
type Challenge struct {
	Kind TrustKind `json:"kind"`
	// Audience is what a token must be made for. The token is then the proof.
	Audience     string `json:"audience,omitempty"`
	TokenCommand string `json:"tokenCommand,omitempty"`
	// Credential is a file for tpm2_activatecredential. The proof is ProofPrefix followed by the text in it.
	Credential  []byte `json:"credential,omitempty"`
	ProofPrefix string `json:"proofPrefix,omitempty"`
	// Futile, if it is set, says why a check-in would get the machine nothing. A machine that cannot make its
	// proof should then stop trying. One that can should still check in, which latches its instance.
	Futile string `json:"futile,omitempty"`
}
