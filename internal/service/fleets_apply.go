package service

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"kindling/internal/agent"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/token"
)

// ApplyRequest describes the whole of a fleet.
type ApplyRequest struct {
	Name    string
	Config  []byte
	Options fleet.Options
	Limit   int  // zero for the default
	NoCheck bool // skips the checks of the config; it is no part of the input
	Unseal  bool // allows what is sealed now to become readable; it is no part of the input either
	// CreateOnly refuses to change an active fleet.
	CreateOnly bool
}

// Applied is the answer to an ApplyRequest.
type Applied struct {
	FleetPointer
	IsNew bool // whether this gave the fleet its first revision
}

// validApply is one ApplyRequest on its way, after validation.
type validApply struct {
	name    string
	caller  Caller
	config  provisioner.Config
	parts   provisioner.SealedConfig // of the config, as a machine will get it
	options fleet.Options
	limit   int
	unseal  bool

	createOnly bool
}

// Apply creates a fleet or brings it up to date. The same input again changes nothing.
//
// It takes three steps: the record names the new revision, the revision's object is stored, and the
// record makes it current. After a crash between any two, the sweep deletes the revision.
func (s *Fleets) Apply(ctx context.Context, caller Caller, req ApplyRequest) (Applied, error) {
	reserved, err := s.validator.memory.reserve(ctx, len(req.Config))
	if err != nil {
		return Applied{}, err
	}
	defer reserved.release()
	a, err := s.validate(ctx, caller, req)
	if err != nil {
		return Applied{}, err
	}
	if err := s.records.pairing.check(ctx); err != nil {
		return Applied{}, err
	}
	if a.unseal {
		noteDetail(ctx, "may unseal")
	}
	noteDetail(ctx, "limit %d", a.limit)
	noteOptions(ctx, a.options)
	staged, err := s.stageRevision(ctx, a)
	if err != nil {
		return Applied{}, err
	}
	noteRevision(ctx, staged.revision.Number)
	repairs, err := s.storeRevision(ctx, a, staged)
	if err != nil {
		return Applied{}, err
	}
	f, err := s.records.change(ctx, a.name, staged.fleet.ID, func(f *fleet.Fleet) error {
		if err := a.checkMayChange(f); err != nil {
			return err // another apply has made the fleet meanwhile
		}
		changes := f.Revision != staged.revision.Number || f.Limit != a.limit
		if err := f.Promote(staged.revision.ID, a.options, a.limit, s.clock.now()); err != nil {
			return err
		}
		noteChanges(ctx, changes)
		return nil
	})
	if err != nil {
		return Applied{}, err
	}
	s.logChange(ctx, "fleet applied", f)

	pointer, err := s.currentPointer(ctx, caller, f, staged.ring)
	if err != nil {
		return Applied{}, err
	}
	missing := s.files.warnOfMissing(ctx, fixedSecretNames(a.options.SecretFiles))
	pointer.Warnings = slices.Concat(a.parts.Open.Warnings, pointer.Warnings, a.warnings(staged.fleet, f), missing)
	pointer.Warnings = append(pointer.Warnings, repairs...)
	pointer.Readable = a.parts.Readable
	return Applied{FleetPointer: pointer, IsNew: staged.fleet.Revision == 0}, nil
}

// storeRevision returns a warning if it has replaced a damaged copy.
func (s *Fleets) storeRevision(ctx context.Context, a *validApply, staged stagedRevision) ([]string, error) {
	key := staged.fleet.RevisionKey(staged.revision)
	if err := s.records.putRevision(ctx, key, a.config, a.options); err != nil || staged.isNew {
		return nil, err
	}
	wasDamaged, err := s.records.repairRevision(ctx, staged.fleet, &staged.revision, a.config, a.options)
	if err != nil || !wasDamaged {
		return nil, err
	}
	noteChanges(ctx, true)
	noteDetail(ctx, "repaired")
	return []string{"the stored config was damaged, and has been replaced: check the disk or the bucket"}, nil
}

func (s *Fleets) validate(ctx context.Context, caller Caller, req ApplyRequest) (*validApply, error) {
	if err := fleet.CheckName(req.Name); err != nil {
		return nil, err
	}
	limit := cmp.Or(req.Limit, fleet.DefaultLimit)
	if limit < 1 || limit > fleet.MaxLimit {
		return nil, refusal.New(refusal.InvalidRequest, "`limit` must be from 1 to %d", fleet.MaxLimit)
	}
	config, options, err := s.validator.validate(ctx, caller, req.Config, req.Options, req.NoCheck)
	if err != nil {
		return nil, err
	}
	options.Seal, err = fleet.NormalizeSeal(options.Seal)
	if err != nil {
		return nil, err
	}
	//mutant:seal-needs-guard
	if err := checkGuarded(options); err != nil {
		return nil, err
	}
	if err := options.CheckProxy(); err != nil {
		return nil, err
	}
	parts, err := splitConfig(config, options, agent.SampleMachine())
	if err != nil {
		return nil, err
	}
	return &validApply{
		name: req.Name, caller: caller, config: config, parts: parts, options: options, limit: limit,
		unseal: req.Unseal, createOnly: req.CreateOnly,
	}, nil
}

