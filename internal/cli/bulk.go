package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"kindling/api"
	"kindling/client"
)

// bulkCalls stays under the concurrency quota of a new AWS account, which is 10.
const bulkCalls = 4

// confirm asks on standard error, and goes on only for a yes.
func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	_, _ = fmt.Fprintf(a.Stderr, "%s [y/N] ", inert(question))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(a.Stdin, 100)).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	}
	a.sayf("")
	return errors.New("nothing was changed: answer y, or add --yes")
}

func yesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask first")
}

// forMachines acts on every machine, whatever fails, and returns those on which it succeeded.
// One that was deleted or changed meanwhile is passed over.
func (a *app) forMachines(machines []api.Machine, act func(api.Machine) error) ([]api.Machine, error) {
	outcomes := make([]error, len(machines))
	var group errgroup.Group
	group.SetLimit(bulkCalls)
	for i, m := range machines {
		group.Go(func() error {
			outcomes[i] = act(m)
			return nil
		})
	}
	_ = group.Wait() // the errors are in outcomes
	done, failures := []api.Machine{}, 0
	for i, err := range outcomes {
		switch reason := api.ReasonOf(err); {
		case err == nil:
			done = append(done, machines[i])
		case reason != api.ReasonNotFound && reason != api.ReasonWrongState:
			if failures++; failures <= 10 {
				a.sayf("%s: %v", machines[i].Name, explain(err))
			}
		}
	}
	if failures > 0 {
		return done, fmt.Errorf("%s failed: the command is safe to run again", count(failures, "machine"))
	}
	return done, nil
}

func (a *app) pruneCommand() *cobra.Command {
	states := []string{string(api.StateExpired), string(api.StateRevoked), string(api.StateTerminated)}
	var filter api.MachineFilter
	var before time.Time
	var dryRun, yes bool
	cmd := a.remote("prune", "Delete the records of machines that are gone", func(ctx context.Context, admin *client.Client, _ []string) error {
		filter.States = asStates(states)
		machines, err := listMachines(ctx, admin, filter)
		if err != nil {
			return err
		}
		machines = slices.DeleteFunc(machines, func(m api.Machine) bool { return !before.IsZero() && m.CreatedAt.After(before) })
		what := fmt.Sprintf("%s (%s)", count(len(machines), "machine"), tally(machines))
		if dryRun {
			a.sayf("would delete %s", what)
			return a.show(machines, func() { a.machineTable(machines) })
		}
		if err := a.confirm(ctx, yes || len(machines) == 0, "Delete "+what+" and their receipts at "+admin.Endpoint()+"?"); err != nil {
			return err
		}
		deleted, err := a.forMachines(machines, func(m api.Machine) error {
			_, err := admin.DeleteMachine(ctx, m.Name, api.DeleteMachineRequest{ID: m.ID, State: m.State})
			return err
		})
		return errors.Join(a.show(deleted, func() { a.printf("deleted %s", count(len(deleted), "machine")) }), err)
	})
	stateFlag(cmd, &states, "only machines in these `STATES`")
	fleetFlag(cmd, &filter)
	cmd.Flags().Var((*pastTimeFlag)(&before), "older-than", "only machines created before then: an age like 30d, a date or a time")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list the machines and delete none")
	yesFlag(cmd, &yes)
	return cmd
}

// tally counts machines by state, as in "2 pending, 1 expired".
func tally(machines []api.Machine) string {
	counts := map[api.State]int{}
	for _, m := range machines {
		counts[m.State]++
	}
	return describeCounts(counts)
}

func describeCounts(counts map[api.State]int) string {
	var parts []string
	for _, state := range api.States() {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

// drainable lists the machines that still have a credential or a bundle.
func drainable(ctx context.Context, admin *client.Client) ([]api.Machine, error) {
	machines, err := listMachines(ctx, admin, api.MachineFilter{})
	return slices.DeleteFunc(machines, func(m api.Machine) bool { return m.State == api.StateRevoked && m.PurgedAt != nil }), err
}

func (a *app) drainCommand() *cobra.Command {
	var yes bool
	cmd := a.remote("drain", "Revoke and purge everything, before a teardown", func(ctx context.Context, admin *client.Client, _ []string) error {
		machines, err := drainable(ctx, admin)
		if err != nil {
			return err
		}
		fleets, err := listFleets(ctx, admin)
		if err != nil {
			return err
		}
		fleets = slices.DeleteFunc(fleets, func(f api.Fleet) bool { return f.State == api.FleetRevoked && len(f.Revisions) == 0 })
		question := fmt.Sprintf("Revoke %s and %s (%s) at %s? No pointer will work again.",
			count(len(fleets), "fleet"), count(len(machines), "machine"), tally(machines), admin.Endpoint())
		if err := a.confirm(ctx, yes, question); err != nil {
			return err
		}
		var errFleets error
		for _, f := range fleets { // first, so that they make no more machines
			if _, err := admin.RevokeFleet(ctx, f.Name); api.ReasonOf(err) != api.ReasonNotFound {
				errFleets = errors.Join(errFleets, err)
			}
		}
		if machines, err = drainable(ctx, admin); err != nil {
			return err
		}
		revoked, errRevoke := a.forMachines(machines, func(m api.Machine) error {
			_, err := admin.RevokeMachine(ctx, m.Name)
			return err
		})
		left, err := admin.Reconcile(ctx)
		if err := errors.Join(errFleets, errRevoke, err); err != nil {
			return err
		}
		if left.Kept > 0 {
			return fmt.Errorf("the bucket still holds %s, created during the drain or not by Kindling: stop what creates them and drain again", count(left.Kept, "object"))
		}
		return a.show(map[string]int{"fleets": len(fleets), "machines": len(revoked), "orphans": left.Deleted}, func() {
			a.printf("revoked %s and %s; no config is left in the store", count(len(fleets), "fleet"), count(len(revoked), "machine"))
		})
	})
	cmd.Long = cmd.Short + ".\n\nThe records stay, with their receipts. Running machines go on running."
	yesFlag(cmd, &yes)
	return cmd
}
