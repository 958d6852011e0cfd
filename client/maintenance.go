package client

import (
	"context"

	"kindling/api"
)

// Keys lists the signing keys.
func (c *Client) Keys(ctx context.Context) (api.KeyRing, error) {
	return callJSON[api.KeyRing](ctx, c, c.adminCall("GET", "keys"))
}

// RotateKey adds a key, which signs new pointers from then on. Every existing pointer goes on working.
func (c *Client) RotateKey(ctx context.Context) (api.KeyRing, error) {
	return callJSON[api.KeyRing](ctx, c, c.adminCall("POST", "keys").once(true))
}

// RetireKey removes a signing key. It fails with [api.ReasonInUse] while a pointer needs the key, and
// with [api.ReasonTooSoon] for up to 71 seconds after the rotation that replaced it.
func (c *Client) RetireKey(ctx context.Context, id string) (api.KeyRing, error) {
	return callNamedInStints(ctx, c, id, c.adminCall("DELETE", "keys/"+id).once(true), keepLast[api.KeyRing])
}

// Diagnose runs the checks that only the service itself can make. A check that fails is a finding,
// and not an error.
func (c *Client) Diagnose(ctx context.Context, req api.DiagnoseRequest) (api.Diagnosis, error) {
	return callInStints(ctx, c, c.adminCall("POST", "doctor").withBody(req), addFindings)
}

// Reconcile deletes every stored object that no record wants.
func (c *Client) Reconcile(ctx context.Context) (api.ReconcileResponse, error) {
	add := func(total, part api.ReconcileResponse) api.ReconcileResponse {
		return api.ReconcileResponse{Deleted: total.Deleted + part.Deleted, Kept: total.Kept + part.Kept}
	}
	return callInStints(ctx, c, c.adminCall("POST", "reconcile"), add)
}

// Discard removes a record that cannot be read, and purges its configs. It fails with [api.ReasonNotFound] for any
// other record.
func (c *Client) Discard(ctx context.Context, req api.DiscardRequest) error {
	_, err := callJSON[api.DiscardRequest](ctx, c, c.adminCall("POST", "discard").withBody(req).once(true))
	return err
}
