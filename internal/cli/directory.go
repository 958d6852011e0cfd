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
	req := api.SetCluster{CAFingerprint: new("")}
	set := a.remote("set NAME", "Set the CA fingerprint that a cluster's machines are told", func(ctx context.Context, admin *client.Admin, args []string) error {
		c, err := admin.SetCluster(ctx, args[0], req)
		if err != nil {
			return err
		}
		return a.show(c, func() { a.printf("cluster %s has CA fingerprint %s", c.Name, cmp.Or(c.CAFingerprint, "(none)")) })
	})
	set.Flags().StringVar(req.CAFingerprint, "ca-fingerprint", "", "the `FINGERPRINT`, such as kubeadm's sha256:HASH; empty clears it")
	require(set, "ca-fingerprint")
	return group("cluster", "Say what the machines of a cluster are told", set)
}

func (a *app) directoryCommand() *cobra.Command {
	formats := []string{"json", "hosts", "known_hosts"}
	var format string
	cmd := a.remote("directory CLUSTER", "Print a cluster's registered machines", func(ctx context.Context, admin *client.Admin, args []string) error {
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
		return a.show(d, func() {
			for _, m := range d.Members {
				if format == "hosts" {
					for _, address := range m.Addresses {
						a.printf("%s %s", address, m.Name)
					}
				} else if m.PublicKey != "" {
					// By name only. With addresses, a machine could vouch for its key at another's.
					a.printf("%s %s", m.Name, m.PublicKey)
				}
			}
		})
	})
	cmd.Flags().StringVar(&format, "format", "json", "json, hosts or known_hosts")
	complete(cmd, "format", formats...)
	return cmd
}
