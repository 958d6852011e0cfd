package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"kindling/api"
	"kindling/client"
	"kindling/internal/naming"
)

type trustResource struct{ base }

func (r *trustResource) ValidateConfig(
	ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse,
) {
	var m trustModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	resp.Diagnostics.Append(refuseBlanks(req.Config.Raw)...)
	if resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(checkName(m.Name, naming.Check))
	if isModelKnown(m.ruleModel) {
		_, err := m.rule()
		resp.Diagnostics.Append(failure(invalidArgument, err))
	}
}

func (r *trustResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m trustModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	r.create(m.Name, &resp.Diagnostics, func(admin *client.Client) (id string, _ error) {
		name := m.Name.ValueString()
		existing, err := admin.Trust(ctx, name)
		switch {
		case client.IsNotFound(err):
		case err != nil:
			return "", err
		case len(changes(m.ruleModel, newRuleModel(existing.TrustRule))) > 0:
			return "", errTaken(r.kind, name, "with another rule")
		default:
			resp.Diagnostics.Append(warnOfExisting(r.kind, name))
		}
		resp.Diagnostics.Append(r.set(ctx, admin, m, &resp.State)...)
		return name, nil
	})
}

func (r *trustResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m trustModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	admin := r.connect(&resp.Diagnostics)
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(r.set(ctx, admin, m, &resp.State)...)
	}
}

// set stores the trust in the service, and then in the state.
func (r *trustResource) set(
	ctx context.Context, admin *client.Client, m trustModel, state *tfsdk.State,
) diag.Diagnostics {
	rule, err := m.rule()
	if err != nil {
		return diag.Diagnostics{failure(invalidArgument, err)}
	}
	answer, err := admin.SetTrust(ctx, m.Name.ValueString(), api.SetTrustRequest{TrustRule: rule})
	if err != nil {
		return diag.Diagnostics{r.failed("set", m.Name, err)}
	}
	m.ID = m.Name
	return append(state.Set(ctx, m), warnings("trust "+answer.Trust.Name, answer.Warnings, nil)...)
}

func (r *trustResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if r.cannotRefresh(&resp.Diagnostics) {
		return
	}
	var m trustModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	admin := r.connect(&resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	record, err := admin.Trust(ctx, m.Name.ValueString())
	switch {
	case client.IsNotFound(err):
		resp.State.RemoveResource(ctx)
	case err != nil:
		resp.Diagnostics.Append(r.failed("read", m.Name, err))
	default:
		m.ID = m.Name
		takeDrift(&m.ruleModel, newRuleModel(record.TrustRule).withoutDefaultIssuer())
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (r *trustResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m trustModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	r.destroy(m.Name, m.ID, &resp.Diagnostics, func(admin *client.Client) error {
		_, err := untilAnswered(ctx, func() (api.Trust, error) { return admin.DeleteTrust(ctx, m.Name.ValueString()) })
		return ignoreNotFound(err)
	})
}
