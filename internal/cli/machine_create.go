package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

type machineCreate struct {
	*app
	delivery deliveryFlags
	ttl      api.Duration
	replace  bool
}

func (a *app) machineCreateCommand() *cobra.Command {
	c := &machineCreate{app: a}
	cmd := a.newAdminCommand("create NAME", "Store a config and print the pointer for its user data", c.run)
	cmd.Long = cmd.Short + ".\n\nThe same input again prints the same pointer, as long as it is not spent."
	cmd.Example = "  kindling machine create web-1 --config web.ign --stack kindling > user-data"
	c.delivery.addTo(cmd)
	addDurationFlag(cmd, &c.ttl, "ttl", "how long the pointer waits for its first fetch (default 24h, at most 30d)")
	cmd.Flags().BoolVar(&c.replace, "replace", false, "revoke and purge a machine of this name first")
	refuseSealFlag(cmd)
	return cmd
}

// refuseSealFlag adds a hidden --seal that only says why the command has none.
func refuseSealFlag(cmd *cobra.Command) {
	cmd.Flags().StringArray("seal", nil, "")
	seal := cmd.Flags().Lookup("seal")
	seal.Hidden = true
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !seal.Changed {
			return nil
		}
		return usageErrorf("--seal is for `kindling fleet apply`: a single machine needs none, " +
			"because its pointer is spent and its config purged at its check-in")
	}
}

func (c *machineCreate) run(ctx context.Context, admin *client.Client, args []string) error {
	config, options, err := c.readConfigAndOptions(c.delivery)
	if err != nil {
		return err
	}
	request := api.CreateMachineRequest{
		Config: config, Options: options, TTL: c.ttl, Replace: c.replace, NoCheck: c.delivery.noCheck,
	}
	created, err := admin.CreateMachine(ctx, args[0], request)
	if err != nil {
		return err
	}
	m := created.Machine
	if !m.PointerWorks() {
		return fmt.Errorf("machine %s is %s, so its pointer is spent: add --replace for a new one", m.Name, m.State)
	}
	created.Machine = machineWithFlags(m)
	created.Warnings = allWithFlags(created.Warnings)
	c.printWarnings(created.Warnings)
	c.stderrLinef("%s is %s; its pointer works until %s", m.Name, m.State, formatTime(m.ExpiresAt))
	return c.printResult(created, func() { c.writeStdout(created.Pointer) })
}
