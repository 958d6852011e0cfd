package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

type machinePrune struct {
	*app
	states    []string
	fleet     string
	olderThan time.Time
	dryRun    bool
	yes       bool
}

func (a *app) machinePruneCommand() *cobra.Command {
	c := &machinePrune{
		app:    a,
		states: []string{string(api.StateExpired), string(api.StateRevoked), string(api.StateTerminated)},
	}
	cmd := a.newAdminCommand("prune", "Delete the records of machines that are gone", c.run)
	addStateFlag(cmd, &c.states, "only machines in these `STATES`")
	addFleetFlag(cmd, &c.fleet)
	addPastTimeFlag(cmd, &c.olderThan, "older-than",
		"only machines created before then: an age like 30d, a date or a time")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "list the machines and delete none")
	addYesFlag(cmd, &c.yes)
	return cmd
}

func (c *machinePrune) run(ctx context.Context, admin *client.Client, _ []string) error {
	filter := api.MachineFilter{States: asStates(c.states), Fleet: c.fleet}
	machines, err := c.spoolMachines(ctx, admin, filter, c.isOldEnough)
	if err != nil {
		return err
	}
	defer machines.close()
	if c.dryRun {
		c.stderrLinef("would delete %s", machines)
		return c.printMachineList(machines)
	}
	if !c.yes && machines.total > 0 {
		question := fmt.Sprintf("Delete %s and their receipts at %s?", machines, admin.Endpoint())
		if err := c.confirm(ctx, question); err != nil {
			return err
		}
	}
	return c.deleteAll(ctx, admin, machines)
}

func (c *machinePrune) deleteAll(ctx context.Context, admin *client.Client, machines *machineSpool) error {
	asJSON := newListPrinter[api.Machine](c.app, nil)
	deleted := 0
	err := machineBulk(func(m api.Machine) error {
		// The ID and the state protect a machine that was replaced, or has checked in, since the listing.
		_, err := admin.DeleteMachine(ctx, m.Name, api.DeleteMachineRequest{ID: m.ID, State: m.State})
		return err
	}).stream(c.app, machines.all(), func(m api.Machine) {
		deleted++
		if c.json {
			_ = asJSON.add(m) // Run reports output that could not be written.
		}
	})
	if c.json {
		asJSON.end()
	} else {
		c.stdoutLinef("deleted %s", formatCount(deleted, "machine"))
	}
	return err
}

func (c *machinePrune) isOldEnough(m api.Machine) bool {
	return c.olderThan.IsZero() || !m.CreatedAt.After(c.olderThan)
}
