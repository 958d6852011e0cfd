package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kindling/api"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

const (
	maxKeys = 32
	// settleTime is how long after a key was made its predecessor may still be signed into a new
	// record: one budget for the rotation to land, and one for a create that read the ring before.
	settleTime = 2*signingBudget + time.Second
)

func keysOf(ring token.Ring) (out api.Keys) {
	for _, key := range ring {
		out.Keys = append(out.Keys, api.Key{ID: key.ID, CreatedAt: api.OrNull(key.CreatedAt()), Current: key == ring.Current()})
	}
	return out
}

// Keys lists the signing keys.
func (s *Service) Keys(ctx context.Context) (api.Keys, error) {
	ring, _, err := s.loadRing(ctx)
	return keysOf(ring), err
}

// changeRing applies a change that can be repeated, and keeps every concurrent one.
func (s *Service) changeRing(ctx context.Context, change func(token.Ring) (token.Ring, error)) (api.Keys, error) {
	for range maxAttempts {
		before, version, err := s.loadRing(ctx)
		if err != nil {
			return api.Keys{}, err
		}
		after, err := change(slices.Clone(before))
		if err == nil && !slices.Equal(before, after) {
			err = s.Ring.Swap(ctx, version, after.Encode())
		}
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return api.Keys{}, err
		}
		s.keys.Set(after)
		return keysOf(after), nil
	}
	return api.Keys{}, errContended
}

// RotateKey adds a key, which signs new pointers from then on. It breaks no pointer.
func (s *Service) RotateKey(ctx context.Context) (api.Keys, error) {
	ctx, cancel := context.WithTimeout(ctx, signingBudget)
	defer cancel()
	key, err := token.NewKey(s.Random, s.now())
	if err != nil {
		return api.Keys{}, err
	}
	return s.changeRing(ctx, func(ring token.Ring) (token.Ring, error) {
		if _, added := ring.Find(key.ID); added {
			return ring, nil
		}
		if len(ring) >= maxKeys {
			return nil, refusal.New(refusal.WrongState, "the ring has its limit of %d keys: retire one first", maxKeys)
		}
		return append(ring, key), nil
	})
}

// RetireKey removes a key that nothing needs any more.
func (s *Service) RetireKey(ctx context.Context, id string) (api.Keys, error) {
	began := s.now()
	ring, _, err := s.loadRing(ctx)
	if err != nil {
		return api.Keys{}, err
	}
	hasID := func(k token.Key) bool { return k.ID == id }
	i := slices.IndexFunc(ring, hasID)
	if i < 0 {
		return api.Keys{}, refusal.New(refusal.NotFound, "there is no key %s: `kindling key list` shows those that exist", id)
	}
	if i == len(ring)-1 {
		return api.Keys{}, refusal.New(refusal.InUse, "key %s signs new pointers: run `kindling key rotate` first", id)
	}
	if err := s.checkKeyUnused(ctx, id); err != nil {
		return api.Keys{}, err
	}
	// The search saw every record with this key only if it began after the last was written.
	if wait := ring[i+1].CreatedAt().Add(settleTime).Sub(began); wait > 0 {
		return api.Keys{}, refusal.New(refusal.TooSoon, "key %s was current a moment ago, and a create may still be using it: try again in %s",
			id, wait.Truncate(time.Second)+time.Second)
	}
	return s.changeRing(ctx, func(ring token.Ring) (token.Ring, error) { return slices.DeleteFunc(ring, hasID), nil })
}

func (s *Service) checkKeyUnused(ctx context.Context, id string) error {
	// A request that was in time a moment ago may not have stored its record yet.
	asOf := s.now().Add(-signingBudget)
	var users []string
	err := s.fleets().each(ctx, "", func(f *fleet.Fleet) {
		if f.NeedsKey(id, asOf) {
			users = append(users, f.Name)
		}
	})
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return refusal.New(refusal.InUse, "key %s is needed by fleet %s: run `kindling fleet rotate`, and wait for its grace and an hour more", id, some(users))
	}
	err = s.machines().each(ctx, "", func(m *machine.Machine) {
		if m.KeyID == id && m.NeedsKey(asOf) {
			users = append(users, m.Name)
		}
	})
	if err == nil && len(users) > 0 {
		return refusal.New(refusal.InUse, "key %s is needed by machine %s: wait until it has checked in and has any secret files, or revoke it", id, some(users))
	}
	return err
}

// some names the first few of a list.
func some(names []string) string {
	slices.Sort(names)
	switch len(names) {
	case 1:
		return names[0]
	case 2:
		return names[0] + " and " + names[1]
	default:
		return fmt.Sprintf("%s, %s and %d more", names[0], names[1], len(names)-2)
	}
}
