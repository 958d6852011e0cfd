package client

import (
	"context"
	"iter"
	"slices"
	"strings"

	"kindling/api"
)

// CreateMachine stores a config and returns the pointer for its user data.
//
// The same input again returns the same pointer, even after that is spent, so check
// Machine.PointerWorks. Other input under the same name fails with [api.ReasonExists], unless
// req.Replace is set.
func (c *Client) CreateMachine(
	ctx context.Context, name string, req api.CreateMachineRequest,
) (api.CreateMachineResponse, error) {
	req.SecretFiles = markPerMachine(req.SecretFiles)
	call := c.adminCall("PUT", "machines/"+name).withBody(req).once(req.Replace)
	return callNamed[api.CreateMachineResponse](ctx, c, name, call)
}

// MachinePointer returns what CreateMachine would for a machine that exists, and never stores anything. It
// fails with [api.ReasonNotFound] if there is no such machine, and with [api.ReasonExists] if that was
// made from other input. It ignores req.Replace.
func (c *Client) MachinePointer(
	ctx context.Context, name string, req api.CreateMachineRequest,
) (api.CreateMachineResponse, error) {
	req.SecretFiles = markPerMachine(req.SecretFiles)
	call := c.adminCall("POST", "machines/"+name+"/pointer").withBody(req)
	return callNamed[api.CreateMachineResponse](ctx, c, name, call)
}

// Machine returns one machine, or fails with [api.ReasonNotFound].
func (c *Client) Machine(ctx context.Context, name string) (api.Machine, error) {
	return callNamed[api.Machine](ctx, c, name, c.adminCall("GET", "machines/"+name))
}

// Machines lists the machines that match, in no particular order. It reads a page at a time, as the
// loop needs it. An error ends the listing, and a [*DamagedError] comes only at its end.
func (c *Client) Machines(ctx context.Context, filter api.MachineFilter) iter.Seq2[api.Machine, error] {
	// An empty state would be left out of the query, and the listing would have every machine.
	if slices.Contains(filter.States, "") {
		return failedListing[api.Machine](invalidRequest("a state in the filter is empty: name it, or leave it out"))
	}
	var states []string
	for _, state := range filter.States {
		states = append(states, string(state))
	}
	// The states go into one parameter, so that a signature does not depend on how a gateway orders
	// repeated ones.
	first := c.adminCall("GET", "machines").
		withQuery("state", strings.Join(states, ",")).
		withQuery("fleet", filter.Fleet).
		withQuery("cluster", filter.Cluster).
		withQuery("instanceId", filter.InstanceID).
		withQuery("hwid", filter.HWID).
		withQuery("outcome", string(filter.Outcome)).
		withTime("since", filter.Since)
	return pagedRecords(ctx, c, "machine", first, func(page api.MachinePage) listed[api.Machine] {
		return listed[api.Machine]{page.Machines, page.Damaged, page.Next}
	})
}

// Receipt returns the evidence of what became of a machine's bundle.
func (c *Client) Receipt(ctx context.Context, name string) (api.Receipt, error) {
	return callNamed[api.Receipt](ctx, c, name, c.adminCall("GET", "machines/"+name+"/receipt"))
}

// ApproveMachine registers a machine that Options.Approve is holding.
func (c *Client) ApproveMachine(ctx context.Context, name string, req api.ApproveMachineRequest) (api.Machine, error) {
	return callNamed[api.Machine](ctx, c, name, c.adminCall("POST", "machines/"+name+"/approve").withBody(req))
}

// RevokeMachine ends a machine's pointer and its machine key, and purges its bundle. The record stays.
// If the answer's PurgedAt is nil, the purge failed and the service will try it again.
func (c *Client) RevokeMachine(ctx context.Context, name string) (api.Machine, error) {
	return callNamed[api.Machine](ctx, c, name, c.adminCall("POST", "machines/"+name+"/revoke"))
}

// DeleteMachine revokes a machine, purges its bundle and removes its record. It returns the record as
// it last was.
func (c *Client) DeleteMachine(ctx context.Context, name string, req api.DeleteMachineRequest) (api.Machine, error) {
	call := c.adminCall("DELETE", "machines/"+name).withQuery("id", req.ID).withQuery("state", string(req.State))
	return callNamed[api.Machine](ctx, c, name, call.once(req.ID == ""))
}

// ReleaseInstances lets the instances of deleted machines that had the name check in again, as after
// a reinstall.
func (c *Client) ReleaseInstances(ctx context.Context, name string) (api.ReleaseInstancesResponse, error) {
	call := c.adminCall("DELETE", "machines/"+name+"/instances").once(true)
	return callNamed[api.ReleaseInstancesResponse](ctx, c, name, call)
}
