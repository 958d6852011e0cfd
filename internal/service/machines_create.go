package service

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

// CreateRequest asks for one machine.
type CreateRequest struct {
	Name    string
	Config  []byte
	Options machine.Options
	TTL     time.Duration // zero for the default
	Replace bool
	NoCheck bool // skips the checks of the config; it is no part of the input
}

// Created is the answer to a CreateRequest.
type Created struct {
	Machine  *machine.Machine
	Pointer  string
	Warnings []string
	IsNew    bool // false if the same input had created the machine before
}

// creation is one CreateRequest on its way, after validation.
type creation struct {
	request CreateRequest
	caller  Caller
	config  provisioner.Config
	options machine.Options
	ttl     time.Duration
	ring    token.Ring

	attemptID     string // the ID of the last record that this request tried to write
	attemptBundle []byte // that record's bundle
}

// Create stores a record and its bundle, and returns the pointer. The same input again returns the
// same pointer.
func (s *Machines) Create(ctx context.Context, caller Caller, req CreateRequest) (Created, error) {
	reserved, err := s.validator.memory.reserve(ctx, len(req.Config))
	if err != nil {
		return Created{}, err
	}
	defer reserved.release()
	c, err := s.validateCreation(ctx, caller, req)
	if err != nil {
		return Created{}, err
	}
	if err := s.records.pairing.check(ctx); err != nil {
		return Created{}, err
	}
	noteOptions(ctx, fleet.Options{Options: c.options})
	m, err := s.findOrCreateRecord(ctx, c)
	if err != nil {
		return Created{}, err
	}
	// A repeat names its machine only once it has succeeded. A restore would take it for a replace that failed.
	if c.wrote(m) {
		noteMachine(ctx, m)
	}
	noteChanges(ctx, c.wrote(m))
	m = s.applyDeadlines(m)
	key, _ := c.ring.Find(m.SigningKeyID) // the record is new, or checkSameInput has found its key

	// Rule 1: no pointer is handed out while its bundle may be missing.
	if err := s.ensureBundle(ctx, c, m, key); err != nil {
		return Created{}, err
	}
	created, err := s.answer(ctx, c, m, key)
	if err == nil {
		noteMachine(ctx, m)
	}
	return created, err
}

func (s *Machines) validateCreation(ctx context.Context, caller Caller, req CreateRequest) (*creation, error) {
	ttl := cmp.Or(req.TTL, machine.DefaultTTL)
	if ttl < time.Second || ttl > machine.MaxTTL {
		return nil, refusal.New(refusal.InvalidRequest,
			"`ttl` must be from 1s to %s", machine.Duration(machine.MaxTTL))
	}
	requested := fleet.Options{Options: req.Options}
	config, options, err := s.validator.validate(ctx, caller, req.Config, requested, req.NoCheck)
	if err != nil {
		return nil, err
	}
	return &creation{request: req, caller: caller, config: config, options: options.Options, ttl: ttl}, nil
}

// findOrCreateRecord returns the record that answers the request: a new one, or one that was made
// from the same input.
func (s *Machines) findOrCreateRecord(ctx context.Context, c *creation) (m *machine.Machine, err error) {
	ctx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	c.ring, err = s.ring.load(ctx)
	if err != nil {
		return nil, err
	}
	err = store.RetryOnConflict(func() (err error) {
		m, err = s.attemptCreate(ctx, c)
		return err
	})
	return m, err
}

func (s *Machines) attemptCreate(ctx context.Context, c *creation) (*machine.Machine, error) {
	slot, err := s.records.Get(ctx, c.request.Name)
	if err != nil {
		return nil, err
	}
	existing := slot.Record
	if existing != nil && (c.wrote(existing) || !c.request.Replace) {
		return existing, c.checkSameInput(existing)
	}
	// The new record is prepared first, so that a request which is refused costs nobody a working pointer.
	m, err := s.prepareRecord(c)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		slot, err = s.revokeAndPurge(ctx, c.caller, c.request.Name, Precondition{ID: existing.ID})
		if refusal.ReasonOf(err) == refusal.Deleted {
			return nil, store.ErrConflict // another request replaced or deleted it first
		}
		if err != nil {
			return nil, err
		}
		noteReplaced(ctx, existing)
		m.Replace(slot.Record, c.request.Options, c.request.TTL)
	}
	return m, s.records.saveNew(ctx, slot, m)
}

