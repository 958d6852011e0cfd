package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	"kindling/api"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

// revisionHeader is the first line of a revision's object, and the config is the rest. A machine's
// options and config come from one read, so it gets one whole revision.
type revisionHeader struct {
	Format  int64            `json:"format"`
	Kind    provisioner.Kind `json:"kind"`
	Options api.FleetOptions `json:"options"`
}

func encodeRevision(config provisioner.Config, options api.FleetOptions) []byte {
	header, _ := json.Marshal(revisionHeader{store.Format, config.Kind, options}) // strings and numbers always encode
	return slices.Concat(header, []byte("\n"), config.Data)
}

func (s *Service) loadRevision(ctx context.Context, f *fleet.Fleet, r *fleet.Revision) (provisioner.Config, api.FleetOptions, error) {
	data, err := s.Objects.Get(ctx, f.RevisionKey(*r))
	if err != nil {
		return provisioner.Config{}, api.FleetOptions{}, fmt.Errorf("reading %s: %w", f.RevisionKey(*r), err)
	}
	line, config, _ := bytes.Cut(data, []byte("\n"))
	var header revisionHeader
	if json.Unmarshal(line, &header) != nil || len(config) == 0 {
		return provisioner.Config{}, api.FleetOptions{}, fmt.Errorf("%s is damaged: delete it and apply the fleet again", f.RevisionKey(*r))
	}
	return provisioner.Config{Kind: header.Kind, Data: config}, header.Options, store.CheckFormat(header.Format)
}

// ApplyFleet creates a fleet or brings it up to date. The same input again changes nothing.
func (s *Service) ApplyFleet(ctx context.Context, c Caller, name string, req api.ApplyFleet) (out api.FleetPointer, isNew bool, err error) {
	config, err := s.validateFleet(c, name, &req)
	if err != nil {
		return out, false, err
	}
	staged, revision, ring, err := s.stage(ctx, c, name, config, req.FleetOptions)
	if err != nil {
		return out, false, err
	}
	if err := s.putObject(ctx, staged.RevisionKey(revision), encodeRevision(config, req.FleetOptions)); err != nil {
		return out, false, err
	}
	f, err := s.changeFleet(ctx, name, staged.ID, func(f *fleet.Fleet) error {
		return f.Promote(revision.ID, req.FleetOptions, req.Limit, s.now())
	})
	if err != nil {
		return out, false, err
	}
	s.announceFleet(ctx, "fleet applied", f)
	out, err = s.pointerOf(ctx, c, f, ring)
	out.Warnings = append(config.Warnings, out.Warnings...)
	if staged.Revision != 0 && req.RequireRole != "" && machine.RoleKey(req.RequireRole) != machine.RoleKey(staged.Options.RequireRole) {
		out.Warnings = append(out.Warnings, "instances that booted before this role was required are not latched, so a workload on one that has the role "+
			"can still get the secret files: run `kindling fleet rotate "+name+" --grace 0` now, and put the new pointer into user data")
	}
	if f.PointerKind.CarriesNetwork() && !config.CarriesNetwork() {
		out.Warnings = append(out.Warnings, "the pointer stays at Ignition spec 3.1.0, which is newer than this config: "+
			"for an image that reads only 3.0.0, run `kindling fleet rotate "+name+"` and use the new pointer")
	}
	return out, staged.Revision == 0, err
}

// validateFleet checks a request and puts it into its one spelling.
func (s *Service) validateFleet(c Caller, name string, req *api.ApplyFleet) (config provisioner.Config, err error) {
	if err := fleet.CheckName(name); err != nil {
		return config, err
	}
	if req.Limit = cmp.Or(req.Limit, fleet.DefaultLimit); req.Limit < 1 || req.Limit > fleet.MaxLimit {
		return config, refusal.New(refusal.InvalidRequest, "--limit must be from 1 to %d", fleet.MaxLimit)
	}
	if req.Format == provisioner.Raw {
		return config, refusal.New(refusal.InvalidRequest, "a fleet needs Ignition or cloud-init, which can follow a second pointer: create raw machines one by one")
	}
	if config, req.Options, err = s.validate(c, req.Config, req.Options, req.Template); err != nil {
		return config, err
	}
	if len(req.SecretFiles) > 0 && req.RequireRole == "" && !req.Approve {
		return config, refusal.New(refusal.InvalidRequest, "whoever reads a fleet's user data can check in, so --secret-file needs --require-role or --approve")
	}
	if proxy, _ := url.Parse(req.Proxy); proxy.User != nil {
		return config, refusal.New(refusal.InvalidRequest, "a fleet's --proxy cannot hold a password, which would stand in its record and its user data for good: "+
			"let the proxy admit the machines by address")
	}
	return config, nil
}

// stage names the revision in the fleet's record, making the record if there is none.
func (s *Service) stage(ctx context.Context, c Caller, name string, config provisioner.Config, options api.FleetOptions) (
	f *fleet.Fleet, revision fleet.Revision, ring token.Ring, err error,
) {
	ctx, cancel := context.WithTimeout(ctx, signingBudget)
	defer cancel()
	if ring, _, err = s.loadRing(ctx); err != nil {
		return nil, revision, nil, err
	}
	encoded, _ := json.Marshal(options) // strings and numbers always encode
	_, err = s.fleets().update(ctx, name, func(sl *fleetSlot) error {
		id, err := s.newID() // rule 2
		if err != nil {
			return err
		}
		f = cmp.Or(sl.Record, &fleet.Fleet{
			Name: name, ID: id, CreatedBy: c.Identity, CreatedAt: s.now(),
			Generations: []fleet.Generation{{Number: 1, KeyID: ring.Current().ID, Endpoint: c.Endpoint}},
		})
		if _, err := fleetPointer(f, ring.Current(), config.Kind, options.Network).Render(); err != nil {
			return err
		}
		// Keyed by the fleet's ID, since a fleet outlives signing keys.
		input := token.Key{Secret: f.ID}.Digest(config.Data, encoded)
		if revision, err = f.Stage(fleet.Revision{ID: id, Input: input, Kind: config.Kind, CreatedBy: c.Identity, CreatedAt: s.now()}); err == nil {
			sl.Record = f
		}
		return err
	})
	return f, revision, ring, err
}
