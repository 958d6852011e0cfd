package mem

import (
	"context"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// Secrets is a store.Secrets that maps names to values. It must not change while it is in use.
type Secrets map[string][]byte

// CheckName implements store.Secrets.
func (Secrets) CheckName(name string) error {
	if !store.IsSecretName(name) {
		return refusal.New(refusal.InvalidRequest,
			"a secret's name must be a relative path of letters, digits and _+=.@-")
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