// checkGuarded refuses a fleet that would release something to whoever has its pointer.
func checkGuarded(options fleet.Options) error {
	const message = "whoever reads a fleet's user data can check in, so `%s` needs `trust`, `requireRole` or `approve`"
	switch {
	case options.IsGuarded():
		return nil
	case options.IsSealed():
		return refusal.New(refusal.InvalidRequest, message, "seal")
	case len(options.SecretFiles) > 0:
		return refusal.New(refusal.InvalidRequest, message, "secretFiles")
	default:
		return nil
	}
}

// stagedRevision is a revision that its fleet's record names, and that is not current yet.
type stagedRevision struct {
	fleet    *fleet.Fleet
	revision fleet.Revision
	isNew    bool       // whether this request has named it
	ring     token.Ring // as it was loaded for this
}

// stageRevision names the revision in the fleet's record. It makes the record if there is none.
func (s *Fleets) stageRevision(ctx context.Context, a *validApply) (stagedRevision, error) {
	ctx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	ring, err := s.ring.load(ctx)
	if err != nil {
		return stagedRevision{}, err
	}
	var revision fleet.Revision
	var id string
	slot, err := s.records.Update(ctx, a.name, func(slot *fleetSlot) (err error) {
		id, err = machine.NewID(s.random) // rule 2: new on every attempt
		if err != nil {
			return err
		}
		f := slot.Record
		if f == nil {
			f = &fleet.Fleet{
				Name: a.name, ID: id, CreatedBy: a.caller.Identity, CreatedAt: s.clock.now(),
				Generations: []fleet.Generation{{Number: 1, KeyID: ring.Current().ID, Endpoint: a.caller.Endpoint}},
			}
		}
		if err := a.checkMayChange(f); err != nil {
			return err
		}
		if err := a.checkKeepsSeal(f); err != nil {
			return err
		}
		// A pointer that would be too large is refused before anything is stored.
		if _, err := newFleetPointer(f, ring.Current(), a.config.Kind, a.options.Network).Render(); err != nil {
			return err
		}
		revision, err = f.Stage(fleet.Revision{
			ID: id, InputDigest: a.digest(f), Kind: a.config.Kind, Sealed: a.options.IsSealed(),
			CreatedBy: a.caller.Identity, CreatedAt: s.clock.now(),
		})
		if err != nil {
			return err
		}
		slot.Record = f
		return nil
	})
	if err != nil {
		return stagedRevision{}, err
	}
	return stagedRevision{fleet: slot.Record, revision: revision, isNew: revision.ID == id, ring: ring}, nil
}

// checkMayChange refuses an apply that may only create, if the fleet is there with other input.
func (a *validApply) checkMayChange(f *fleet.Fleet) error {
	if !a.createOnly || f.State() != fleet.Active {
		return nil
	}
	if f.CurrentRevision().InputDigest != a.digest(f) || f.Limit != a.limit {
		return refusal.New(refusal.Exists,
			"fleet %s exists with another config or other options, and was left alone: choose another name", f.Name)
	}
	return nil
}

// checkKeepsSeal refuses to give away what the fleet seals now. An option that is left out returns to its
// default, so one forgotten flag would do that, and no warning afterwards could undo it.
func (a *validApply) checkKeepsSeal(f *fleet.Fleet) error {
	if a.unseal || f.State() == fleet.Revoked || !f.Options.IsSealed() {
		return nil
	}
	if !a.options.IsSealed() {
		return refusal.New(refusal.WrongState, "fleet %s is sealed, and without `seal` whoever reads its user data "+
			"would get the whole config: give `seal` again, or add `unseal` if you mean that", f.Name)
	}
	if dropped := provisioner.PatternsThatMatch(a.parts.Open, f.Options.Seal); len(dropped) > 0 {
		return refusal.New(refusal.WrongState, "fleet %s has `seal: %s`, and whoever reads its user data would "+
			"now get a file that matches it: give that again, or add `unseal` if you mean that", f.Name, dropped[0])
	}
	return nil
}

func (a *validApply) digest(f *fleet.Fleet) string {
	options, _ := json.Marshal(a.options) // strings and numbers always encode
	return revisionDigest(f, a.config.Data, options)
}
