package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"kindling/api"
	"kindling/client"
)

type machineResource struct{ base }

func (r *machineResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m machineModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	r.create(m.Name, &resp.Diagnostics, func(admin *client.Client) (id string, _ error) {
		config, err := m.checkConfig()
		if err != nil {
			return "", err
		}
		created, err := createMachine(ctx, admin, m, &resp.Diagnostics)
		if err != nil {
			return "", err
		}
		resp.Diagnostics.Append(warnings("machine "+created.Machine.Name, created.Warnings, config.Warnings)...)
		m.setRecord(created.Machine)
		m.Pointer = types.StringValue(created.Pointer)
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...) // the framework drops the write-only arguments
		resp.Diagnostics.Append(newMemo(config.Data).save(ctx, resp.Private)...)

		// The destroy of the machine that this one replaces may come later, or may not have had the argument yet.
		if m.ReleaseInstance.ValueBool() {
			err := releaseInstances(ctx, admin, m.Name.ValueString())
			resp.Diagnostics.Append(r.failed("release the instances of", m.Name, err))
		}
		return created.Machine.ID, nil
	})
}

func releaseInstances(ctx context.Context, admin *client.Client, name string) error {
	_, err := untilAnswered(ctx, func() (any, error) { return admin.ReleaseInstances(ctx, name) })
	return err
}

// createMachine returns a pointer that nothing has fetched yet.
func createMachine(
	ctx context.Context, admin *client.Client, m machineModel, diags *diag.Diagnostics,
) (none api.CreateMachineResponse, _ error) {
	name := m.Name.ValueString()
	request, err := m.request()
	if err != nil {
		return none, err
	}
	request.Replace = m.Replace.ValueBool()
	existingID, err := clearUnusedMachine(ctx, admin, name)
	if err != nil {
		return none, err
	}
	created, err := untilAnswered(ctx, func() (api.CreateMachineResponse, error) {
		return admin.CreateMachine(ctx, name, request)
	})
	switch {
	case api.ReasonOf(err) == api.ReasonExists:
		return none, errMachineTaken(name, "with another config, other options or a retired key")
	case err != nil:
		return none, err
	case created.Machine.State != api.StatePending:
		return none, errMachineTaken(name, "and is "+string(created.Machine.State)+", so its pointer is not fresh")
	case created.Machine.ID == existingID:
		diags.Append(warnOfExisting("machine", name))
	}
	return created, nil
}

// clearUnusedMachine deletes a machine of the name if it expired before any fetch. It returns the ID of any other.
func clearUnusedMachine(ctx context.Context, admin *client.Client, name string) (id string, err error) {
	existing, err := admin.Machine(ctx, name)
	if err != nil {
		return "", ignoreNotFound(err)
	}
	if existing.State != api.StateExpired || existing.FetchedAt != nil {
		return existing.ID, nil
	}
	_, err = admin.DeleteMachine(ctx, name, api.DeleteMachineRequest{ID: existing.ID})
	return "", ignoreNotFound(err)
}

func errMachineTaken(name, how string) error {
	return fmt.Errorf("machine %s exists %s: import it by its name, choose another name, or set `replace = true` "+
		"to revoke it, which create_before_destroy needs if the name stays the same", name, how)
}

// Read never drops a machine from the state. Its pointer is in the user data of an instance that may be healthy,
// and a new pointer would replace that instance.
func (r *machineResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if r.cannotRefresh(&resp.Diagnostics) {
		return
	}
	var m machineModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	admin := r.connect(&resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	isImport := m.ID.IsNull()
	record, err := admin.Machine(ctx, m.Name.ValueString())
	switch {
	case err != nil && (isImport || !client.IsNotFound(err)):
		resp.Diagnostics.Append(r.failed("read", m.Name, err))
		return
	case isImport && record.Fleet != "":
		err := fmt.Errorf("it came from fleet %s and has no pointer of its own: import the fleet", record.Fleet)
		resp.Diagnostics.Append(r.failed("import", m.Name, err))
		return
	case isImport || record.ID == m.ID.ValueString():
		m.setRecord(record)
	case !m.expiredUnused(): // one that expired unused stays so, and is still replaced
		resp.Diagnostics.Append(warnOfLostRecord(m, record))
		m.State = types.StringValue(stateDeleted)
	}
	if m.State.ValueString() == string(api.StateRevoked) {
		resp.Diagnostics.Append(warningf("A machine is revoked",
			"an operator revoked machine %s, so its pointer and its machine key are dead: %s",
			record.Name, renewAdvice))
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

const renewAdvice = "for a new pointer, apply with -replace and this resource's address"

// warnOfLostRecord returns nil for the usual case, a machine that booted and was pruned.
func warnOfLostRecord(m machineModel, successor api.Machine) diag.Diagnostic {
	switch {
	case successor.ID != "":
		return warningf("A machine was replaced outside this resource", "the name %s belongs to another machine now, "+
			"and the pointer in the state is dead: to manage the new one, remove this one from the state and import it",
			successor.Name)
	case m.State.ValueString() == string(api.StatePending):
		return warningf("A machine's record is gone", "machine %s was pending at the last refresh, "+
			"and has been deleted or pruned since: if it never booted, then %s", m.Name.ValueString(), renewAdvice)
	default:
		return nil
	}
}

// Update makes no request. ModifyPlan allows it only for changes that leave the record as it is.
func (r *machineResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m machineModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	applied := loadMemo(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	if applied.isImported() {
		config, err := m.checkConfig()
		if err != nil {
			resp.Diagnostics.Append(r.failed("import", m.Name, err))
			return
		}
		resp.Diagnostics.Append(newMemo(config.Data).save(ctx, resp.Private)...)
	}
	resp.State.Raw = req.Plan.Raw
}

func (r *machineResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m machineModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	r.destroy(m.Name, m.ID, &resp.Diagnostics, func(admin *client.Client) error {
		_, err := admin.DeleteMachine(ctx, m.Name.ValueString(), api.DeleteMachineRequest{ID: m.ID.ValueString()})
		err = ignoreNotFound(err)
		if err == nil && m.ReleaseInstance.ValueBool() {
			err = releaseInstances(ctx, admin, m.Name.ValueString())
		}
		return err
	})
}
