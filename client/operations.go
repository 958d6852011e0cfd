package client

import (
	"context"

	"kindling/api"
)

// Receipt returns the evidence of what became of a machine's bundle.
func (a *Admin) Receipt(ctx context.Context, name string) (api.Receipt, error) {
	return named[api.Receipt](ctx, a, "GET", "machines", name, "/receipt", nil, nil)
}

// Keys lists the signing keys.
func (a *Admin) Keys(ctx context.Context) (api.Keys, error) {
	return call[api.Keys](ctx, a, "GET", "keys", nil, nil)
}

// RotateKey adds a signing key.
func (a *Admin) RotateKey(ctx context.Context) (api.Keys, error) {
	return call[api.Keys](ctx, a, "POST", "keys", nil, nil)
}

// RetireKey removes a signing key.
func (a *Admin) RetireKey(ctx context.Context, id string) (api.Keys, error) {
	return named[api.Keys](ctx, a, "DELETE", "keys", id, "", nil, nil)
}

// Diagnose runs the checks that only the service can make.
func (a *Admin) Diagnose(ctx context.Context, req api.Diagnose) (api.Diagnosis, error) {
	return call[api.Diagnosis](ctx, a, "POST", "doctor", nil, req)
}

// Reconcile deletes every object that no record wants.
func (a *Admin) Reconcile(ctx context.Context) (api.Reconciled, error) {
	return call[api.Reconciled](ctx, a, "POST", "reconcile", nil, nil)
}
