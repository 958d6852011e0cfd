// Package cli is the kindling command. Results go to standard output, and all else to standard error.
//
// Each command has a function that defines its name, help and flags, and a method that does its work.
// A command with flags of its own keeps their values in a struct, and its work is that struct's run method.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"kindling/api"
)

// Env is what the command takes from its process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	// Hangups returns a channel that gets each SIGHUP, which from then on does not end the process. It may be nil.
	Hangups func() <-chan os.Signal
}

// app is the state of one run of the command.
type app struct {
	Env
	target target
	json   bool              // whether --json was given
	out    stickyErrorWriter // wraps Env.Stdout, and takes all that is written there

	advisor      advisor
	heldWarnings []string                    // they wait for the end, because a program reads standard error
	itemFailures []problem                   // of a command that acts on many items
	damaged      map[api.DiscardRequest]bool // the records that the command had to leave out

	// commandLineAccepted becomes true once the arguments and flags have passed their checks.
	commandLineAccepted bool
}

// Run runs the command and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	a := &app{Env: env, out: stickyErrorWriter{w: env.Stdout}}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // Cobra would read os.Args if it were given nil.
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.commandLineAccepted {
		a.json = asksForJSON(args)
	}
	if err != nil {
		return a.reportFailure(cmd, err, a.exitCodeOf(err))
	}
	if a.out.err != nil {
		return a.reportFailure(cmd, fmt.Errorf("writing the output: %w", a.out.err), exitFailed)
	}
	a.printHeldWarnings()
	return 0
}

func (a *app) rootCommand() *cobra.Command {
	root := newGroup("kindling", "Give a machine its first-boot config, then destroy the copy",
		a.demoCommand(),
		a.serveCommand(),
		a.checkCommand(),
		a.fetchCommand(),
		a.machineGroup(),
		a.fleetGroup(),
		a.trustGroup(),
		a.latchGroup(),
		a.clusterGroup(),
		a.directoryCommand(),
		a.auditCommand(),
		a.doctorCommand(),
		a.discardCommand(),
		a.backupCommand(),
		a.restoreCommand(),
		a.drainCommand(),
		a.keyGroup(),
		a.tokenGroup(),
		a.versionCommand(),
	)
	root.Long = root.Short + `.

Commands find a service by --stack (or KINDLING_STACK), or by --endpoint (or KINDLING_ENDPOINT)
with KINDLING_ADMIN_TOKEN. KINDLING_CA_FILE names a private CA to trust. A FILE may be - for
standard input. Start with: kindling demo`
	root.Version = buildVersion().Version
	root.PersistentFlags().BoolVar(&a.json, "json", false,
		"print the result as JSON, and an error as a problem document")
	root.PersistentPreRunE = a.checkFlags

	// Run prints errors itself.
	root.SilenceUsage = true
	root.SilenceErrors = true
	root.SetOut(&a.out)
	root.SetErr(a.Stderr)
	addCompletionCommand(root)
	return root
}

// checkFlags runs before every command. Cobra checks required and grouped flags too, but only after
// this hook, when their errors could no longer be told from a failure of the command's work.
func (a *app) checkFlags(cmd *cobra.Command, _ []string) error {
	err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), refuseBlankFlags(cmd))
	if err != nil {
		return err
	}
	a.commandLineAccepted = true
	a.advisor = newAdvisor(cmd)
	return nil
}
