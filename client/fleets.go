package client

import (
	"context"
	"iter"

	"kindling/api"
)

// ApplyFleet creates a fleet or brings it up to date, and returns its pointer. The same input again
// changes nothing, and a new config does not change the pointer.
func (c *Client) ApplyFleet(ctx context.Context, name string, req api.ApplyFleetRequest) (api.FleetPointer, error) {
	req.SecretFiles = markPerMachine(req.SecretFiles)
	return callNamed[api.FleetPointer](ctx, c, name, c.adminCall("PUT", "fleets/"+name).withBody(req))
}

// Fleet returns one fleet with its activity, or fails with [api.ReasonNotFound].
func (c *Client) Fleet(ctx context.Context, name string) (api.Fleet, error) {
	return callNamedInStints(ctx, c, name, c.adminCall("GET", "fleets/"+name), addActivity)
}

// FleetWithSecrets is like Fleet, and also says in Activity.Secrets who has which version of each secret. The service
// looks up each secret for that, so poll with Fleet.
func (c *Client) FleetWithSecrets(ctx context.Context, name string) (api.Fleet, error) {
	call := c.adminCall("GET", "fleets/"+name).withQuery("secrets", "true")
	return callNamedInStints(ctx, c, name, call, addActivity)
}

// Fleets lists every fleet, in no particular order. It reads a page at a time, as the loop needs it.
// An error ends the listing.
func (c *Client) Fleets(ctx context.Context) iter.Seq2[api.Fleet, error] {
	return pagedRecords(ctx, c, "fleet", c.adminCall("GET", "fleets"), func(page api.FleetPage) listed[api.Fleet] {
		return listed[api.Fleet]{page.Fleets, page.Damaged, page.Next}
	})
}

// FleetPointer returns a fleet's current pointer.
func (c *Client) FleetPointer(ctx context.Context, name string) (api.FleetPointer, error) {
	return callNamed[api.FleetPointer](ctx, c, name, c.adminCall("POST", "fleets/"+name+"/pointer"))
}

// RotateFleet gives a fleet a new pointer, and ends the old ones after req.Grace.
func (c *Client) RotateFleet(ctx context.Context, name string, req api.RotateFleetRequest) (api.FleetPointer, error) {
	call := c.adminCall("POST", "fleets/"+name+"/rotate").withBody(req).once(true)
	return callNamedInStints(ctx, c, name, call, keepLast[api.FleetPointer])
}

// RevokeFleet ends a fleet's pointers, purges its config, and revokes its machines that have not
// checked in.
func (c *Client) RevokeFleet(ctx context.Context, name string) (api.Fleet, error) {
	return callNamedInStints(ctx, c, name, c.adminCall("POST", "fleets/"+name+"/revoke"), keepLast[api.Fleet])
}

// DeleteFleet revokes a fleet and removes its record, which it returns as it last was. The records of
// its machines stay.
func (c *Client) DeleteFleet(ctx context.Context, name string) (api.Fleet, error) {
	return c.DeleteFleetWithID(ctx, name, "")
}

// DeleteFleetWithID is like DeleteFleet, but if id is not empty, it leaves a fleet with another ID alone
// and fails with [api.ReasonNotFound].
func (c *Client) DeleteFleetWithID(ctx context.Context, name, id string) (api.Fleet, error) {
	call := c.adminCall("DELETE", "fleets/"+name).withQuery("id", id).once(id == "")
	return callNamedInStints(ctx, c, name, call, keepLast[api.Fleet])
}
