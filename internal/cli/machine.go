package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

func (a *app) machineCommand() *cobra.Command {
	return group("machine", "Create, inspect and remove machines",
		a.createCommand(), a.listCommand(), a.showCommand(), a.waitCommand(), a.receiptCommand(),
		a.approveCommand(), a.revokeCommand(), a.deleteCommand(), a.pruneCommand())
}

func (a *app) createCommand() *cobra.Command {
	var d delivery
	var req api.CreateMachineRequest
	cmd := a.remote("create NAME", "Store a config and print the pointer for its user data", func(ctx context.Context, admin *client.Client, args []string) (err error) {
		if req.Config, req.Options, err = a.load(d); err != nil {
			return err
		}
		created, err := admin.CreateMachine(ctx, args[0], req)
		if err != nil {
			return err
		}
		m := created.Machine
		if !m.PointerWorks() {
			return fmt.Errorf("machine %s is %s, so its pointer is spent: add --replace for a new one", m.Name, m.State)
		}
		created.Warnings = allWithFlags(created.Warnings)
		a.warn(created.Warnings)
		a.sayf("%s is %s; its pointer works until %s", m.Name, m.State, stamp(m.ExpiresAt))
		return a.show(created, func() { a.write(created.Pointer) })
	})
	cmd.Long = cmd.Short + ".\n\nThe same input again prints the same pointer, as long as it is not spent."
	cmd.Example = "  kindling machine create web-1 --config web.ign --stack kindling > user-data"
	d.register(cmd)
	cmd.Flags().Var((*durationFlag)(&req.TTL), "ttl", "how long the pointer waits for its first fetch (default 24h, at most 30d)")
	cmd.Flags().BoolVar(&req.Replace, "replace", false, "revoke and purge a machine of this name first")
	return cmd
}

func stateFlag(cmd *cobra.Command, states *[]string, usage string) {
	cmd.Flags().StringSliceVar(states, "state", *states, usage)
	var all []string
	for _, state := range api.States() {
		all = append(all, string(state))
	}
	complete(cmd, "state", all...)
}

func fleetFlag(cmd *cobra.Command, filter *api.MachineFilter) {
	cmd.Flags().StringVar(&filter.Fleet, "fleet", "", "only machines of the fleet with this `NAME`")
}

func asStates(names []string) (states []api.State) {
	for _, name := range names {
		states = append(states, api.State(name))
	}
	return states
}

// listMachines returns every machine that matches, in the order of their names.
func listMachines(ctx context.Context, admin *client.Client, filter api.MachineFilter) ([]api.Machine, error) {
	machines, err := client.Collect(admin.Machines(ctx, filter))
	slices.SortFunc(machines, func(a, b api.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return machines, err
}

func (a *app) listCommand() *cobra.Command {
	var filter api.MachineFilter
	var states []string
	cmd := a.remote("list", "List machines", func(ctx context.Context, admin *client.Client, _ []string) error {
		filter.States = asStates(states)
		machines, err := listMachines(ctx, admin, filter)
		if err != nil {
			return err
		}
		return a.show(machines, func() { a.machineTable(machines) })
	})
	stateFlag(cmd, &states, "only machines in these `STATES`, separated by commas")
	fleetFlag(cmd, &filter)
	cmd.Flags().StringVar(&filter.Cluster, "cluster", "", "only machines of the cluster with this `NAME`")
	cmd.Flags().StringVar(&filter.InstanceID, "instance-id", "", "only the machine that this EC2 instance `ID` checked in as")
	cmd.Flags().Var((*pastTimeFlag)(&filter.Since), "since", "only machines created since then: an age like 2h, a date or a time")
	return cmd
}

func (a *app) showCommand() *cobra.Command {
	return a.remote("show NAME", "Show a machine and its timeline", func(ctx context.Context, admin *client.Client, args []string) error {
		m, err := admin.Machine(ctx, args[0])
		if err != nil {
			return err
		}
		return a.show(m, func() { a.describe(m) })
	})
}

func (a *app) approveCommand() *cobra.Command {
	var req api.ApproveMachineRequest
	cmd := a.remote("approve NAME", "Register a machine that --approve is holding", func(ctx context.Context, admin *client.Client, args []string) error {
		m, err := admin.ApproveMachine(ctx, args[0], req)
		if err != nil {
			return err
		}
		return a.show(m, func() { a.printf("%s is %s, with key fingerprint %s", m.Name, m.State, m.KeyFingerprint) })
	})
	cmd.Flags().StringVar(&req.KeyFingerprint, "fingerprint", "", "refuse unless its key has this `FINGERPRINT`, which the agent prints on the console")
	return cmd
}

func (a *app) revokeCommand() *cobra.Command {
	return a.remote("revoke NAME", "End a machine's pointer and key, purge its bundle, and keep the record", func(ctx context.Context, admin *client.Client, args []string) error {
		m, err := admin.RevokeMachine(ctx, args[0])
		if err != nil {
			return err
		}
		if err := a.show(m, func() { a.printf("%s is revoked; bundle: %s", m.Name, bundleState(m)) }); err != nil || m.PurgedAt != nil {
			return err
		}
		return fmt.Errorf("the bundle of %s could not be deleted yet: the sweep will retry, and the service's log has the cause", m.Name)
	})
}

func (a *app) deleteCommand() *cobra.Command {
	var release bool
	cmd := a.remote("delete NAME", "Revoke a machine, purge its bundle, and remove its record", func(ctx context.Context, admin *client.Client, args []string) error {
		m, err := admin.DeleteMachine(ctx, args[0], api.DeleteMachineRequest{})
		var result struct {
			*api.Machine
			*api.ReleaseInstancesResponse
		}
		if err == nil {
			result.Machine = &m
		}
		// A latch outlives its record, so it can be released after an earlier delete too.
		if release && (err == nil || api.ReasonOf(err) == api.ReasonNotFound) {
			released, errRelease := admin.ReleaseInstances(ctx, args[0])
			if errRelease != nil {
				return errRelease
			}
			a.sayf("instances released: %s", cmp.Or(strings.Join(released.Instances, ", "), "none"))
			if result.ReleaseInstancesResponse = &released; err != nil && len(released.Instances) > 0 {
				return a.show(result, func() {})
			}
		}
		if err != nil {
			return err
		}
		return a.show(result, func() { a.printf("%s is deleted, and its bundle purged", m.Name) })
	})
	cmd.Flags().BoolVar(&release, "release-instance", false, "let its EC2 instance check in as another machine, as after a reinstall")
	return cmd
}
