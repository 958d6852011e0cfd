package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/retry"
)

func (a *app) waitCommand() *cobra.Command {
	timeout := api.Duration(30 * time.Minute)
	cmd := a.remote("wait NAME", "Wait until a machine has checked in and its bundle is purged", func(ctx context.Context, admin *client.Client, args []string) error {
		m, err := a.wait(ctx, admin, args[0], time.Duration(timeout))
		if m.Name != "" {
			if err := a.show(m, func() { a.printf("%s is %s; bundle: %s", m.Name, m.State, bundleState(m)) }); err != nil {
				return err
			}
		}
		return err
	})
	cmd.Long = cmd.Short + `.

Exit codes:
  0  registered (or delivered, for a raw config), purged, and with its secret files
  1  the service could not be asked, or there is no such machine
  3  the timeout passed first
  4  expired
  5  revoked, terminated, deleted or replaced
  6  registered, but its secret files were withheld`
	cmd.Flags().Var((*durationFlag)(&timeout), "timeout", "give up after this long; 0 waits for ever")
	allowBlank(cmd, "timeout")
	return cmd
}

// wait asks for the machine until it has an outcome. It returns the machine as it was last seen, or the
// zero value if the error says all that there is to say.
func (a *app) wait(ctx context.Context, admin *client.Client, name string, timeout time.Duration) (api.Machine, error) {
	start := time.Now()
	progress := progress{app: a, terminal: isTerminal(a.Stderr)}
	defer progress.clear()
	var last api.Machine
	var result error
	err := retry.Backoff(cmp.Or(timeout, retry.Forever)).Until(ctx, func() (done bool) {
		last, result = refresh(ctx, admin, name, last)
		if result != nil {
			return true
		}
		done, result = outcome(last)
		if !done {
			progress.update(last, time.Since(start))
		}
		return done
	})
	if errors.Is(err, retry.ErrTimeout) {
		return last, exitError{exitTimeout, fmt.Errorf("timed out after %s, %s", api.Duration(timeout), awaited(last))}
	}
	if err != nil {
		return api.Machine{}, err
	}
	return last, result
}

// refresh reads the machine again. Once it has been seen, a wait outlasts an outage of the service.
func refresh(ctx context.Context, admin *client.Client, name string, last api.Machine) (api.Machine, error) {
	m, err := admin.Machine(ctx, name)
	wasSeen := last.ID != ""
	isDeleted := api.ReasonOf(err) == api.ReasonNotFound
	isReplaced := err == nil && m.ID != last.ID
	switch {
	case wasSeen && (isDeleted || isReplaced):
		return api.Machine{}, exitError{exitRevoked, fmt.Errorf("%s was deleted or replaced during the wait", name)}
	case wasSeen && client.IsTransient(err):
		return last, nil
	default:
		return m, err
	}
}

func outcome(m api.Machine) (done bool, err error) {
	switch m.State {
	case api.StateRegistered, api.StateDelivered:
		if files := m.SecretFiles; files != nil && files.State == api.FilesWithheld {
			return true, exitError{exitWithheld, fmt.Errorf("%s is registered, but its secret files were withheld: %s", m.Name, files.Reason)}
		}
		return m.PurgedAt != nil && (m.SecretFiles == nil || m.SecretFiles.State == api.FilesDelivered), nil
	case api.StateExpired:
		return true, exitError{exitExpired, fmt.Errorf("%s expired: `kindling machine show %[1]s` tells how far it got", m.Name)}
	case api.StateRevoked, api.StateTerminated:
		return true, exitError{exitRevoked, fmt.Errorf("%s was %s", m.Name, m.State)}
	default:
		return false, nil
	}
}

func awaited(m api.Machine) string {
	switch m.State {
	case api.StatePending:
		return "waiting for the first fetch"
	case api.StateBooting:
		return "waiting for the check-in"
	case api.StateUnapproved:
		return "waiting for `kindling machine approve`"
	default:
		if delay := filesDelay(m); delay != "" {
			return "waiting for its secret files: " + delay
		}
		if m.PurgedAt != nil {
			return "waiting for the agent to confirm its secret files"
		}
		return "waiting for the purge"
	}
}

// progress keeps one live line on a terminal. In a log it writes a line for each change.
type progress struct {
	*app
	terminal bool
	shown    string
}

func (p *progress) update(m api.Machine, elapsed time.Duration) {
	line := inert(fmt.Sprintf("%s is %s, %s", m.Name, m.State, awaited(m)))
	if p.terminal {
		_, _ = fmt.Fprintf(p.Stderr, "\r\x1b[K%s (%s)", line, elapsed.Round(time.Second))
	} else if line != p.shown {
		p.sayf("%s", line)
	}
	p.shown = line
}

func (p *progress) clear() {
	if p.terminal && p.shown != "" {
		_, _ = fmt.Fprint(p.Stderr, "\r\x1b[K")
	}
}
