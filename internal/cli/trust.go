package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

// This file has the group `kindling trust` and its short commands.

func (a *app) trustGroup() *cobra.Command {
	return newGroup("trust", "Say which instances may check in, in any account or cloud",
		a.trustSetCommand(),
		a.newAdminCommand("list", "List trusts", a.listTrusts),
		a.newAdminCommand("show NAME", "Show a trust's whole rule", a.showTrust),
		a.newAdminCommand("delete NAME", "Remove a trust, unless a fleet or a waiting machine needs it", a.deleteTrust),
	)
}

func (a *app) listTrusts(ctx context.Context, admin *client.Client, _ []string) error {
	trusts, err := client.Collect(admin.Trusts(ctx))
	if err := a.noteDamage(err); err != nil {
		return err
	}
	slices.SortFunc(trusts, func(a, b api.Trust) int { return cmp.Compare(a.Name, b.Name) })
	return a.printResult(trusts, func() { a.printTrustTable(trusts) })
}

func (a *app) showTrust(ctx context.Context, admin *client.Client, args []string) error {
	trust, err := admin.Trust(ctx, args[0])
	if err != nil {
		return err
	}
	return a.printResult(trust, func() { a.printTrustDetails(trust) })
}

func (a *app) deleteTrust(ctx context.Context, admin *client.Client, args []string) error {
	trust, err := admin.DeleteTrust(ctx, args[0])
	if err != nil {
		return err
	}
	return a.printResultOrLinef(trust, "trust %s is deleted", trust.Name)
}
