package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

type drain struct {
	*app
	yes bool
}

// drainResult counts what was revoked or deleted.
type drainResult struct {
	Fleets   int `json:"fleets"`
	Machines int `json:"machines"`
	Orphans  int `json:"orphans"`
}

func (a *app) drainCommand() *cobra.Command {
	c := &drain{app: a}
	cmd := a.newAdminCommand("drain", "Revoke and purge everything, before a teardown", c.run)
	cmd.Long = cmd.Short + ".\n\nThe records stay, with their receipts. Running machines go on running."
	addYesFlag(cmd, &c.yes)
	return cmd
}

func (c *drain) run(ctx context.Context, admin *client.Client, _ []string) error {
	fleets, err := c.collectUndrainedFleets(ctx, admin)
	if err != nil {
		return err
	}
	if !c.yes {
		if err := c.ask(ctx, admin, fleets); err != nil {
			return err
		}
	}
	result, err := c.revokeAndPurgeAll(ctx, admin, fleets)
	if err != nil {
		return err
	}
	return c.printResultOrLinef(result, "revoked %s and %s; no config is left in the store",
		formatCount(result.Fleets, "fleet"), formatCount(result.Machines, "machine"))
}

func (c *drain) ask(ctx context.Context, admin *client.Client, fleets []api.Fleet) error {
	machines, err := c.spoolMachines(ctx, admin, api.MachineFilter{}, isUndrained)
	if err != nil {
		return err
	}
	machines.close()
	return c.confirm(ctx, fmt.Sprintf("Revoke %s and %s at %s? No pointer will work again.",
		formatCount(len(fleets), "fleet"), machines, admin.Endpoint()))
}

// revokeAndPurgeAll revokes the fleets first, so that they make no more machines. Then it lists the
// machines afresh, to include any that the fleets made while the operator was being asked.
func (c *drain) revokeAndPurgeAll(ctx context.Context, admin *client.Client, fleets []api.Fleet) (drainResult, error) {
	fleetsErr := c.revokeFleets(ctx, admin, fleets)
	machines, err := c.spoolMachines(ctx, admin, api.MachineFilter{}, isUndrained)
	if err != nil {
		return drainResult{}, err
	}
	defer machines.close()
	revoked := 0
	machinesErr := machineBulk(func(m api.Machine) error {
		_, err := admin.RevokeMachine(ctx, m.Name)
		return err
	}).stream(c.app, machines.all(), func(api.Machine) { revoked++ })
	objects, reconcileErr := admin.Reconcile(ctx)
	if err := errors.Join(fleetsErr, machinesErr, reconcileErr, c.damageError()); err != nil {
		return drainResult{}, err
	}
	if objects.Kept > 0 {
		return drainResult{}, fmt.Errorf("the bucket still holds %s, created during the drain or not by Kindling: "+
			"stop what creates them and drain again", formatCount(objects.Kept, "object"))
	}
	return drainResult{Fleets: len(fleets), Machines: revoked, Orphans: objects.Deleted}, nil
}

// revokeFleets goes on after a failure. A fleet that has been deleted meanwhile is not a failure.
func (c *drain) revokeFleets(ctx context.Context, admin *client.Client, fleets []api.Fleet) error {
	_, err := bulk[api.Fleet]{
		noun:   "fleet",
		nameOf: func(f api.Fleet) string { return f.Name },
		act: func(f api.Fleet) error {
			_, err := admin.RevokeFleet(ctx, f.Name)
			return err
		},
		hasChanged: client.IsNotFound,
	}.run(c.app, fleets)
	return err
}

// isUndrained reports whether a machine still has a credential or a bundle.
func isUndrained(m api.Machine) bool { return m.State != api.StateRevoked || m.PurgedAt == nil }

// collectUndrainedFleets returns the fleets that are not revoked yet, or still have a config stored.
func (c *drain) collectUndrainedFleets(ctx context.Context, admin *client.Client) ([]api.Fleet, error) {
	fleets, err := collectFleets(ctx, admin)
	isDrained := func(f api.Fleet) bool { return f.State == api.FleetRevoked && len(f.Revisions) == 0 }
	return slices.DeleteFunc(fleets, isDrained), c.noteDamage(err)
}
