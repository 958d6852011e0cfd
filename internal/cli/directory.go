package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

func (a *app) clusterCommand() *cobra.Command {
	req := api.SetClusterRequest{CAFingerprint: new("")}
	set := a.remote("set NAME", "Set the CA fingerprint that a cluster's machines are told", func(ctx context.Context, admin *client.Client, args []string) error {
		c, err := admin.SetCluster(ctx, args[0], req)
		if err != nil {
			return err
		}
		return a.show(c, func() { a.printf("cluster %s has CA fingerprint %s", c.Name, cmp.Or(c.CAFingerprint, "(none)")) })
	})
	set.Flags().StringVar(req.CAFingerprint, "ca-fingerprint", "", "the `FINGERPRINT`, such as kubeadm's sha256:HASH; empty clears it")
	require(set, "ca-fingerprint")
	allowBlank(set, "ca-fingerprint")
	return group("cluster", "Say what the machines of a cluster are told", set)
}

func (a *app) directoryCommand() *cobra.Command {
	formats := []string{"json", "hosts", "known_hosts"}
	var format string
	cmd := a.remote("directory CLUSTER", "Print a cluster's registered machines", func(ctx context.Context, admin *client.Client, args []string) error {
		if !slices.Contains(formats, format) || a.json && format != "json" {
			return usageError("--format is json, hosts or known_hosts, and --json goes only with the first")
		}
		d, err := admin.Directory(ctx, args[0])
		if err != nil {
			return err
		}
		if len(d.Members) == 0 {
			a.sayf("cluster %s has no registered machine", d.Cluster)
		}
		a.json = format == "json"
		lines := d.KnownHostsLines()
		if format == "hosts" {
			lines = d.HostsLines()
		}
		return a.show(d, func() {
			for _, line := range lines {
				a.printf("%s", line)
			}
		})
	})
	cmd.Flags().StringVar(&format, "format", "json", "json, hosts or known_hosts")
	complete(cmd, "format", formats...)
	return cmd
}
