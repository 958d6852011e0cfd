package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/retry"
)

type machineWait struct {
	*app
	timeout     api.Duration
	provisioned bool
}

func (a *app) machineWaitCommand() *cobra.Command {
	c := &machineWait{app: a, timeout: api.Duration(30 * time.Minute)}
	cmd := a.newAdminCommand("wait NAME", "Wait until a machine has checked in and its bundle is purged", c.run)
	cmd.Long = cmd.Short + `.

With --provisioned it also waits for the machine to report the outcome of its config. A raw config
has no agent to report one, and an agent of an earlier release never does.

Exit codes:
  0  registered (or delivered, for a raw config), purged, and with its secret files and
     its sealed config; with --provisioned, its outcome is also ok
  1  the service could not be asked, or there is no such machine
  2  the command line is wrong, or has --provisioned for a raw config
  3  the timeout passed first
  4  expired
  5  revoked, terminated, deleted or replaced
  6  registered, but its secret files or its sealed config were withheld
  7  with --provisioned, its outcome is failed`
	cmd.Flags().BoolVar(&c.provisioned, "provisioned", false,
		"also wait until the machine reports that its provisioning has ended")
	addDurationFlag(cmd, &c.timeout, "timeout", "give up after this long; 0 waits for ever")
	allowBlank(cmd, "timeout")
	return cmd
}

func (c *machineWait) run(ctx context.Context, admin *client.Client, args []string) error {
	m, waitErr := c.pollUntilOver(ctx, admin, args[0])
	if m.Name == "" {
		return waitErr
	}
	line := fmt.Sprintf("%s is %s; bundle: %s", m.Name, m.State, bundleState(m))
	if c.provisioned {
		line += "; outcome: " + string(m.Outcome())
	}
	if err := c.printResultOrLinef(m, "%s", line); err != nil {
		return err
	}
	return waitErr
}

// pollUntilOver reads the machine until its boot has succeeded or failed, or the timeout passes. It
// returns the machine as it was last seen, or the zero value if there is no machine to print.
func (c *machineWait) pollUntilOver(ctx context.Context, admin *client.Client, name string) (api.Machine, error) {
	progress := c.newProgressLine()
	defer progress.clear()
	var m api.Machine
	var readErr error
	timeout := cmp.Or(time.Duration(c.timeout), retry.Forever)
	err := retry.Backoff(timeout).Until(ctx, func() (done bool) {
		m, readErr = rereadMachine(ctx, admin, name, m)
		if readErr != nil || c.hasSucceeded(m) || c.failure(m) != nil {
			return true
		}
		progress.update(fmt.Sprintf("%s is %s, %s", m.Name, m.State, formatWaitingFor(m)))
		return false
	})
	switch {
	case errors.Is(err, retry.ErrTimeout):
		return m, exitErrorf(exitTimeout, "timed out after %s, %s", c.timeout, formatWaitingFor(m))
	case err != nil:
		return api.Machine{}, err
	case readErr != nil:
		return m, readErr
	default:
		return m, c.failure(m)
	}
}

func (c *machineWait) hasSucceeded(m api.Machine) bool {
	return hasBootSucceeded(m) && (!c.provisioned || m.Outcome() == api.OutcomeOK)
}

// failure returns the error, with its exit code, for a wait that cannot succeed any more. What the
// service knows comes before what the machine says.
func (c *machineWait) failure(m api.Machine) error {
	if !c.provisioned {
		return bootFailure(m)
	}
	return cmp.Or(bootFailure(m), provisioningFailure(m))
}

// rereadMachine returns the machine as it is now. If the service is down and the machine has been
// seen before, it returns last, so that a wait outlasts an outage.
func rereadMachine(ctx context.Context, admin *client.Client, name string, last api.Machine) (api.Machine, error) {
	m, err := admin.Machine(ctx, name)
	wasSeen := last.ID != ""
	isReplaced := err == nil && m.ID != last.ID
	switch {
	case wasSeen && (isNotFound(err) || isReplaced):
		return api.Machine{}, exitErrorf(exitRevoked, "%s was deleted or replaced during the wait", name)
	case wasSeen && client.IsTransient(err):
		return last, nil
	default:
		return machineWithFlags(m), err
	}
}

func isRegisteredOrDelivered(m api.Machine) bool {
	return m.State == api.StateRegistered || m.State == api.StateDelivered
}

func hasBootSucceeded(m api.Machine) bool {
	return isRegisteredOrDelivered(m) && m.PurgedAt != nil && releaseOf(m).isComplete()
}

// bootFailure returns the error, with its exit code, for a boot that has failed. For any other it returns nil.
func bootFailure(m api.Machine) error {
	r := releaseOf(m)
	switch {
	case isRegisteredOrDelivered(m) && r.state == api.FilesWithheld:
		return exitErrorf(exitWithheld,
			"%s is registered, but its %s %s withheld: %s", m.Name, r.what, r.verb, r.reason)
	case m.State == api.StateExpired:
		return exitErrorf(exitExpired, "%s expired: `kindling machine show %[1]s` tells how far it got", m.Name)
	case m.State == api.StateRevoked || m.State == api.StateTerminated:
		return exitErrorf(exitRevoked, "%s was %s", m.Name, m.State)
	default:
		return nil
	}
}

// provisioningFailure returns the error for a machine that reports a failure, or that has no agent to report.
func provisioningFailure(m api.Machine) error {
	switch {
	case m.Outcome() == api.OutcomeFailed:
		steps := cmp.Or(strings.Join(m.Reported.FailedSteps, ", "), "it names no step")
		return exitErrorf(exitProvisioningFailed, "%s reports that its provisioning failed: %s", m.Name, steps)
	case m.Outcome() == api.OutcomeNone && m.Format == api.FormatRaw:
		return usageErrorf("%s has a raw config, so it has no agent to report an outcome: drop --provisioned", m.Name)
	default:
		return nil
	}
}

func formatWaitingFor(m api.Machine) string {
	delay := whyReleaseIsDelayed(m)
	refusal := lastDetailOf(m, api.EventCheckinRefused)
	switch {
	case m.State == api.StatePending:
		return "waiting for the first fetch"
	case m.State == api.StateBooting && refusal != "":
		return "waiting for the check-in; one was refused: " + refusal
	case m.State == api.StateBooting:
		return "waiting for the check-in"
	case m.State == api.StateUnapproved:
		return "waiting for `kindling machine approve`"
	case hasBootSucceeded(m):
		return "waiting for the outcome of its provisioning"
	case delay != "":
		return "waiting for its " + releaseOf(m).what + ": " + delay
	case m.PurgedAt != nil:
		return "waiting for the agent to confirm its " + releaseOf(m).what
	default:
		return "waiting for the purge"
	}
}
