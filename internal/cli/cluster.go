package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

func (a *app) clusterGroup() *cobra.Command {
	return newGroup("cluster", "Say what the machines of a cluster are told", a.clusterSetCommand())
}

type clusterSet struct {
	*app
	caFingerprint string
}

func (a *app) clusterSetCommand() *cobra.Command {
	c := &clusterSet{app: a}
	cmd := a.newAdminCommand("set NAME", "Set the CA fingerprint that a cluster's machines are told", c.run)
	cmd.Flags().StringVar(&c.caFingerprint, "ca-fingerprint", "",
		"the `FINGERPRINT`, such as kubeadm's sha256:HASH; empty clears it")
	markRequired(cmd, "ca-fingerprint")
	allowBlank(cmd, "ca-fingerprint")
	return cmd
}

func (c *clusterSet) run(ctx context.Context, admin *client.Client, args []string) error {
	cluster, err := admin.SetCluster(ctx, args[0], api.SetClusterRequest{CAFingerprint: &c.caFingerprint})
	if err != nil {
		return err
	}
	fingerprint := cmp.Or(cluster.CAFingerprint, "(none)")
	return c.printResultOrLinef(cluster, "cluster %s has CA fingerprint %s", cluster.Name, fingerprint)
}