// prepareRecord makes a record and its bundle, and checks that its pointer can be written.
func (s *Machines) prepareRecord(c *creation) (*machine.Machine, error) {
	// Rule 2: each attempt has a new ID. An earlier one may have been stored, used and deleted
	// while its reply was lost, and its tokens must stay dead.
	id, err := machine.NewID(s.random)
	if err != nil {
		return nil, err
	}
	//mutant:new-id
	c.attemptID = id

	key := c.ring.Current()
	m := machine.New(c.request.Name, c.attemptID, c.config.Kind, c.options, c.ttl, s.clock.trigger(c.caller))
	m.Endpoint = c.caller.Endpoint
	m.SigningKeyID = key.ID
	m.InputDigest = c.digest(key)
	if c.ttl != machine.DefaultTTL {
		m.TTL = c.ttl
	}
	c.attemptBundle, err = s.bundles.render(m, key, c.config, fleet.Options{Options: c.options})
	if err != nil {
		return nil, err
	}
	m.BundleHash = provisioner.Hash(c.attemptBundle)
	_, err = c.renderPointer(m, key)
	return m, err
}

// ensureBundle stores the bundle of a record that wants one.
func (s *Machines) ensureBundle(ctx context.Context, c *creation, m *machine.Machine, key token.Key) error {
	if !m.WantsBundle() {
		return nil
	}
	if c.wrote(m) {
		return s.bundles.put(ctx, m, c.attemptBundle)
	}
	// An earlier request wrote the record, and may have got no further.
	if err := s.bundles.deleteIfDamaged(ctx, m); err != nil {
		return err
	}
	bundle, err := s.bundles.render(m, key, c.config, fleet.Options{Options: c.options})
	if err != nil {
		return err
	}
	//mutant:bundle-has-pinned-hash
	if provisioner.Hash(bundle) == m.BundleHash {
		//mutant:repeated-create-stores-bundle
		return s.bundles.put(ctx, m, bundle)
	}
	// That request ran on another release. This release's agent would break the pointer's hash.
	stored, err := s.bundles.exists(ctx, m)
	if err == nil && !stored {
		return refusal.New(refusal.Exists,
			"another version of Kindling began to create machine %s and did not store its bundle: add `replace`",
			m.Name)
	}
	return err
}

// wrote reports whether the record is the one that this request last tried to write.
func (c *creation) wrote(m *machine.Machine) bool { return m.ID == c.attemptID }

// digest recognizes the same input again. What goes into it is frozen, and test/compat pins it.
func (c *creation) digest(key token.Key) string {
	options, _ := json.Marshal(c.options) // strings and numbers always encode
	return key.Digest(c.config.Data, options, []byte(c.ttl.String()))
}

func (c *creation) checkSameInput(m *machine.Machine) error {
	key, ok := c.ring.Find(m.SigningKeyID)
	if !ok {
		return refusal.New(refusal.Exists,
			"machine %s exists and the key of its pointer is retired, so its input cannot be compared: "+
				"leave the machine as it is, or add `replace` to revoke it and make a new pointer", m.Name)
	}
	if m.InputDigest != c.digest(key) {
		return refusal.New(refusal.Exists, "machine %s exists with another config or other options: "+
			"add `replace` to revoke it and make a new pointer, or choose another name", m.Name)
	}
	return nil
}

func (s *Machines) answer(ctx context.Context, c *creation, m *machine.Machine, key token.Key) (Created, error) {
	pointer, err := c.renderPointer(m, key)
	if err != nil {
		return Created{}, err
	}
	warnings := append(c.warnings(m), s.files.warnOfMissing(ctx, m.KnownSecretNames())...)
	return Created{Machine: m, Pointer: pointer, Warnings: warnings, IsNew: c.wrote(m)}, nil
}

func (c *creation) renderPointer(m *machine.Machine, key token.Key) (string, error) {
	pointer := provisioner.Pointer{
		Kind:     c.config.Kind,
		Endpoint: m.Endpoint,
		Token:    key.Sign(token.Claims{Kind: token.Boot, Machine: m.Name, ID: m.ID}),
		Hash:     m.BundleHash,
		Network:  c.options.Network,
	}
	return pointer.Render()
}

func (c *creation) warnings(m *machine.Machine) []string {
	warnings := slices.Concat(c.config.Warnings, c.caller.warnIfMoved(m.Endpoint, "add `replace`"))
	if c.wrote(m) {
		warnings = append(warnings, warnOfReplacement(m)...)
	}
	return warnings
}
