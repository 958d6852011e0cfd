package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kindling/client"
)

var directoryFormats = []string{"json", "hosts", "known_hosts"}

type directory struct {
	*app
	format string
}

func (a *app) directoryCommand() *cobra.Command {
	c := &directory{app: a}
	cmd := a.newAdminCommand("directory CLUSTER", "Print a cluster's registered machines", c.run)
	cmd.Flags().StringVar(&c.format, "format", "json", "json, hosts or known_hosts")
	setCompletions(cmd, "format", directoryFormats...)
	return cmd
}

func (c *directory) run(ctx context.Context, admin *client.Client, args []string) error {
	contradictsJSONFlag := c.json && c.format != "json"
	if !slices.Contains(directoryFormats, c.format) || contradictsJSONFlag {
		return usageErrorf("--format is json, hosts or known_hosts, and --json goes only with the first")
	}
	d, err := admin.Directory(ctx, args[0])
	if err != nil {
		return err
	}
	if len(d.Members) == 0 {
		c.stderrLinef("cluster %s has no registered machine", d.Cluster)
	}
	if c.format == "json" {
		return c.printJSON(d)
	}
	lines := d.KnownHostsLines()
	if c.format == "hosts" {
		lines = d.HostsLines()
	}
	for _, line := range lines {
		c.stdoutLinef("%s", line)
	}
	return nil
}
