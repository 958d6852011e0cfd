package identity

import (
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
)

const (
	maxJWKS    = 64 << 10
	maxKeys    = 100
	minRSABits = 2048
	maxRSABits = 8192
)

// keySet is an issuer's public signing keys.
type keySet []jose.JSONWebKey

// parseKeySet reads a JWKS. It skips the keys that it cannot use, as RFC 7517 asks, so that an issuer may
// publish a key of a new type. Its errors quote nothing.
func parseKeySet(data []byte) (keySet, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(data, &set) != nil || set.Keys == nil {
		return nil, errors.New(`it is not a JSON Web Key Set, like {"keys": [...]}`)
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("it has %d keys, and at most %d are read", len(set.Keys), maxKeys)
	}
	var keys keySet
	for _, encoded := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil && isPublicSigningKey(key) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("it has no public signing key that is RSA of %d to %d bits, ECDSA or Ed25519",
			minRSABits, maxRSABits)
	}
	return keys, nil
}

func isPublicSigningKey(key jose.JSONWebKey) bool {
	if public, ok := key.Key.(*rsa.PublicKey); ok {
		if bits := public.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return false
		}
	}
	return key.Valid() && key.IsPublic() && (key.Use == "" || key.Use == "sig")
}

// checkPinnedKeys checks a rule's JWKS. The text is stored and shown, so it must hold no secret, even in a key
// that would be skipped.
func checkPinnedKeys(jwks string) error {
	if len(jwks) > maxJWKS {
		return invalid("`jwks` has %d bytes, and at most %d are accepted: keep only the keys in use",
			len(jwks), maxJWKS)
	}
	var document any
	if json.Unmarshal([]byte(jwks), &document) == nil && holdsSecretKey(document) {
		return invalid("`jwks` holds a private or symmetric key, with which its reader could forge tokens: " +
			"give only the public keys, as the issuer publishes them")
	}
	if _, err := parseKeySet([]byte(jwks)); err != nil {
		return invalid("`jwks` cannot be used: %v", err)
	}
	return nil
}

// holdsSecretKey looks through decoded JSON for the members in which a JWK keeps a secret.
func holdsSecretKey(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsSecretKey)
	case map[string]any:
		for name, member := range value {
			if slices.Contains([]string{"d", "p", "q", "dp", "dq", "qi", "k", "priv"}, name) || holdsSecretKey(member) {
				return true
			}
		}
	}
	return false
}

// signed reports whether one of the keys signed the token. Where the token or a key has no ID, the key is tried.
func (keys keySet) signed(parsed *jose.JSONWebSignature) bool {
	header := parsed.Signatures[0].Protected
	for _, key := range keys {
		fitsID := key.KeyID == header.KeyID || key.KeyID == "" || header.KeyID == ""
		fitsAlgorithm := key.Algorithm == header.Algorithm || key.Algorithm == ""
		if !fitsID || !fitsAlgorithm {
			continue
		}
		if _, err := parsed.Verify(key.Key); err == nil {
			return true
		}
	}
	return false
}
