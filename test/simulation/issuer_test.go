package simulation

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"

	"kindling/internal/identity"
)

// Each instance has one of these roles. A trust admits one or both of the first two, and --require-role the first.
const (
	nodeRole  = "arn:aws:iam::123456789012:role/node"
	spareRole = "arn:aws:iam::123456789012:role/spare"
	guestRole = "arn:aws:iam::123456789012:role/guest"
)

const (
	issuerURL = "https://issuer.example.com" // nothing calls it, since the trusts pin its keys
	tokenLife = 5 * time.Minute
	// allowedSkew is how long after its expiry a token may still pass.
	allowedSkew = 30 * time.Second
	// tokenStart is how the claims of every token begin, in base64.
	tokenStart = "eyJhdWQiOiJo"
)

// issuer signs real tokens. No schedule depends on its key or on a signature's bytes, so all share it.
type issuer struct {
	kind   identity.Kind
	signer jose.Signer
	jwks   string
}

var (
	oidcIssuer = newOIDCIssuer()
	stsIssuer  = newSTSIssuer() // its tokens cost ten times as much, so fewer schedules have it
)

func newOIDCIssuer() *issuer {
	_, key, _ := ed25519.GenerateKey(rand.Reader) // rand.Reader cannot fail
	return newIssuer(identity.OIDC, jose.EdDSA, key)
}

func newSTSIssuer() *issuer {
	key, _ := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	return newIssuer(identity.AWS, jose.ES384, key)
}

func newIssuer(kind identity.Kind, algorithm jose.SignatureAlgorithm, private any) *issuer {
	key := jose.JSONWebKey{Key: private, KeyID: "1"}
	signer := orPanic(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	jwks := orPanic(json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}}))
	return &issuer{kind: kind, signer: signer, jwks: string(jwks)}
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rule admits the issuer's instances that have one of the roles.
func (i *issuer) rule(roles ...string) identity.Rule {
	rule := identity.Rule{Kind: i.kind, Issuer: issuerURL, JWKS: i.jwks}
	if i.kind == identity.AWS {
		rule.Roles = roles
		return rule
	}
	rule.Claims = map[string][]string{"sub": roles}
	rule.InstanceClaim = "instance"
	rule.TokenCommand = "print-token"
	return rule
}

// sign returns a token that names the instance as both kinds of trust expect it.
func (i *issuer) sign(instance, role, audience string, expiry time.Time) string {
	claims := orPanic(json.Marshal(map[string]any{
		"aud": audience, "iss": issuerURL, "exp": expiry.Unix(), "sub": role, "instance": instance,
		"https://sts.amazonaws.com/": map[string]string{
			"ec2_source_instance_arn": "arn:aws:ec2:us-east-1:123456789012:instance/" + instance,
		},
	}))
	signed := orPanic(i.signer.Sign(claims))
	return orPanic(signed.CompactSerialize())
}

// latchName returns the ID by which the service knows the instance.
func (w *world) latchName(instance string) string {
	if w.issuer != oidcIssuer {
		return instance
	}
	sum := sha256.Sum256([]byte(issuerURL))
	return fmt.Sprintf("oidc:%x:%s", sum[:6], instance)
}
