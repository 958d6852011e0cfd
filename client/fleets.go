package client

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"kindling/api"
)

// ApplyFleet creates a fleet or brings it up to date.
func (a *Admin) ApplyFleet(ctx context.Context, name string, req api.ApplyFleet) (api.FleetPointer, error) {
	return named[api.FleetPointer](ctx, a, "PUT", "fleets", name, "", nil, req)
}

// Fleet returns one fleet, with its activity.
func (a *Admin) Fleet(ctx context.Context, name string) (api.Fleet, error) {
	return named[api.Fleet](ctx, a, "GET", "fleets", name, "", nil, nil)
}

// FleetPointer returns a fleet's current pointer.
func (a *Admin) FleetPointer(ctx context.Context, name string) (api.FleetPointer, error) {
	return named[api.FleetPointer](ctx, a, "POST", "fleets", name, "/pointer", nil, nil)
}

// RotateFleet gives a fleet a new pointer, and ends the old ones after the grace.
func (a *Admin) RotateFleet(ctx context.Context, name string, grace api.Duration) (api.FleetPointer, error) {
	return named[api.FleetPointer](ctx, a, "POST", "fleets", name, "/rotate", nil, api.RotateFleet{Grace: &grace})
}

// RevokeFleet ends a fleet's pointers and purges its config.
func (a *Admin) RevokeFleet(ctx context.Context, name string) (api.Fleet, error) {
	return named[api.Fleet](ctx, a, "POST", "fleets", name, "/revoke", nil, nil)
}

// DeleteFleet removes a fleet and returns it as it last was.
func (a *Admin) DeleteFleet(ctx context.Context, name string) (api.Fleet, error) {
	return named[api.Fleet](ctx, a, "DELETE", "fleets", name, "", nil, nil)
}

// Fleets returns every fleet, by name.
func (a *Admin) Fleets(ctx context.Context) ([]api.Fleet, error) {
	fleets := []api.Fleet{}
	err := gather(ctx, a, "fleets", url.Values{}, func(page api.FleetPage) string {
		fleets = append(fleets, page.Fleets...)
		return page.Next
	})
	slices.SortFunc(fleets, func(x, y api.Fleet) int { return cmp.Compare(x.Name, y.Name) })
	return fleets, err
}

// ApproveMachine lets an unapproved machine in.
func (a *Admin) ApproveMachine(ctx context.Context, name string, req api.Approve) (api.Machine, error) {
	return named[api.Machine](ctx, a, "POST", "machines", name, "/approve", nil, req)
}
