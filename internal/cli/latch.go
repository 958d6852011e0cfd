package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/identity"
)

// This file has the group `kindling latch` and its short commands.

// openLatchRisk is said before any latch is opened.
const openLatchRisk = "If an instance is still running, a pod on it can then check in as a new machine, " +
	"and get the sealed config and the secret files."

func (a *app) latchGroup() *cobra.Command {
	return newGroup("latch", "List and open the latches that tie each proven instance to one machine",
		a.newAdminCommand("list", "List latches", a.listLatches),
		a.latchOpenCommand(),
		a.latchPruneCommand(),
	)
}

func (a *app) listLatches(ctx context.Context, admin *client.Client, _ []string) error {
	latches, err := collectLatches(ctx, admin)
	if err := a.noteDamage(err); err != nil {
		return err
	}
	return a.printResult(latches, func() { a.printLatchTable(latches) })
}

// collectLatches returns every latch, in the order of their instances.
func collectLatches(ctx context.Context, admin *client.Client) ([]api.Latch, error) {
	latches, err := client.Collect(admin.Latches(ctx))
	slices.SortFunc(latches, func(a, b api.Latch) int { return cmp.Compare(a.Instance, b.Instance) })
	return latches, err
}

func (a *app) printLatchTable(latches []api.Latch) {
	rows := [][]string{{"INSTANCE", "MACHINE", "RECORD", "LATCHED", "NOTE"}}
	for _, l := range latches {
		record := "deleted"
		if l.MachineExists {
			record = "exists"
		}
		note := ""
		if l.DropAt != nil {
			note = "terminated, so the latch goes after " + formatTime(l.DropAt)
		}
		rows = append(rows, []string{l.Instance, l.Machine, record, cmp.Or(formatTime(l.LatchedAt), "unknown"), note})
	}
	a.printTable(rows)
}

// checkInstanceID does not repeat the text, which could be a secret in the wrong place.
func checkInstanceID(text string) error {
	if identity.IsAnyInstanceID(text) {
		return nil
	}
	return errors.New("expected an instance's ID as `kindling latch list` shows it, " +
		"like i-0123456789abcdef0, gcp:PROJECT:ID, oidc:ISSUER:VALUE or tpm:HASH")
}

type latchOpen struct {
	*app
	yes bool
}

func (a *app) latchOpenCommand() *cobra.Command {
	c := &latchOpen{app: a}
	cmd := a.newAdminCommand("open INSTANCE", "Let an instance check in as a new machine, as after a reinstall", c.run)
	cmd.Long = cmd.Short + ".\n\nDelete the machine that the latch holds first.\n" + openLatchRisk
	addYesFlag(cmd, &c.yes)
	return cmd
}

func (c *latchOpen) run(ctx context.Context, admin *client.Client, args []string) error {
	instance := args[0]
	if err := checkInstanceID(instance); err != nil {
		return usageErrorf("%w", err)
	}
	if !c.yes {
		c.stderrLinef("%s", openLatchRisk)
		if err := c.confirm(ctx, fmt.Sprintf("Open the latch of %s at %s?", instance, admin.Endpoint())); err != nil {
			return err
		}
	}
	latch, err := admin.OpenLatch(ctx, api.OpenLatchRequest{Instance: instance})
	if err != nil {
		return err
	}
	return c.printResultOrLinef(latch, "the latch of %s is open; it held %s", latch.Instance, latch.Machine)
}
