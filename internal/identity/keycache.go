package identity

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// keysLifetime is how long a key still proves something after its issuer has withdrawn it.
	keysLifetime = time.Hour
	// unknownKeyPause is the least time between a load and one that a token's unknown key causes.
	unknownKeyPause = 30 * time.Second
	// outagePause is the least time between loads while there are no keys to use.
	outagePause = 5 * time.Second
	maxIssuers  = 1000
)

// keyCache keeps the keys that issuers publish. Whatever machines send, it calls an issuer at a bounded rate.
type keyCache struct {
	now    func() time.Time
	client *http.Client

	mu      sync.Mutex
	issuers map[string]*cachedIssuer
}

type cachedIssuer struct {
	url string
	// turn is a lock for loading that a caller can stop waiting for. A token with a known key does not need it.
	turn  chan struct{}
	state atomic.Pointer[keyState]
}

// keyState is what the loads so far have found. It is replaced, never changed.
type keyState struct {
	keys     keySet
	loadedAt time.Time // of keys
	triedAt  time.Time // the end of the last load
	err      error     // of the last load
}

func newKeyCache(now func() time.Time) *keyCache {
	return &keyCache{now: now, client: newIssuerClient(), issuers: map[string]*cachedIssuer{}}
}

// keysFor returns keys that are enough for the caller, or else keys that were loaded during this call. So a
// token is never refused for a key that the issuer has published since the last load.
func (c *keyCache) keysFor(ctx context.Context, issuerURL string, isEnough func(keySet) bool) (keySet, error) {
	issuer := c.entry(issuerURL)
	if state := issuer.state.Load(); state.isFresh(c.now()) && isEnough(state.keys) {
		return state.keys, nil
	}
	if err := issuer.waitForTurn(ctx); err != nil {
		return nil, err
	}
	defer issuer.endTurn()

	state, now := issuer.state.Load(), c.now()
	pause := outagePause
	if state.isFresh(now) {
		if isEnough(state.keys) {
			return state.keys, nil // another caller has loaded them meanwhile
		}
		pause = unknownKeyPause
	}
	switch {
	case !isWithin(now, state.triedAt, pause):
		return c.load(ctx, issuer)
	case state.err != nil:
		return nil, state.err
	default:
		return nil, fmt.Errorf("the token's key was not among those of %s a moment ago, "+
			"and they are loaded at most once in %v", issuerURL, unknownKeyPause)
	}
}

// reload loads an issuer's keys without a pause.
func (c *keyCache) reload(ctx context.Context, issuerURL string) (keySet, error) {
	issuer := c.entry(issuerURL)
	if err := issuer.waitForTurn(ctx); err != nil {
		return nil, err
	}
	defer issuer.endTurn()
	return c.load(ctx, issuer)
}

// load needs the issuer's turn. It outlasts a caller that hangs up, who could otherwise make the load fail
// for all the others. A failure keeps the earlier keys for the rest of their lifetime.
func (c *keyCache) load(ctx context.Context, issuer *cachedIssuer) (keySet, error) {
	keys, err := discoverKeys(context.WithoutCancel(ctx), c.client, issuer.url)
	next := *issuer.state.Load()
	next.triedAt, next.err = c.now(), err
	if err == nil {
		next.keys, next.loadedAt = keys, next.triedAt
	}
	issuer.state.Store(&next)
	return keys, err
}

func (c *keyCache) entry(issuerURL string) *cachedIssuer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if issuer, ok := c.issuers[issuerURL]; ok {
		return issuer
	}
	if len(c.issuers) >= maxIssuers {
		clear(c.issuers) // only operators name issuers, so most of these belong to deleted trusts
	}
	issuer := &cachedIssuer{url: issuerURL, turn: make(chan struct{}, 1)}
	issuer.state.Store(&keyState{})
	c.issuers[issuerURL] = issuer
	return issuer
}

func (i *cachedIssuer) waitForTurn(ctx context.Context) error {
	select {
	case i.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for the keys of %s: %w", i.url, ctx.Err())
	}
}

func (i *cachedIssuer) endTurn() { <-i.turn }

func (s *keyState) isFresh(now time.Time) bool { return isWithin(now, s.loadedAt, keysLifetime) }

// isWithin is false after the clock was set back past the start, so that no period lasts longer than it should.
func isWithin(now, start time.Time, period time.Duration) bool {
	return !start.IsZero() && !now.Before(start) && now.Sub(start) < period
}
