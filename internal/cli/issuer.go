package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"kindling/api"
	"kindling/internal/bootclient"
)

const (
	// throwawayIssuerURL is never called, because its key is pinned. No name under .invalid resolves.
	throwawayIssuerURL = "https://kindling.invalid"
	throwawayKeyID     = "throwaway"
	// throwawayTokenLifetime is longer than any demo or any run of the doctor.
	throwawayTokenLifetime = 5 * time.Minute
)

// throwawayIssuer stands in for a cloud, for the demo and the doctor: it signs identity tokens for one
// instance. Its private key never leaves this process, so a trust in it is of no use to anyone else.
type throwawayIssuer struct {
	instance string
	key      *ecdsa.PrivateKey
}

func newThrowawayIssuer(instance string) (*throwawayIssuer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &throwawayIssuer{instance: instance, key: key}, err
}

// trustRequest admits the issuer's one instance, and pins its public key.
func (i *throwawayIssuer) trustRequest() api.SetTrustRequest {
	public := jose.JSONWebKey{Key: i.key.Public(), KeyID: throwawayKeyID, Algorithm: string(jose.ES256), Use: "sig"}
	jwks, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{public}}) // A P-256 key always encodes.
	return api.SetTrustRequest{TrustRule: api.TrustRule{
		Kind:          api.TrustOIDC,
		Issuer:        throwawayIssuerURL,
		JWKS:          string(jwks),
		Claims:        map[string][]string{"sub": {i.instance}},
		InstanceClaim: "sub",
		TokenCommand:  "false", // No agent runs, so no command does.
	}}
}

// prover answers each challenge with a token that was issued at the given time. That time should be the
// service's, so that this computer's clock does not matter.
func (i *throwawayIssuer) prover(issuedAt time.Time) bootclient.Prover {
	return func(challenge api.Challenge) (string, error) {
		key := jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: i.key, KeyID: throwawayKeyID}}
		signer, err := jose.NewSigner(key, nil)
		if err != nil {
			return "", err
		}
		return jwt.Signed(signer).Claims(jwt.Claims{
			Issuer:   throwawayIssuerURL,
			Subject:  i.instance,
			Audience: jwt.Audience{challenge.Audience},
			IssuedAt: jwt.NewNumericDate(issuedAt),
			Expiry:   jwt.NewNumericDate(issuedAt.Add(throwawayTokenLifetime)),
		}).Serialize()
	}
}
