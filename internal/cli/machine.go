package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

// This file has the group `kindling machine` and its short commands. Each longer one has a file of its own.

func (a *app) machineGroup() *cobra.Command {
	return newGroup("machine", "Create, inspect and remove machines",
		a.machineCreateCommand(),
		a.machineListCommand(),
		a.machineShowCommand(),
		a.machineWaitCommand(),
		a.machineReceiptCommand(),
		a.machineApproveCommand(),
		a.machineRevokeCommand(),
		a.machineDeleteCommand(),
		a.machinePruneCommand(),
	)
}

func (a *app) machineShowCommand() *cobra.Command {
	return a.newAdminCommand("show NAME", "Show a machine and its timeline", a.showMachine)
}

func (a *app) showMachine(ctx context.Context, admin *client.Client, args []string) error {
	m, err := admin.Machine(ctx, args[0])
	if err != nil {
		return err
	}
	m = machineWithFlags(m)
	return a.printResult(m, func() { a.printMachineDetails(m) })
}

type machineApprove struct {
	*app
	request api.ApproveMachineRequest
}

func (a *app) machineApproveCommand() *cobra.Command {
	c := &machineApprove{app: a}
	cmd := a.newAdminCommand("approve NAME", "Register a machine that --approve is holding", c.run)
	cmd.Flags().StringVar(&c.request.KeyFingerprint, "fingerprint", "",
		"refuse unless its key has this `FINGERPRINT`, which the agent prints on the console")
	return cmd
}

func (c *machineApprove) run(ctx context.Context, admin *client.Client, args []string) error {
	m, err := admin.ApproveMachine(ctx, args[0], c.request)
	if err != nil {
		return err
	}
	m = machineWithFlags(m)
	return c.printResultOrLinef(m, "%s is %s, with key fingerprint %s", m.Name, m.State, m.KeyFingerprint)
}

func (a *app) machineRevokeCommand() *cobra.Command {
	const short = "End a machine's pointer and key, purge its bundle, and keep the record"
	return a.newAdminCommand("revoke NAME", short, a.revokeMachine)
}

func (a *app) revokeMachine(ctx context.Context, admin *client.Client, args []string) error {
	m, err := admin.RevokeMachine(ctx, args[0])
	if err != nil {
		return err
	}
	m = machineWithFlags(m)
	if err := a.printResultOrLinef(m, "%s is revoked; bundle: %s", m.Name, bundleState(m)); err != nil {
		return err
	}
	if m.PurgedAt == nil {
		return fmt.Errorf("the bundle of %s could not be deleted yet: "+
			"the sweep will retry, and the service's log has the cause", m.Name)
	}
	return nil
}
