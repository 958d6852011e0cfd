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
	return callJSON[api.KeyRing](ctx, c, c.adminCall("POST", "keys"))
}

// RetireKey removes a signing key. It fails with [api.ReasonInUse] while a pointer needs the key, and
// with [api.ReasonTooSoon] for a few seconds after the rotation that replaced it.
func (c *Client) RetireKey(ctx context.Context, id string) (api.KeyRing, error) {
	return callNamed[api.KeyRing](ctx, c, id, c.adminCall("DELETE", "keys/"+id))
}

// Diagnose runs the checks that only the service itself can make. A check that fails is a finding,
// and not an error.
func (c *Client) Diagnose(ctx context.Context, req api.DiagnoseRequest) (api.Diagnosis, error) {
	return callJSON[api.Diagnosis](ctx, c, c.adminCall("POST", "doctor").withBody(req))
}

// Reconcile deletes every stored object that no record wants.
func (c *Client) Reconcile(ctx context.Context) (api.ReconcileResponse, error) {
	return callJSON[api.ReconcileResponse](ctx, c, c.adminCall("POST", "reconcile"))
}
