package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

// This file has the group `kindling fleet`, and its commands that print no pointer.

func (a *app) fleetGroup() *cobra.Command {
	return newGroup("fleet", "Give many machines one user data, and each its own record",
		a.fleetApplyCommand(),
		a.fleetListCommand(),
		a.fleetShowCommand(),
		a.fleetPointerCommand(),
		a.fleetRotateCommand(),
		a.fleetRevokeCommand(),
		a.fleetDeleteCommand(),
	)
}

func (a *app) fleetListCommand() *cobra.Command {
	return a.newAdminCommand("list", "List fleets", a.listFleets)
}

func (a *app) listFleets(ctx context.Context, admin *client.Client, _ []string) error {
	fleets, err := collectFleets(ctx, admin)
	if err := a.noteDamage(err); err != nil {
		return err
	}
	return a.printResult(fleets, func() { a.printFleetTable(fleets) })
}

// collectFleets returns every fleet, in the order of their names.
func collectFleets(ctx context.Context, admin *client.Client) ([]api.Fleet, error) {
	fleets, err := client.Collect(admin.Fleets(ctx))
	for i, f := range fleets {
		fleets[i] = fleetWithFlags(f)
	}
	slices.SortFunc(fleets, func(a, b api.Fleet) int { return cmp.Compare(a.Name, b.Name) })
	return fleets, err
}

func (a *app) fleetShowCommand() *cobra.Command {
	const short = "Show a fleet: what its user data gives away, its machines, its limit, and recent refusals"
	return a.newAdminCommand("show NAME", short, a.showFleet)
}

func (a *app) showFleet(ctx context.Context, admin *client.Client, args []string) error {
	f, err := admin.FleetWithSecrets(ctx, args[0])
	if api.ReasonOf(err) == api.ReasonInvalidRequest { // as from a service that keeps no versions
		f, err = admin.Fleet(ctx, args[0])
	}
	if err != nil {
		return err
	}
	f = fleetWithFlags(f)
	return a.printResult(f, func() { a.printFleetDetails(f) })
}

func (a *app) fleetRevokeCommand() *cobra.Command {
	const short = "End a fleet's pointers, purge its config, and revoke its machines that have not checked in"
	return a.newAdminCommand("revoke NAME", short, a.revokeFleet)
}

func (a *app) revokeFleet(ctx context.Context, admin *client.Client, args []string) error {
	f, err := admin.RevokeFleet(ctx, args[0])
	if err != nil {
		return err
	}
	return a.printResultOrLinef(fleetWithFlags(f), "fleet %s is revoked, and its config purged", f.Name)
}

func (a *app) fleetDeleteCommand() *cobra.Command {
	const short = "Revoke a fleet and remove its record; its machines' records stay"
	return a.newAdminCommand("delete NAME", short, a.deleteFleet)
}

func (a *app) deleteFleet(ctx context.Context, admin *client.Client, args []string) error {
	f, err := admin.DeleteFleet(ctx, args[0])
	if err != nil {
		return err
	}
	return a.printResultOrLinef(fleetWithFlags(f), "fleet %s is deleted, and its config purged", f.Name)
}
