package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

func (a *app) tokenGroup() *cobra.Command {
	return newGroup("token", "Give each person or program a token of its own for `kindling serve`",
		a.tokenCreateCommand(),
		a.newServeOnlyCommand("list", "List the named tokens", a.listTokens),
		a.newServeOnlyCommand("revoke NAME", "Stop a token from working, from its next request on", a.revokeToken),
	)
}

// newServeOnlyCommand is newAdminCommand for a command that has nothing to do on a stack.
func (a *app) newServeOnlyCommand(use, short string, run adminRunFunc) *cobra.Command {
	return a.newAdminCommand(use, short, func(ctx context.Context, admin *client.Client, args []string) error {
		if a.target.stack != nil {
			return usageErrorf("a stack has no named tokens, because IAM names its callers: " +
				"attach the policy in its output OperatorPolicyArn or ViewerPolicyArn to a role")
		}
		return run(ctx, admin, args)
	})
}

type createToken struct {
	*app
	role string
}

func (a *app) tokenCreateCommand() *cobra.Command {
	c := &createToken{app: a}
	cmd := a.newServeOnlyCommand("create NAME", "Print a new token for KINDLING_ADMIN_TOKEN, this once", c.run)
	cmd.Flags().StringVar(&c.role, "role", "",
		"the `ROLE` of its holder: operator, or viewer, who changes nothing and gets no pointer")
	markRequired(cmd, "role")
	return cmd
}

func (c *createToken) run(ctx context.Context, admin *client.Client, args []string) error {
	created, err := admin.CreateToken(ctx, args[0], api.CreateTokenRequest{Role: api.Role(c.role)})
	if err != nil {
		return err
	}
	return c.printResult(created, func() {
		c.stdoutLinef("%s", created.Token)
		c.stderrLinef("This token is not shown again. The audit trail calls its holder %s.", created.Identity)
	})
}

func (a *app) listTokens(ctx context.Context, admin *client.Client, _ []string) error {
	tokens, err := client.Collect(admin.Tokens(ctx))
	if err := a.noteDamage(err); err != nil {
		return err
	}
	slices.SortFunc(tokens, func(a, b api.NamedToken) int { return cmp.Compare(a.Name, b.Name) })
	return a.printResult(tokens, func() { a.printTokenTable(tokens) })
}

func (a *app) printTokenTable(tokens []api.NamedToken) {
	rows := [][]string{{"NAME", "ROLE", "CREATED"}}
	for _, token := range tokens {
		rows = append(rows, []string{token.Name, string(token.Role), formatTime(&token.CreatedAt)})
	}
	a.printTable(rows)
}

func (a *app) revokeToken(ctx context.Context, admin *client.Client, args []string) error {
	token, err := admin.RevokeToken(ctx, args[0])
	if err != nil {
		return err
	}
	return a.printResultOrLinef(token, "token %s is revoked", token.Name)
}
