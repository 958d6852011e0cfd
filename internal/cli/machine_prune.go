package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	machines, err := collectMachines(ctx, admin, api.MachineFilter{States: asStates(c.states), Fleet: c.fleet})
	if err != nil {
		return err
	}
	machines = slices.DeleteFunc(machines, c.isTooYoung)
	if c.dryRun {
		c.stderrLinef("would delete %s", formatMachineCount(machines))
		return c.printResult(machines, func() { c.printMachineTable(machines) })
	}
	if !c.yes && len(machines) > 0 {
		question := fmt.Sprintf("Delete %s and their receipts at %s?", formatMachineCount(machines), admin.Endpoint())
		if err := c.confirm(ctx, question); err != nil {
			return err
		}
	}
	deleted, deleteErr := c.forEachMachine(machines, func(m api.Machine) error {
		// The ID and the state protect a machine that was replaced, or has checked in, since the listing.
		_, err := admin.DeleteMachine(ctx, m.Name, api.DeleteMachineRequest{ID: m.ID, State: m.State})
		return err
	})
	printErr := c.printResultOrLinef(deleted, "deleted %s", formatCount(len(deleted), "machine"))
	return errors.Join(printErr, deleteErr)
}

func (c *machinePrune) isTooYoung(m api.Machine) bool {
	return !c.olderThan.IsZero() && m.CreatedAt.After(c.olderThan)
}
