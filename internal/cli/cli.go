// Package cli is the kindling command. Results go to standard output, and all else to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/internal/refusal"
)

// Env is the process around the command.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

// The exit codes. They are public.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitTimeout  = 3
	exitExpired  = 4
	exitRevoked  = 5
	exitWithheld = 6
)

// exitError is an error with an exit code of its own.
type exitError struct {
	code int
	error
}

func usageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// app is one run of the command.
type app struct {
	Env
	target target
	json   bool
	out    checkedWriter
}

// Run runs the command and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	a := &app{Env: env, out: checkedWriter{w: env.Stdout}}
	root := a.root()
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), refuseBlankFlags(cmd))
		started = err == nil
		return err
	}
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	root.SetOut(&a.out)
	root.SetErr(env.Stderr)
	addCompletion(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil && a.out.err != nil {
		err, started = fmt.Errorf("writing the output: %w", a.out.err), true
	}
	if err == nil {
		return 0
	}
	code := exitFailed
	if exit, ok := errors.AsType[exitError](err); ok {
		code = exit.code
	} else if !started || isInvalidRequest(err) {
		code = exitUsage
	}
	for line := range strings.Lines(strings.TrimSpace(explain(err))) {
		a.sayf("kindling: %s", strings.TrimSuffix(line, "\n"))
	}
	if code == exitUsage {
		a.sayf("See `%s --help`.", cmd.CommandPath())
	}
	return code
}

// isInvalidRequest reports whether a value was refused, by the service or by a check that the command shares with it.
func isInvalidRequest(err error) bool {
	return api.ReasonOf(err) == api.ReasonInvalidRequest || refusal.ReasonOf(err) == refusal.InvalidRequest
}

func (a *app) root() *cobra.Command {
	root := group("kindling", "Give a machine its first-boot config, then destroy the copy",
		a.demoCommand(), a.serveCommand(), a.checkCommand(), a.fetchCommand(), a.machineCommand(), a.fleetCommand(),
		a.clusterCommand(), a.directoryCommand(), a.doctorCommand(), a.drainCommand(), a.keyCommand(), a.versionCommand())
	root.Long = root.Short + `.

Commands find a service by --stack (or KINDLING_STACK), or by --endpoint (or KINDLING_ENDPOINT)
with KINDLING_ADMIN_TOKEN. KINDLING_CA_FILE names a private CA to trust. A FILE may be - for
standard input. Start with: kindling demo`
	root.SilenceUsage, root.SilenceErrors, root.Version = true, true, buildVersion().Version
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	return root
}

// group makes a command that only holds others. Unlike cobra's default, a misspelt one is an error.
func group(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if close := cmd.SuggestionsFor(args[0]); len(close) > 0 {
				return fmt.Errorf("there is no command %q; did you mean %q?", args[0], close[0])
			}
			return fmt.Errorf("there is no command %q", args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}

// addCompletion adds cobra's own command, as strict as a group. It writes to the output that root has now.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	strict := group("", "")
	completion.Args, completion.RunE, completion.SuggestionsMinimumDistance = strict.Args, strict.RunE, strict.SuggestionsMinimumDistance
}

// command makes a command that takes exactly the arguments that its use line names.
func command(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	wanted := strings.Fields(use)[1:]
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < len(wanted) {
				return fmt.Errorf("%s is missing", wanted[len(args)])
			}
			if len(args) > len(wanted) {
				return fmt.Errorf("too many arguments: the form is `%s`", use)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
	}
}

func require(cmd *cobra.Command, flag string) {
	if err := cmd.MarkFlagRequired(flag); err != nil {
		panic(err) // the flag's name is a constant
	}
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	if err := cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)); err != nil {
		panic(err) // the flag's name is a constant
	}
}
