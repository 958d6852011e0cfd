package token_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"kindling/internal/token"
)

const reloadGap = 2 * time.Second

// fixture is a cache over a ring store that counts its loads and can be down.
type fixture struct {
	cache *token.Cache
	now   time.Time
	ring  token.Ring
	down  bool
	loads int
}

func newFixture() *fixture {
	f := &fixture{now: start, ring: token.Ring{seed}}
	f.cache = &token.Cache{
		Now: func() time.Time { return f.now },
		Load: func(context.Context) (token.Ring, error) {
			f.loads++
			if f.down {
				return nil, errors.New("the store is down")
			}
			return slices.Clone(f.ring), nil
		},
	}
	return f
}

func (f *fixture) wait(d time.Duration) { f.now = f.now.Add(d) }

// outcome is what a machine with a token of that key is told.
func (f *fixture) outcome(t *testing.T, key token.Key) string {
	got, signer, err := f.cache.Verify(t.Context(), key.Sign(claims))
	switch {
	case errors.Is(err, token.ErrInvalid):
		return "invalid"
	case err != nil:
		return "retry"
	case got != claims || signer != key:
		return "misread"
	default:
		return "ok"
	}
}

// expect verifies a token of the key, and checks the outcome and the number of loads so far.
func (f *fixture) expect(t *testing.T, key token.Key, want string, loads int) {
	t.Helper()
	got := f.outcome(t, key)
	if got != want || f.loads != loads {
		t.Fatalf("got %s after %d loads; want %s after %d", got, f.loads, want, loads)
	}
}

func TestWarmCacheFollowsTwoRotations(t *testing.T) {
	f := newFixture()
	f.expect(t, seed, "ok", 1)
	for range 2 {
		f.wait(time.Minute)
		f.ring = append(f.ring, newKey(t, f.now))
	}
	for _, key := range slices.Backward(f.ring) {
		f.expect(t, key, "ok", 2)
	}
}

func TestUnknownKeysCauseOneLoadPerGap(t *testing.T) {
	for _, down := range []bool{false, true} {
		f := newFixture()
		f.expect(t, seed, "ok", 1)
		f.down = down
		for gap := range 5 {
			f.wait(reloadGap)
			var requests sync.WaitGroup
			for range 50 {
				key := newKey(t, f.now)
				requests.Go(func() { f.outcome(t, key) })
			}
			requests.Wait()
			f.expect(t, seed, "ok", 2+gap)
		}
	}
}

func TestKeyThatCannotExistCausesNoLoad(t *testing.T) {
	f := newFixture()
	f.expect(t, token.Key{ID: "nonsense"}, "invalid", 0)
	f.expect(t, seed, "ok", 1)
	f.wait(time.Hour)
	f.expect(t, newKey(t, start.Add(-time.Hour)), "invalid", 1)
	f.expect(t, newKey(t, f.now.Add(time.Hour)), "invalid", 1)
}

func TestHonestNewKeyIsNeverInvalid(t *testing.T) {
	for _, skew := range []time.Duration{-30 * time.Second, 0, 30 * time.Second} {
		f := newFixture()
		f.expect(t, seed, "ok", 1)
		key := newKey(t, f.now.Add(skew))
		f.expect(t, key, "retry", 1) // inside the gap
		f.wait(reloadGap)
		f.expect(t, key, "retry", 2) // the store lags
		f.ring = append(f.ring, key)
		f.wait(reloadGap)
		f.expect(t, key, "ok", 3)
	}
}

func TestStoreDownWithNoRing(t *testing.T) {
	f := newFixture()
	f.down = true
	f.expect(t, seed, "retry", 1)
	f.down = false
	f.wait(reloadGap)
	f.expect(t, seed, "ok", 2)
}

func TestStoreDownWithACachedRing(t *testing.T) {
	f := newFixture()
	f.expect(t, seed, "ok", 1)
	f.down = true
	f.wait(time.Hour)
	f.expect(t, seed, "ok", 2)
	f.expect(t, seed, "ok", 2)
	f.wait(reloadGap)
	f.expect(t, newKey(t, start.Add(time.Minute)), "retry", 3)
}

func TestRetiredKeyIsForgotten(t *testing.T) {
	f := newFixture()
	f.expect(t, seed, "ok", 1)
	f.ring = token.Ring{newKey(t, f.now)}
	f.wait(6 * time.Minute)
	f.expect(t, seed, "invalid", 2)
}
