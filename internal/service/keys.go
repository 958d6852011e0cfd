package service

import (
	"context"
	"io"
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/naming"
	"kindling/internal/refusal"
	"kindling/internal/token"
)

const (
	maxKeys = 32
	// oldKeyOverlap is how long after a key was made its predecessor may still get into a new record:
	// one signingTimeout for the rotation to land, and one for a create that loaded the ring before that.
	// The extra second is because a key's time of creation is rounded down.
	oldKeyOverlap = 2*signingTimeout + time.Second
)

// Keys is what operators do with the signing keys.
type Keys struct {
	ring     *keyRing
	ringLag  time.Duration
	machines *machineRecords
	fleets   *fleetRecords
	clock    clock
	random   io.Reader
}

// KeyInfo is a signing key without its secret.
type KeyInfo struct {
	ID        string
	CreatedAt time.Time // zero for the key that the stack generated
	Current   bool
}

func describeKeys(ring token.Ring) (keys []KeyInfo) {
	for _, key := range ring {
		keys = append(keys, KeyInfo{ID: key.ID, CreatedAt: key.CreatedAt(), Current: key == ring.Current()})
	}
	return keys
}

// List returns the keys, oldest first. The last one is current.
func (s *Keys) List(ctx context.Context) ([]KeyInfo, error) {
	ring, err := s.ring.load(ctx)
	return describeKeys(ring), err
}

// Rotate adds a key, which signs new pointers from then on. It breaks no pointer.
func (s *Keys) Rotate(ctx context.Context) ([]KeyInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	key, err := token.NewKey(s.random, s.clock.now())
	if err != nil {
		return nil, err
	}
	noteSubject(ctx, key.ID)
	ring, err := s.ring.change(ctx, func(ring token.Ring) (token.Ring, error) {
		if _, alreadyAdded := ring.Find(key.ID); alreadyAdded {
			return ring, nil
		}
		if len(ring) >= maxKeys {
			return nil, refusal.New(refusal.WrongState, "the ring has its limit of %d keys: retire one first", maxKeys)
		}
		return append(ring, key), nil
	})
	return describeKeys(ring), err
}

// Retire removes a key that nothing needs any more.
func (s *Keys) Retire(ctx context.Context, id string) ([]KeyInfo, error) {
	began := s.clock.now()
	ring, err := s.ring.load(ctx)
	if err != nil {
		return nil, err
	}
	hasID := func(k token.Key) bool { return k.ID == id }
	i := slices.IndexFunc(ring, hasID)
	if i < 0 {
		return nil, refusal.New(refusal.NotFound, "there is no key %s: `kindling key list` shows those that exist", id)
	}
	if i == len(ring)-1 {
		return nil, refusal.New(refusal.InUse, "key %s signs new pointers: run `kindling key rotate` first", id)
	}
	searchErr := s.checkUnused(ctx, id)
	if ignoreUnfinished(searchErr) != nil {
		return nil, searchErr
	}
	// That search saw every record with this key only if it began after the last one was written.
	successor := ring[i+1]
	wait := successor.CreatedAt().Add(oldKeyOverlap + s.ringLag).Sub(began)
	//mutant:retire-waits
	if wait > 0 {
		return nil, refusal.New(refusal.TooSoon,
			"key %s was current a moment ago, and a create may still be using it: try again in %s",
			id, wait.Truncate(time.Second)+time.Second)
	}
	if searchErr != nil {
		return nil, searchErr
	}
	ring, err = s.ring.change(ctx, func(ring token.Ring) (token.Ring, error) {
		return slices.DeleteFunc(ring, hasID), nil
	})
	return describeKeys(ring), err
}

// checkUnused refuses a key that a fleet or a machine still needs.
func (s *Keys) checkUnused(ctx context.Context, id string) error {
	// Deadlines are judged as of a moment ago, because a request that was just in time may not have
	// stored its record yet.
	//mutant:retire-looks-back
	asOf := s.clock.now().Add(-signingTimeout)

	var fleets []string
	err := scanRecords(ctx, s.fleets.Table, "", func(f *fleet.Fleet) {
		if f.NeedsSigningKey(id, asOf) {
			fleets = append(fleets, f.Name)
		}
	})
	if len(fleets) > 0 {
		return refusal.New(refusal.InUse, "key %s is needed by fleet %s: "+
			"rotate each, as in `kindling fleet rotate %s --grace 1d`, put its new pointer into user data, "+
			"and wait for the grace and an hour more", id, naming.Summarize(fleets), slices.Min(fleets))
	}
	if err != nil {
		return err
	}

	var machines []string
	err = scanRecords(ctx, s.machines.Table, "", func(m *machine.Machine) {
		m.ApplyDeadlines(asOf)
		if m.SigningKeyID == id && m.IsWaiting() {
			machines = append(machines, m.Name)
		}
	})
	if len(machines) > 0 {
		return refusal.New(refusal.InUse, "key %s is needed by machine %s: "+
			"wait until it has checked in and has any secret files, or revoke it", id, naming.Summarize(machines))
	}
	return err
}
