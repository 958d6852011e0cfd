package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

type machineList struct {
	*app
	states []string
	filter api.MachineFilter
}

func (a *app) machineListCommand() *cobra.Command {
	c := &machineList{app: a}
	cmd := a.newAdminCommand("list", "List machines", c.run)
	addStateFlag(cmd, &c.states, "only machines in these `STATES`, separated by commas")
	addFleetFlag(cmd, &c.filter.Fleet)
	cmd.Flags().StringVar(&c.filter.Cluster, "cluster", "", "only machines of the cluster with this `NAME`")
	cmd.Flags().StringVar(&c.filter.InstanceID, "instance-id", "",
		"only the machine that the instance with this `ID` checked in as")
	cmd.Flags().StringVar(&c.filter.HWID, "hwid", "", "only machines that fetched with this hardware `ID`")
	cmd.Flags().StringVar((*string)(&c.filter.Outcome), "outcome", "",
		"only machines that reported this `OUTCOME` of their provisioning: ok, failed, or none so far")
	setCompletions(cmd, "outcome", string(api.OutcomeOK), string(api.OutcomeFailed), string(api.OutcomeNone))
	addPastTimeFlag(cmd, &c.filter.Since, "since", "only machines created since then: an age like 2h, a date or a time")
	return cmd
}

func (c *machineList) run(ctx context.Context, admin *client.Client, _ []string) error {
	c.filter.States = asStates(c.states)
	machines, err := c.spoolMachines(ctx, admin, c.filter, func(api.Machine) bool { return true })
	if err != nil {
		return err
	}
	defer machines.close()
	return c.printMachineList(machines)
}

// addStateFlag adds --state. Its default is what states holds now.
func addStateFlag(cmd *cobra.Command, states *[]string, usage string) {
	cmd.Flags().StringSliceVar(states, "state", *states, usage)
	var names []string
	for _, state := range api.States() {
		names = append(names, string(state))
	}
	setCompletions(cmd, "state", names...)
}

func addFleetFlag(cmd *cobra.Command, fleet *string) {
	cmd.Flags().StringVar(fleet, "fleet", "", "only machines of the fleet with this `NAME`")
}

func asStates(names []string) []api.State {
	var states []api.State
	for _, name := range names {
		states = append(states, api.State(name))
	}
	return states
}

// collectMachines returns every machine that matches and can be read, in the order of their names and ready to print.
func collectMachines(ctx context.Context, admin *client.Client, filter api.MachineFilter) ([]api.Machine, error) {
	machines, err := client.Collect(admin.Machines(ctx, filter))
	for i, m := range machines {
		machines[i] = machineWithFlags(m)
	}
	slices.SortFunc(machines, byName)
	if _, isDamage := errors.AsType[*client.DamagedError](err); isDamage {
		return machines, nil
	}
	return machines, err
}
