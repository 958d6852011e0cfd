package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

// signingBudget bounds the time from reading the ring to storing a record that needs its key.
const signingBudget = 5 * time.Second

// creation is one request to create a machine, validated.
type creation struct {
	name    string
	caller  Caller
	config  provisioner.Config
	options api.Options
	ttl     time.Duration
	replace bool
	ring    token.Ring

	id      string // of this request's latest attempt to write a record
	bundle  []byte // of that attempt
	latched string // the instance of a record that it replaced
}

// CreateMachine stores a record and its bundle and returns the pointer. The same input again
// returns the same pointer, and isNew is false.
func (s *Service) CreateMachine(ctx context.Context, caller Caller, name string, req api.CreateMachine) (out api.CreatedMachine, isNew bool, err error) {
	c := &creation{name: name, caller: caller, replace: req.Replace, ttl: cmp.Or(time.Duration(req.TTL), machine.DefaultTTL)}
	if c.ttl < time.Second || c.ttl > machine.MaxTTL {
		return out, false, refusal.New(refusal.InvalidRequest, "--ttl must be from 1s to %s", api.Duration(machine.MaxTTL))
	}
	if c.config, c.options, err = s.validate(caller, req.Config, req.Options, false); err != nil {
		return out, false, err
	}
	m, err := s.claimName(ctx, c)
	if err != nil {
		return out, false, err
	}
	key, _ := c.ring.Find(m.KeyID) // claimName has made sure
	view := s.view(m)
	// Rule 1: no pointer is handed out while its bundle may be missing.
	if m.Live() {
		if err := s.putBundle(ctx, c, m, key); err != nil {
			return out, false, err
		}
	}
	pointer, err := c.pointer(m, key)
	warnings := slices.Concat(c.config.Warnings, caller.moved(m.Endpoint, "add --replace"))
	if c.latched != "" && m.Role != "" {
		warnings = append(warnings, fmt.Sprintf("instance %s stays latched to the machine that this one replaces, and will be refused: "+
			"to reinstall it, run `kindling machine delete %s --release-instance` and create the machine again", c.latched, name))
	}
	return api.CreatedMachine{Machine: view, Pointer: pointer, Warnings: warnings}, m.ID == c.id, err
}

// claimName returns the record that answers the request: a new one, or one made from the same input.
func (s *Service) claimName(ctx context.Context, c *creation) (*machine.Machine, error) {
	ctx, cancel := context.WithTimeout(ctx, signingBudget)
	defer cancel()
	var err error
	if c.ring, _, err = s.loadRing(ctx); err != nil {
		return nil, err
	}
	for range maxAttempts {
		sl, err := s.machines().get(ctx, c.name)
		if err != nil {
			return nil, err
		}
		old := sl.Record
		if old != nil && (old.ID == c.id || !c.replace) {
			return old, c.matches(old)
		}
		// Made first, so that a request which is refused costs nobody a working pointer.
		m, err := s.draft(c)
		if err != nil {
			return nil, err
		}
		if old != nil {
			c.latched = old.InstanceID
			if sl, err = s.retire(ctx, c.caller, c.name, api.DeleteMachine{ID: old.ID}); refusal.ReasonOf(err) == refusal.Deleted {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		sl.Record = m
		if err = s.machines().save(ctx, sl); err == nil {
			s.announce(ctx, m, 0)
		}
		if !errors.Is(err, store.ErrConflict) {
			return m, err
		}
	}
	return nil, errContended
}

// draft makes a record and its bundle. An earlier attempt may have been stored, spent and deleted
// unseen, so each attempt has an ID of its own (rule 2).
func (s *Service) draft(c *creation) (*machine.Machine, error) {
	id, err := s.newID()
	if err != nil {
		return nil, err
	}
	key := c.ring.Current()
	m := newMachine(c.name, id, c.config.Kind, c.options)
	m.Endpoint, m.KeyID, m.Input = c.caller.Endpoint, key.ID, c.digest(key)
	m.Start(s.visit(c.caller), c.ttl)
	c.id, c.bundle = id, s.render(m, key, c.config, api.FleetOptions{Options: c.options})
	m.BundleHash = provisioner.Hash(c.bundle)
	_, err = c.pointer(m, key)
	return m, err
}

func (s *Service) putObject(ctx context.Context, key string, data []byte) error {
	if err := s.Objects.Put(ctx, key, data); err != nil {
		return fmt.Errorf("storing %s: %w", key, err)
	}
	return nil
}

// digest stays the same across releases as long as every new option is left out when unset.
func (c *creation) digest(key token.Key) string {
	options, _ := json.Marshal(c.options) // strings and numbers always encode
	return key.Digest(c.config.Data, options, []byte(c.ttl.String()))
}

func (c *creation) matches(m *machine.Machine) error {
	key, ok := c.ring.Find(m.KeyID)
	if !ok {
		return refusal.New(refusal.Exists, "machine %s exists and the key of its pointer is retired: add --replace for a new pointer", m.Name)
	}
	if m.Input != c.digest(key) {
		return refusal.New(refusal.Exists, "machine %s exists with another config or other options: "+
			"add --replace to revoke it and make a new pointer, or choose another name", m.Name)
	}
	return nil
}

func (c *creation) pointer(m *machine.Machine, key token.Key) (string, error) {
	return provisioner.Pointer{
		Kind: c.config.Kind, Endpoint: m.Endpoint, Hash: m.BundleHash, Network: c.options.Network,
		Token: key.Sign(token.Claims{Kind: token.Boot, Machine: m.Name, ID: m.ID}),
	}.Render()
}

func (s *Service) putBundle(ctx context.Context, c *creation, m *machine.Machine, key token.Key) error {
	data := c.bundle
	if m.ID != c.id {
		data = s.render(m, key, c.config, api.FleetOptions{Options: c.options})
	}
	if m.ID == c.id || provisioner.Hash(data) == m.BundleHash {
		return s.putObject(ctx, m.BundleKey(), data)
	}
	// Another release made the record, and this one's agent would break the pinned hash (rule 1).
	stored, err := store.Exists(ctx, s.Objects, m.BundleKey())
	if err == nil && !stored {
		return refusal.New(refusal.Exists, "another version of Kindling began to create machine %s and did not store its bundle: add --replace", m.Name)
	}
	return err
}
