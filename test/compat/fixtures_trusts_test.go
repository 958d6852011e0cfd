package compat

import (
	"crypto/ed25519"
	"iter"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"kindling/api"
	"kindling/internal/service"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

// The recordings and the golden files hold these values, so they cannot change. No issuer here is ever called.
const (
	stsIssuer = "https://example.tokens.sts.global.api.aws"
	project   = "my-project"

	// These follow the marker in a sealed fleet's revisions.
	firstRevision  = "-first-"
	secondRevision = "-second-"
)

// labIssuer has the same key in every run, so it can sign new tokens for a recorded trust.
func labIssuer(w *World) *issuertest.Issuer {
	issuer := issuertest.Offline("https://id.example.com", w.Now)
	issuer.RotateTo(jose.EdDSA, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	issuer.DropOldKeys()
	return issuer
}

func labTrust(issuer *issuertest.Issuer) api.TrustRule {
	return api.TrustRule{
		Kind: api.TrustOIDC, Issuer: issuer.URL, JWKS: issuer.JWKS(), Claims: map[string][]string{"tenant": {"lab"}},
		InstanceClaim: "sub", TokenCommand: `get-token "$KINDLING_AUDIENCE"`,
	}
}

// fetchSealed takes a new machine as far as its bundle.
func fetchSealed(w *World, pointer, subject string) SealedMachine {
	m := Machine(w, pointer)
	Check(w.T, m.Fetch(w.T.Context()))
	return SealedMachine{Secret: m.Secret(), Key: m.Key, Subject: subject}
}

// checkInSealed asks for the sealed config with a new proof for labTrust.
func checkInSealed(w *World, m SealedMachine) (api.CheckinResponse, error) {
	ctx, node := w.T.Context(), w.ClientAs(service.Caller{Endpoint: "http://" + Address})
	challenge := Must(node.Challenge(ctx, api.ChallengeRequest{Secret: m.Secret, Key: m.Key}))(w.T)
	issuer := labIssuer(w)
	proof := issuer.Sign(issuer.OIDC(challenge.Audience, issuertest.Claims{"tenant": "lab", "sub": m.Subject}))
	return node.CheckIn(ctx, api.CheckinRequest{Secret: m.Secret, Key: m.Key, Proof: proof, SealedFrom: new(0)})
}

func collect[T any](t *testing.T, listing iter.Seq2[T, error]) (all []T) {
	for value, err := range listing {
		Check(t, err)
		all = append(all, value)
	}
	return all
}
