package token

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	ringFormat   = 1
	minSecretLen = 32
	seedKeyID    = "000000000000"
)

// Ring is the signing keys, oldest first. It is never empty.
type Ring []Key

type storedRing struct {
	Format int `json:"format"`
	// Seed is the whole ring until the first rotation: CloudFormation can generate
	// one text field of a secret and nothing more.
	Seed string `json:"seed,omitempty"`
	Keys []Key  `json:"keys,omitempty"`
}

// ParseRing reads a stored ring. Its errors quote none of the data, which is secret.
func ParseRing(data []byte) (Ring, error) {
	var stored storedRing
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, errors.New("the key ring is not valid JSON: restore its previous version")
	}
	if stored.Format != ringFormat {
		return nil, fmt.Errorf("the key ring has format %d and this build reads %d: upgrade Kindling",
			stored.Format, ringFormat)
	}
	ring := Ring(stored.Keys)
	if stored.Seed != "" {
		ring = slices.Insert(ring, 0, Key{ID: seedKeyID, Secret: stored.Seed})
	}
	isShort := func(k Key) bool { return len(k.Secret) < minSecretLen }
	if len(ring) == 0 || slices.ContainsFunc(ring, isShort) {
		return nil, errors.New("the key ring is empty or holds a short key: restore its previous version")
	}
	for _, k := range ring {
		// A key with a malformed ID would sign tokens that a Cache never accepts.
		if _, isWellFormed := parseKeyID(k.ID); !isWellFormed {
			return nil, errors.New("the key ring holds a key with a malformed ID: restore its previous version")
		}
	}
	return ring, nil
}

// Encode is the inverse of ParseRing.
func (r Ring) Encode() []byte {
	data, _ := json.Marshal(storedRing{Format: ringFormat, Keys: r}) // strings always encode
	return data
}

// Current returns the key that signs new pointers.
func (r Ring) Current() Key { return r[len(r)-1] }

// Find returns the key with the ID.
func (r Ring) Find(id string) (Key, bool) {
	for _, key := range r {
		if key.ID == id {
			return key, true
		}
	}
	return Key{}, false
}
