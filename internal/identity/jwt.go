package identity

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// tokenPreset is a kind of trust whose proof is a JWT.
type tokenPreset interface {
	method
	// algorithms lists what the kind's issuers sign with. None is symmetric.
	algorithms() []jose.SignatureAlgorithm
	// instance makes the kind's own checks of a signed token, and returns the instance's ID.
	instance(Rule, claims) (string, error)
}

// normalizeTokenRule checks the fields that all presets share.
func normalizeTokenRule(r Rule) (Rule, error) {
	if err := checkIssuer(r.Issuer); err != nil {
		return Rule{}, err
	}
	if r.JWKS != "" {
		if err := checkPinnedKeys(r.JWKS); err != nil {
			return Rule{}, err
		}
	}
	var err error
	r.Claims, err = normalizeClaims(r.Claims)
	return r, err
}

func (v *Verifier) verifyToken(ctx context.Context, p tokenPreset, r Rule, b Binding, proof string) (string, error) {
	signed, err := v.signedClaims(ctx, p, r, proof)
	if err != nil {
		return "", err
	}
	if !slices.Equal(texts(signed["aud"]), []string{b.Audience()}) {
		return "", reject(CheckAudience, "the token's audience (aud) is %s, so it was not made for this service, "+
			"machine and key alone: ask the issuer for a token with just the challenge's audience",
			describe(signed["aud"]))
	}
	instance, err := p.instance(r, signed)
	if err != nil {
		return "", err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Claims)) {
		value := signed.find(name)
		isListed := func(text string) bool { return slices.Contains(r.Claims[name], text) }
		if !slices.ContainsFunc(texts(value), isListed) {
			return "", reject(name, "the token's claim %s is %s, which the trust does not admit: "+
				"if the instance is yours, add its value to the trust's claims", name, describe(value))
		}
	}
	// The time comes last, so that a machine is told to try again only if a new token can pass.
	if err := checkLifetime(signed, v.now()); err != nil {
		return "", err
	}
	return instance, nil
}

// signedClaims returns the claims of a token that the rule's issuer has signed. Of the token's header it uses
// only alg and kid, and those only to choose among the rule's algorithms and keys.
func (v *Verifier) signedClaims(ctx context.Context, p tokenPreset, r Rule, proof string) (claims, error) {
	parsed, err := jose.ParseSignedCompact(proof, p.algorithms())
	if _, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, reject(CheckAlgorithm, "the token's algorithm (alg) is not one that a trust of kind %s accepts: "+
			"have it signed with one of %v", r.Kind, p.algorithms())
	}
	if err != nil {
		return nil, errNoToken()
	}
	unverified, err := parseClaims(parsed.UnsafePayloadWithoutVerification())
	if err != nil {
		return nil, errNoToken()
	}
	// Another issuer's token is refused before its key ID can cause a call to ours.
	if unverified["iss"] != r.Issuer {
		return nil, reject(CheckIssuer, "the token's issuer (iss) is not the trust's, %s: "+
			"if the instance is yours, set the trust's issuer to exactly what its tokens say", r.Issuer)
	}
	if err := v.checkSignature(ctx, r, parsed); err != nil {
		return nil, err
	}
	return unverified, nil
}

func (v *Verifier) checkSignature(ctx context.Context, r Rule, parsed *jose.JSONWebSignature) error {
	var keys keySet
	var err error
	if r.JWKS != "" {
		keys, err = parseKeySet([]byte(r.JWKS))
	} else {
		// A known key ID is not enough, because an issuer may give a new key the old one's ID.
		keys, err = v.issuers.keysFor(ctx, r.Issuer, func(cached keySet) bool { return cached.signed(parsed) })
	}
	switch {
	case err != nil:
		return err
	case keys.signed(parsed):
		return nil
	case r.JWKS != "":
		return reject(CheckSignature, "none of the trust's pinned keys signed the token: "+
			"if the issuer has changed its keys, set the trust again with the new ones")
	default:
		return reject(CheckSignature, "none of the keys that %s publishes signed the token: "+
			"get the token from that issuer, and send it unchanged", r.Issuer)
	}
}

func checkLifetime(signed claims, now time.Time) error {
	expiry, ok := signed.time("exp")
	if !ok {
		return reject(CheckExpiry, "the token has no expiry time (exp): have the issuer set one")
	}
	if !now.Before(expiry.Add(clockSkew)) {
		return rejectAsStale(CheckExpiry, "the token expired (exp) at %s: get a new one, and if that is refused too, "+
			"check the issuer's clock", expiry.Format(time.RFC3339))
	}
	if signed["nbf"] == nil {
		return nil
	}
	start, ok := signed.time("nbf")
	if !ok {
		return reject(CheckExpiry, "the token's start (nbf) is not a time: have the issuer give it in seconds")
	}
	if now.Before(start.Add(-clockSkew)) {
		return rejectAsStale(CheckExpiry, "the token is not valid (nbf) before %s: check the issuer's clock",
			start.Format(time.RFC3339))
	}
	return nil
}

func errNoToken() error {
	return reject(CheckProof, "the proof is not a signed JWT in compact form: "+
		"send the token alone, which is also all that a token command may print")
}
