package identity_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kindling/internal/identity"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
	"kindling/internal/token"
)

const (
	nodeRole    = "arn:aws:iam::123456789012:role/pools/node"
	ec2Instance = "i-0123456789abcdef0"
	project     = "my-project"
	gceInstance = "9876543210987654321"
)

var (
	binding  = identity.Binding{Endpoint: "https://boot.example.com", MachineID: "machine-1", KeyHash: "hash-1"}
	audience = binding.Audience()
	ringKey  = token.Key{ID: "000000000001", Secret: "the ring's key"}

	// otherBindings each differ from binding in one part.
	otherBindings = []identity.Binding{
		{Endpoint: "https://other.example.com", MachineID: binding.MachineID, KeyHash: binding.KeyHash},
		{Endpoint: binding.Endpoint, MachineID: "machine-2", KeyHash: binding.KeyHash},
		{Endpoint: binding.Endpoint, MachineID: binding.MachineID, KeyHash: "hash-2"},
		{Endpoint: binding.Endpoint, MachineID: "machine-1h", KeyHash: "ash-1"},
	}
)

// rig is a verifier and an issuer on one clock, which only the test moves.
type rig struct {
	t        *testing.T
	elapsed  atomic.Int64
	verifier *identity.Verifier
	issuer   *issuertest.Issuer
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	r.verifier = identity.NewVerifier(r.now)
	r.issuer = issuertest.New(t, r.now)
	return r
}

func (r *rig) now() time.Time { return time.Unix(1_800_000_000, r.elapsed.Load()) }

func (r *rig) advance(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *rig) awsRule() identity.Rule {
	return identity.Rule{Kind: identity.AWS, Issuer: r.issuer.URL, Roles: []string{nodeRole}}
}

func (r *rig) gcpRule() identity.Rule {
	return identity.Rule{Kind: identity.GCP, Issuer: r.issuer.URL, Projects: []string{project}}
}

func (r *rig) oidcRule() identity.Rule { return oidcRule(r.issuer.URL) }

func oidcRule(issuer string) identity.Rule {
	return identity.Rule{
		Kind: identity.OIDC, Issuer: issuer, Claims: map[string][]string{"tenant": {"ours"}},
		InstanceClaim: "sub", TokenCommand: `get-token "$KINDLING_AUDIENCE"`,
	}
}

// oidcClaims are those that oidcRule admits.
func (r *rig) oidcClaims() issuertest.Claims {
	return r.issuer.OIDC(audience, issuertest.Claims{"tenant": "ours", "sub": "node-1"})
}

// forEachPreset runs a test with each kind of token: its rule, and claims that the rule admits.
func forEachPreset(t *testing.T, test func(r *rig, rule identity.Rule, good issuertest.Claims)) {
	t.Run("aws", func(t *testing.T) {
		r := newRig(t)
		test(r, r.awsRule(), r.issuer.AWS(audience, nodeRole, ec2Instance))
	})
	t.Run("gcp", func(t *testing.T) {
		r := newRig(t)
		test(r, r.gcpRule(), r.issuer.GCP(audience, project, gceInstance))
	})
	t.Run("oidc", func(t *testing.T) {
		r := newRig(t)
		test(r, r.oidcRule(), r.oidcClaims())
	})
}

func (r *rig) verify(rule identity.Rule, proof string) (string, error) {
	r.t.Helper()
	return r.verifier.Verify(r.t.Context(), Must(rule.Normalize())(r.t), binding, ringKey, proof)
}

func (r *rig) admits(rule identity.Rule, proof string) (instance string) {
	r.t.Helper()
	return Must(r.verify(rule, proof))(r.t)
}

// refuses expects a final refusal by the check, whose detail has the words. It returns the detail.
func (r *rig) refuses(rule identity.Rule, proof, check string, words ...string) string {
	r.t.Helper()
	rejection := r.rejection(rule, proof, check)
	if rejection.Stale {
		r.t.Errorf("the refusal is not final: %v", rejection)
	}
	Contains(r.t, rejection.Detail, words...)
	return rejection.Detail
}

func (r *rig) refusesAsStale(rule identity.Rule, proof, check string) {
	r.t.Helper()
	if rejection := r.rejection(rule, proof, check); !rejection.Stale {
		r.t.Errorf("the refusal is final: %v", rejection)
	}
}

func (r *rig) rejection(rule identity.Rule, proof, check string) identity.Rejection {
	r.t.Helper()
	instance, err := r.verify(rule, proof)
	rejection := rejected(r.t, err, check)
	if instance != "" {
		r.t.Errorf("a refused proof names the instance %q", instance)
	}
	if last := proof[strings.LastIndexByte(proof, '.')+1:]; len(last) > 20 && strings.Contains(rejection.Detail, last) {
		r.t.Errorf("the refusal holds the proof: %s", rejection.Detail)
	}
	return rejection
}

// cannotJudge expects a passing error that has the words.
func (r *rig) cannotJudge(rule identity.Rule, proof string, words ...string) {
	r.t.Helper()
	instance, err := r.verify(rule, proof)
	if _, isRejection := errors.AsType[*identity.Rejection](err); err == nil || isRejection || instance != "" {
		r.t.Fatalf("got %q and %#v, want a passing error", instance, err)
	}
	Contains(r.t, err.Error(), words...)
}

func (r *rig) wantRequests(want int) {
	r.t.Helper()
	if got := r.issuer.Requests(); got != want {
		r.t.Fatalf("the issuer got %d requests, want %d", got, want)
	}
}

func rejected(t *testing.T, err error, check string) identity.Rejection {
	t.Helper()
	rejection, ok := errors.AsType[*identity.Rejection](err)
	if !ok || rejection.Check != check {
		t.Fatalf("got %#v, want a rejection by the check %q", err, check)
	}
	return *rejection
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
