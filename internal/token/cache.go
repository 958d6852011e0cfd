package token

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// maxAge is how long a loaded ring is used before it is loaded again. While the ring's store can be
	// reached, a retired key is therefore accepted for no longer than this.
	maxAge = 5 * time.Minute
	// reloadGap is the least time between two loads, so that forged tokens cannot flood the ring's store.
	reloadGap = 2 * time.Second
	// VisibleAfter is the age from which a key is sure to be in a loaded ring. It allows for clocks
	// that differ and for a store that lags.
	VisibleAfter = time.Minute
	// reloadTimeout bounds a reload, so that a request has time to go on with the ring that is cached.
	reloadTimeout = time.Second
)

// errKeyTooNew is not a refusal, so the machine tries again. By then a reload may have found the key.
var errKeyTooNew = errors.New("the token names a key that is newer than the cached ring")

// Cache keeps the ring between requests. It loads the ring again when it is old, and when a token
// names a key that a rotation may have added since.
type Cache struct {
	Load func(context.Context) (Ring, error)
	Now  func() time.Time

	mu       sync.Mutex
	ring     Ring      // nil until the first load succeeds
	loadedAt time.Time // the time of the last load that succeeded
	triedAt  time.Time // the time of the last load, even if it failed
}

// Verify checks a token and returns its claims and its key. The error is ErrInvalid only if no
// retry can help, because a machine takes that answer as final.
func (c *Cache) Verify(ctx context.Context, text string) (Claims, Key, error) {
	unverified, err := Parse(text)
	if err != nil {
		return Claims{}, Key{}, err
	}
	key, err := c.Key(ctx, unverified.KeyID)
	if err != nil {
		return Claims{}, Key{}, err
	}
	claims, err := unverified.Verify(key)
	return claims, key, err
}

// Set replaces the ring with one that was loaded just now.
func (c *Cache) Set(ring Ring) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ring = ring
	c.loadedAt = c.Now()
}

// Key returns the key with the ID. Like Verify, it returns ErrInvalid only if no retry can help.
func (c *Cache) Key(ctx context.Context, id string) (Key, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.Now()
	createdAt, isWellFormed := parseKeyID(id)
	if !isWellFormed {
		return Key{}, ErrInvalid
	}

	_, isCached := c.ring.Find(id)
	switch {
	case isCached && now.Sub(c.loadedAt) > maxAge:
		// The key may have been retired. If the load fails, the cached key serves, so that boots go on.
		_ = c.reloadUnlessTooSoon(ctx, now)
	case !isCached && c.mayLackKey(createdAt, now):
		if err := c.reloadUnlessTooSoon(ctx, now); err != nil {
			return Key{}, fmt.Errorf("loading the key ring: %w", err)
		}
	}

	if key, found := c.ring.Find(id); found {
		return key, nil
	}
	if c.mayLackKey(createdAt, now) {
		return Key{}, errKeyTooNew
	}
	return Key{}, ErrInvalid
}

// mayLackKey reports whether a real key that was created at that time could be missing from the cached
// ring. An older key would have been loaded, and a key from the future is forged.
//
// Ask it only about a key that the ring does not have. A key in the ring is real whatever its time,
// because this host's clock may have been set back.
func (c *Cache) mayLackKey(createdAt, now time.Time) bool {
	if c.ring == nil {
		return true
	}
	isTooNewForLastLoad := createdAt.After(c.loadedAt.Add(-VisibleAfter))
	isFromTheFuture := createdAt.After(now.Add(VisibleAfter))
	return isTooNewForLastLoad && !isFromTheFuture
}

// reloadUnlessTooSoon loads the ring, unless a load was tried within reloadGap. With no cached ring
// there is nothing to fall back on, so neither the gap nor the timeout applies.
func (c *Cache) reloadUnlessTooSoon(ctx context.Context, now time.Time) error {
	if c.ring != nil {
		// The distance is absolute, so that a clock which was set back does not hold up every load.
		if now.Sub(c.triedAt).Abs() < reloadGap {
			return nil
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reloadTimeout)
		defer cancel()
	}
	c.triedAt = now
	ring, err := c.Load(ctx)
	if err != nil {
		return err
	}
	c.ring = ring
	c.loadedAt = now
	return nil
}
