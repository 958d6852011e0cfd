package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kindling/client"
)

// This file makes the three kinds of command: one that needs no connection, one that calls a service
// as an operator, and a group that only holds other commands.

// runFunc is the work of a command.
type runFunc func(ctx context.Context, args []string) error

// adminRunFunc is the work of a command that calls a service as an operator.
type adminRunFunc func(ctx context.Context, admin *client.Client, args []string) error

// newCommand makes a command that takes exactly the arguments that its use line names.
func newCommand(use, short string, run runFunc) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: short,
		Args:  checkArgumentCount,
		RunE:  func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
	}
}

func checkArgumentCount(cmd *cobra.Command, args []string) error {
	wanted := strings.Fields(cmd.Use)[1:]
	if len(args) < len(wanted) {
		return fmt.Errorf("%s is missing", wanted[len(args)])
	}
	if len(args) > len(wanted) {
		return fmt.Errorf("too many arguments: the form is `%s`", cmd.Use)
	}
	return nil
}

// newAdminCommand is like newCommand, but adds the flags that name a service, and connects to that
// service before it runs.
func (a *app) newAdminCommand(use, short string, run adminRunFunc) *cobra.Command {
	cmd := newCommand(use, short, func(ctx context.Context, args []string) error {
		return a.connectAndRun(ctx, run, args)
	})
	a.target.addFlags(cmd)
	return cmd
}

func (a *app) connectAndRun(ctx context.Context, run adminRunFunc, args []string) error {
	admin, err := a.connect(ctx)
	if err != nil {
		return err
	}
	err = run(ctx, admin, args)
	if err == nil {
		err = a.damageError()
	}
	return a.target.withCredentialAdvice(err)
}

// newGroup makes a command that only holds others.
func newGroup(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	refuseUnknownSubcommands(cmd)
	cmd.AddCommand(children...)
	return cmd
}

// refuseUnknownSubcommands makes a misspelt subcommand an error. By default cobra prints the help and
// exits 0, which a script would take for success.
func refuseUnknownSubcommands(group *cobra.Command) {
	group.Args = checkNoArgumentIsLeft
	group.SuggestionsMinimumDistance = 2
	// Cobra checks the arguments only of a command that can run.
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

func checkNoArgumentIsLeft(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	suggestions := group.SuggestionsFor(args[0])
	if len(suggestions) > 0 {
		return fmt.Errorf("there is no command %q; did you mean %q?", args[0], suggestions[0])
	}
	return fmt.Errorf("there is no command %q", args[0])
}

// addCompletionCommand adds cobra's own group for shell completion. Call it after root.SetOut, because
// cobra keeps the writer that root has at this moment.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	refuseUnknownSubcommands(completion)
}
