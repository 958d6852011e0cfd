package identity_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"kindling/internal/identity"
	"kindling/internal/refusal"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/tpmtest"
	"kindling/internal/token"
)

func tpmRule(tpms ...*tpmtest.TPM) identity.Rule {
	rule := identity.Rule{Kind: identity.TPM}
	for _, tpm := range tpms {
		rule.EKHashes = append(rule.EKHashes, tpm.EKHash)
	}
	return rule
}

func (r *rig) challenge(rule identity.Rule, tpm *tpmtest.TPM) (identity.Challenge, error) {
	return r.verifier.Challenge(rule, binding, ringKey, tpm.EndorsementKey, tpm.ObjectName)
}

func (r *rig) tpmProof(rule identity.Rule, tpm *tpmtest.TPM) string {
	r.t.Helper()
	challenge := Must(r.challenge(rule, tpm))(r.t)
	return challenge.ProofPrefix + Must(tpm.Activate(challenge.Credential))(r.t)
}

func TestAListedTPMProvesItself(t *testing.T) {
	r, tpm := newRig(t), tpmtest.New(t)
	rule := tpmRule(tpm)
	first := Must(r.verifier.Challenge(rule, binding, ringKey, nil, nil))(t)
	if first.Kind != identity.TPM || first.Credential != nil || first.ProofPrefix != "" {
		t.Errorf("without an endorsement key, the challenge is %+v", first)
	}
	proof := r.tpmProof(rule, tpm)
	r.verifier = identity.NewVerifier(r.now) // the check-in may reach another server
	equal(t, r.admits(rule, proof), "tpm:"+tpm.EKHash)

	tpm.EndorsementKey = tpm.EndorsementKey[2:] // a TPMT_PUBLIC
	equal(t, r.admits(rule, r.tpmProof(rule, tpm)), "tpm:"+tpm.EKHash)
}

func TestOnlyTheListedTPMCanReadTheAnswer(t *testing.T) {
	r, listed, other := newRig(t), tpmtest.New(t), tpmtest.New(t)
	challenge := Must(r.challenge(tpmRule(listed), listed))(t)
	answer := Must(listed.Activate(challenge.Credential))(t)
	equal(t, len(answer), 32)
	if bytes.Contains(challenge.Credential, []byte(answer)) || strings.Contains(challenge.ProofPrefix, answer) {
		t.Error("the challenge shows its answer")
	}
	other.ObjectName = listed.ObjectName
	if _, err := other.Activate(challenge.Credential); err == nil {
		t.Error("another TPM opened the credential")
	}
}

func TestAnUnlistedEndorsementKeyIsRefused(t *testing.T) {
	r, listed, other := newRig(t), tpmtest.New(t), tpmtest.New(t)
	Contains(t, rejected(t, Err(r.challenge(tpmRule(listed), other)), "endorsement-key").Detail, other.EKHash)

	// The trust is narrowed between the challenge and the check-in.
	proof := r.tpmProof(tpmRule(listed, other), other)
	r.refuses(tpmRule(listed), proof, "endorsement-key", other.EKHash)
}

func TestAnOldChallengeIsRefused(t *testing.T) {
	r, tpm := newRig(t), tpmtest.New(t)
	proof := r.tpmProof(tpmRule(tpm), tpm)
	r.advance(-31 * time.Second)
	r.refusesAsStale(tpmRule(tpm), proof, "challenge")
	r.advance(time.Second)
	r.admits(tpmRule(tpm), proof)
	r.advance(30*time.Second + 5*time.Minute)
	r.admits(tpmRule(tpm), proof)
	r.advance(time.Second)
	r.refusesAsStale(tpmRule(tpm), proof, "challenge")
}

func TestAReplayedTPMProofIsRefused(t *testing.T) {
	r, tpm := newRig(t), tpmtest.New(t)
	rule := tpmRule(tpm)
	proof := r.tpmProof(rule, tpm)
	for _, other := range otherBindings {
		rejected(t, Err(r.verifier.Verify(t.Context(), rule, other, ringKey, proof)), "challenge")
	}
	rejected(t, Err(r.verifier.Verify(t.Context(), rule, binding, token.Key{Secret: "other"}, proof)), "challenge")
}

func TestAChangedTPMProofIsRefused(t *testing.T) {
	r, tpm, other := newRig(t), tpmtest.New(t), tpmtest.New(t)
	rule := tpmRule(tpm, other)
	proof, madeAt := r.tpmProof(rule, tpm), r.now().Unix()
	for _, changed := range []string{
		strings.Replace(proof, tpm.EKHash, other.EKHash, 1),
		strings.Replace(proof, fmt.Sprint(madeAt), fmt.Sprint(madeAt+1), 1),
		proof[:len(proof)-1],
		proof[:len(proof)-32],
	} {
		r.refuses(rule, changed, "challenge")
	}
	r.refuses(rule, r.newToken(), "proof")
	r.refuses(r.oidcRule(), proof, "proof")
}

func TestAChallengeNeedsAReadableKeyAndName(t *testing.T) {
	r, tpm := newRig(t), tpmtest.New(t)
	key, name := tpm.EndorsementKey, tpm.ObjectName
	for _, bad := range []struct {
		key, name []byte
		field     string
	}{
		{nil, name, "`endorsementKey`"},
		{key[:100], name, "`endorsementKey`"},
		{make([]byte, 2000), name, "`endorsementKey`"},
		{rsaSigningKey(t, 1024), name, "`endorsementKey`"},
		{key, nil, "`objectName`"},
		{key, name[:33], "`objectName`"},
		{key, append([]byte{0, 4}, name[2:]...), "`objectName`"},
	} {
		_, err := r.verifier.Challenge(tpmRule(tpm), binding, ringKey, bad.key, bad.name)
		equal(t, refusal.ReasonOf(err), refusal.InvalidRequest)
		Contains(t, fmt.Sprint(err), bad.field)
	}
}

func FuzzEndorsementKey(f *testing.F) {
	tpm := tpmtest.New(f)
	f.Add(tpm.EndorsementKey)
	f.Add(rsaSigningKey(f, 2048))
	verifier := identity.NewVerifier(time.Now)
	f.Fuzz(func(t *testing.T, key []byte) {
		challenge, err := verifier.Challenge(tpmRule(tpm), binding, ringKey, key, tpm.ObjectName)
		if err == nil {
			Must(tpm.Activate(challenge.Credential))(t)
		} else if refusal.ReasonOf(err) != refusal.InvalidRequest {
			rejected(t, err, "endorsement-key")
		}
	})
}
