package identity

import (
	"encoding/json"
	"slices"

	"kindling/internal/refusal"
)

// maxStoredRule bounds a rule as JSON, and leaves room to spare in a DynamoDB item of 400 KB.
const maxStoredRule = 280 << 10

// Kind says how an instance proves who it is.
type Kind string

// The kinds of trust.
const (
	AWS  Kind = "aws"
	GCP  Kind = "gcp"
	OIDC Kind = "oidc"
	TPM  Kind = "tpm"
)

// Rule says which instances a trust admits. It is stored as JSON. api.TrustRule explains the fields.
type Rule struct {
	Kind          Kind                `json:"kind"`
	Issuer        string              `json:"issuer,omitempty"`
	JWKS          string              `json:"jwks,omitempty"`
	Roles         []string            `json:"roles,omitempty"`
	Projects      []string            `json:"projects,omitempty"`
	Claims        map[string][]string `json:"claims,omitempty"`
	InstanceClaim string              `json:"instanceClaim,omitempty"`
	TokenCommand  string              `json:"tokenCommand,omitempty"`
	EKHashes      []string            `json:"ekHashes,omitempty"`
}

// method is what differs between the kinds of trust.
type method interface {
	// fields names the fields of a rule that the kind uses.
	fields() []string
	// normalize checks those fields and fills their defaults.
	normalize(Rule) (Rule, error)
}

// methodOf returns nil for a kind that this release does not know.
func methodOf(kind Kind) method {
	switch kind {
	case AWS:
		return awsToken{}
	case GCP:
		return gcpToken{}
	case OIDC:
		return oidcToken{}
	case TPM:
		return tpmCredential{}
	default:
		return nil
	}
}

// Normalize checks an operator's rule and returns the form to store: with its defaults filled, and with
// its lists sorted and free of repeats. It refuses a rule that would admit an issuer's every customer.
func (r Rule) Normalize() (Rule, error) {
	kind := methodOf(r.Kind)
	if kind == nil {
		return Rule{}, invalid("`kind` must be aws, gcp, oidc or tpm")
	}
	for _, field := range r.givenFields() {
		if !slices.Contains(kind.fields(), field) {
			return Rule{}, invalid("`kind: %s` does not use `%s`: leave it out", r.Kind, field)
		}
	}
	normal, err := kind.normalize(r)
	if err != nil {
		return Rule{}, err
	}
	stored, _ := json.Marshal(normal) // strings always encode
	if len(stored) > maxStoredRule {
		return Rule{}, invalid("the trust takes %d bytes as JSON, and at most %d can be stored: "+
			"shorten `jwks` or `claims`",
			len(stored), maxStoredRule)
	}
	return normal, nil
}

// NamesInstancesAs reports whether an instance has the same ID under both rules, and so the same latch.
func (r Rule) NamesInstancesAs(other Rule) bool {
	if r.Kind != other.Kind {
		return false
	}
	return r.Kind != OIDC || (r.Issuer == other.Issuer && r.InstanceClaim == other.InstanceClaim)
}

func (r Rule) givenFields() []string {
	var given []string
	add := func(field string, length int) {
		if length > 0 {
			given = append(given, field)
		}
	}
	add("issuer", len(r.Issuer))
	add("jwks", len(r.JWKS))
	add("roles", len(r.Roles))
	add("projects", len(r.Projects))
	add("claims", len(r.Claims))
	add("instanceClaim", len(r.InstanceClaim))
	add("tokenCommand", len(r.TokenCommand))
	add("ekHashes", len(r.EKHashes))
	return given
}

// sortedSet returns a sorted copy without repeats.
func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func invalid(format string, args ...any) error {
	return refusal.New(refusal.InvalidRequest, format, args...)
}
