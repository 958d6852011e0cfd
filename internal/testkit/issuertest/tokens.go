package issuertest

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"maps"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Lifetime is how long a token lasts.
const Lifetime = 5 * time.Minute

// STSClaims is the claim under which STS puts its own.
const STSClaims = "https://sts.amazonaws.com/"

// Claims is a token's payload. A test may change it before it is signed.
type Claims map[string]any

// With returns a copy with one claim set, or without it if the value is nil.
func (c Claims) With(name string, value any) Claims {
	changed := maps.Clone(c)
	changed[name] = value
	if value == nil {
		delete(changed, name)
	}
	return changed
}

// OIDC returns the claims that every token has, and the given ones.
func (i *Issuer) OIDC(audience string, more Claims) Claims {
	now := i.now()
	claims := Claims{
		"iss": i.URL,
		"aud": audience,
		"iat": now.Unix(),
		"exp": now.Add(Lifetime).Unix(),
		"jti": rand.Text(),
	}
	maps.Copy(claims, more)
	return claims
}

// AWS returns what sts:GetWebIdentityToken says of an EC2 instance's role. Without an instance ID it is what
// STS says of any other session of the role.
func (i *Issuer) AWS(audience, roleARN, instanceID string) Claims {
	account := strings.Split(roleARN, ":")[4]
	session := Claims{
		"aws_account":   account,
		"org_id":        "o-example123",
		"principal_id":  roleARN,
		"source_region": "us-east-1",
	}
	if instanceID != "" {
		session["ec2_source_instance_arn"] = "arn:aws:ec2:us-east-1:" + account + ":instance/" + instanceID
		session["ec2_role_delivery"] = "2.0"
	}
	return i.OIDC(audience, Claims{"sub": roleARN, STSClaims: session})
}

// GCP returns what Compute Engine's metadata server says with format=full. Without an instance ID it is what
// Google says without that, or to anyone else who can act as the project's service account.
func (i *Issuer) GCP(audience, project, instanceID string) Claims {
	claims := i.OIDC(audience, Claims{
		"sub":            "100000000000000000001",
		"azp":            "100000000000000000001",
		"email":          "node@" + project + ".iam.gserviceaccount.com",
		"email_verified": true,
	})
	if instanceID != "" {
		claims["google"] = Claims{"compute_engine": Claims{
			"instance_id":    instanceID,
			"instance_name":  "node-" + instanceID,
			"project_id":     project,
			"project_number": 123456789012,
			"zone":           "us-central1-a",
		}}
	}
	return claims
}

// Sign makes a token with the issuer's newest key.
func (i *Issuer) Sign(claims Claims) string {
	return SignWith(i.SigningKey(), claims)
}

// SignWith makes a token with any key, under that key's ID and algorithm.
func SignWith(key jose.JSONWebKey, claims Claims) string {
	signingKey := jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}
	signer := must(jose.NewSigner(signingKey, new(jose.SignerOptions).WithType("JWT")))
	signed := must(signer.Sign(must(json.Marshal(claims))))
	return must(signed.CompactSerialize())
}

// SignWithNone makes a token whose algorithm is none, which a verifier must refuse.
func (i *Issuer) SignWithNone(claims Claims) string {
	header := must(json.Marshal(Claims{"alg": "none", "kid": i.SigningKey().KeyID}))
	encode := base64.RawURLEncoding.EncodeToString
	return encode(header) + "." + encode(must(json.Marshal(claims))) + "."
}

// SignWithPublicKey makes a token whose HMAC is keyed with the issuer's public key, which a verifier must refuse.
func (i *Issuer) SignWithPublicKey(claims Claims) string {
	key := i.SigningKey()
	der := must(x509.MarshalPKIXPublicKey(key.Public().Key))
	secret := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	return SignWith(jose.JSONWebKey{Key: secret, KeyID: key.KeyID, Algorithm: string(jose.HS256)}, claims)
}
