package mem

import (
	"context"
	"strconv"
	"sync"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// Ring is a store.Ring.
type Ring struct {
	mu      sync.Mutex
	data    []byte
	version int
}

// NewRing returns a Ring that holds the encoded key ring.
func NewRing(data []byte) *Ring { return &Ring{data: data} }

// Load implements store.Ring.
func (r *Ring) Load(context.Context) ([]byte, string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.data, strconv.Itoa(r.version), nil
}

// Swap implements store.Ring.
func (r *Ring) Swap(_ context.Context, version string, data []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if version != strconv.Itoa(r.version) {
		return store.ErrConflict
	}
	r.data = data
	r.version++
	return nil
}

// Secrets is a store.Secrets, by name. It must not change while it is in use.
type Secrets map[string][]byte

// CheckName implements store.Secrets.
func (Secrets) CheckName(name string) error {
	if !store.IsSecretName(name) {
		return refusal.New(refusal.InvalidRequest, "a secret's name must be a relative path of letters, digits and _+=.@-")
	}
	return nil
}

// Read implements store.Secrets.
func (s Secrets) Read(_ context.Context, name string) ([]byte, error) {
	value, found := s[name]
	if !found {
		return nil, store.ErrNotFound
	}
	return value, nil
}
