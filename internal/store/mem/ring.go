package mem

import (
	"context"
	"strconv"
	"sync"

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
