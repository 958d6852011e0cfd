package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kindling/internal/store"
	"kindling/internal/token"
)

// signingTimeout bounds the time from loading the ring to storing a record that needs one of its keys.
// Keys.Retire relies on it to know that no such write is still under way.
const signingTimeout = 5 * time.Second

// keyRing is the stored signing keys. Tokens are verified with a cached ring, and signed with a fresh one.
type keyRing struct {
	store store.Ring
	cache token.Cache
}

func newKeyRing(stored store.Ring, now func() time.Time) *keyRing {
	r := &keyRing{store: stored}
	r.cache.Load = r.load
	r.cache.Now = now
	return r
}

// verify checks a token, and returns its claims and the key that signed it.
func (r *keyRing) verify(ctx context.Context, text string) (token.Claims, token.Key, error) {
	return r.cache.Verify(ctx, text)
}

// key returns a key from the cached ring.
func (r *keyRing) key(ctx context.Context, id string) (token.Key, error) { return r.cache.Key(ctx, id) }

// load reads the ring from its store.
func (r *keyRing) load(ctx context.Context) (token.Ring, error) {
	ring, _, err := r.loadWithVersion(ctx)
	return ring, err
}

func (r *keyRing) loadWithVersion(ctx context.Context) (ring token.Ring, version string, err error) {
	data, version, err := r.store.Load(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("reading the key ring: %w", err)
	}
	ring, err = token.ParseRing(data)
	return ring, version, err
}

// change applies an edit and stores the result, without losing a concurrent one. The edit must be
// safe to apply to its own result, since a swap that reports a conflict may have been stored.
func (r *keyRing) change(ctx context.Context, edit func(token.Ring) (token.Ring, error)) (token.Ring, error) {
	var after token.Ring
	err := store.RetryOnConflict(func() error {
		before, version, err := r.loadWithVersion(ctx)
		if err != nil {
			return err
		}
		after, err = edit(slices.Clone(before))
		if err != nil || slices.Equal(before, after) {
			return err
		}
		return r.store.Swap(ctx, version, after.Encode())
	})
	if err != nil {
		return nil, err
	}
	r.cache.Set(after)
	return after, nil
}
