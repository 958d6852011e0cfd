package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"kindling/api"
	"kindling/client"
	"kindling/internal/machine"
)

type fleetResource struct{ base }

func (r *fleetResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m fleetModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	r.create(m.Name, &resp.Diagnostics, func(admin *client.Client) (id string, _ error) {
		name := m.Name.ValueString()
		existing, err := admin.Fleet(ctx, name)
		if ignoreNotFound(err) != nil {
			return "", err
		}
		p, applied, err := applyFleet(ctx, admin, m, true, &resp.Diagnostics)
		switch {
		case err != nil && existing.State == api.FleetRevoked:
			return "", errFleetTaken(name, "and is revoked")
		case api.ReasonOf(err) == api.ReasonExists:
			return "", errFleetTaken(name, "with another config or other options")
		case err != nil:
			return "", err
		case existing.State == api.FleetActive:
			resp.Diagnostics.Append(warnOfExisting(r.kind, name))
		}
		m.setRecord(p.Fleet)
		m.setPointer(p)
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...) // the framework drops the write-only arguments
		resp.Diagnostics.Append(applied.save(ctx, resp.Private)...)
		return p.Fleet.ID, nil
	})
}

func errFleetTaken(name, how string) error {
	return errors.Join(errTaken("fleet", name, how),
		errors.New("create_before_destroy can replace a fleet only under another name"))
}

// applyFleet uploads the fleet, and returns the memo by which a later plan knows this input.
func applyFleet(
	ctx context.Context, admin *client.Client, m fleetModel, createOnly bool, diags *diag.Diagnostics,
) (p api.FleetPointer, applied memo, err error) {
	config, err := m.checkConfig()
	if err != nil {
		return p, applied, err
	}
	readable, err := m.readablePart(config)
	if err != nil {
		return p, applied, err
	}
	request, err := m.request()
	if err != nil {
		return p, applied, err
	}
	request.CreateOnly = createOnly
	p, err = admin.ApplyFleet(ctx, m.Name.ValueString(), request)
	if err != nil {
		return p, applied, err
	}
	diags.Append(warnings("fleet "+p.Fleet.Name, p.Warnings, readable.Warnings)...)
	applied = newMemo(config.Data)
	applied.Revision = p.Revision
	applied.Family = familyOf(config.Kind)
	return p, applied, nil
}

func (r *fleetResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if r.cannotRefresh(&resp.Diagnostics) {
		return
	}
	var m fleetModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	admin := r.connect(&resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	record, err := admin.Fleet(ctx, m.Name.ValueString())
	switch {
	case client.IsNotFound(err):
		resp.State.RemoveResource(ctx)
		return
	case err != nil:
		resp.Diagnostics.Append(r.failed("read", m.Name, err))
		return
	case m.ID.IsNull():
		resp.Diagnostics.Append(memo{Family: familyOf(currentKind(record))}.save(ctx, resp.Private)...)
	case record.ID != m.ID.ValueString():
		resp.Diagnostics.Append(warningf("A fleet was replaced outside this resource", "the name %s belongs to "+
			"another fleet now, and the old pointer is dead: import the new fleet, or delete it", record.Name))
		resp.State.RemoveResource(ctx)
		return
	}
	resp.Diagnostics.Append(r.failed("read", m.Name, refreshFleet(ctx, admin, &m, record)))
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// refreshFleet brings the state up to date with the record. It asks for the pointer only if that has changed.
func refreshFleet(ctx context.Context, admin *client.Client, m *fleetModel, record api.Fleet) error {
	m.setRecord(record)
	if record.State != api.FleetActive {
		return nil
	}
	options := newOptionsModel(record.Options.Options)
	isSamePointer := m.Generation.ValueInt64() == int64(record.Generation) && !changesPointer(m.optionsModel, options)
	takeDrift(&m.optionsModel, options)
	takeDrift(&m.fleetSettings, newFleetSettings(record.Options.Template, record.Options.Seal, record.Limit))
	if isSamePointer {
		return nil
	}
	p, err := admin.FleetPointer(ctx, record.Name)
	m.setPointer(p)
	return err
}

func currentKind(record api.Fleet) machine.ConfigKind {
	kind := machine.ConfigKind{Format: record.Options.Format}
	for _, revision := range record.Revisions {
		if revision.Number == record.Revision {
			kind.Spec = revision.Spec
		}
	}
	return kind
}

// Update leaves the state as it was if any step fails. The next plan then repeats them all.
func (r *fleetResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var state, m, config fleetModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	before := loadMemo(ctx, req.Private, &resp.Diagnostics)
	admin := r.connect(&resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	m.Text, m.Base64 = config.Text, config.Base64
	if err := checkSameFleet(ctx, admin, state); err != nil {
		resp.Diagnostics.Append(r.failed("update", m.Name, err))
		return
	}
	p, applied, err := applyFleet(ctx, admin, m, false, &resp.Diagnostics)
	if err == nil && rotates(state, m, before) {
		p, err = rotateFleet(ctx, admin, m, &resp.Diagnostics)
	}
	if err != nil {
		resp.Diagnostics.Append(r.failed("update", m.Name, err))
		return
	}
	m.setRecord(p.Fleet)
	if m.Pointer.IsUnknown() {
		m.setPointer(p)
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	resp.Diagnostics.Append(applied.save(ctx, resp.Private)...)
}

// checkSameFleet keeps an old plan from overwriting another fleet, and from promising a pointer that has changed.
func checkSameFleet(ctx context.Context, admin *client.Client, state fleetModel) error {
	record, err := admin.Fleet(ctx, state.Name.ValueString())
	if ignoreNotFound(err) != nil {
		return err
	}
	if record.ID != state.ID.ValueString() {
		return errors.New("it was deleted after the plan was made: plan again")
	}
	isRotated := int64(record.Generation) != state.Generation.ValueInt64()
	if isRotated || changesPointer(state.optionsModel, newOptionsModel(record.Options.Options)) {
		return errors.New("its pointer has changed since the plan was made: plan again")
	}
	return nil
}

func rotateFleet(
	ctx context.Context, admin *client.Client, m fleetModel, diags *diag.Diagnostics,
) (api.FleetPointer, error) {
	grace, err := m.grace()
	if err != nil {
		return api.FleetPointer{}, err
	}
	p, err := untilAnswered(ctx, func() (api.FleetPointer, error) {
		return admin.RotateFleet(ctx, m.Name.ValueString(), api.RotateFleetRequest{Grace: &grace})
	})
	diags.Append(warnings("fleet "+p.Fleet.Name, p.Warnings, nil)...)
	return p, err
}

func (r *fleetResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m fleetModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	r.destroy(m.Name, m.ID, &resp.Diagnostics, func(admin *client.Client) error {
		_, err := admin.DeleteFleetWithID(ctx, m.Name.ValueString(), m.ID.ValueString())
		return ignoreNotFound(err)
	})
}
