package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strconv"
	"strings"

	"kindling/api"
	"kindling/client"
	"kindling/internal/refusal"
)

// With --json, standard error is empty or holds one JSON object, which is written when the command ends:
// a problem if the command failed, and otherwise its warnings. This file makes that object.

// The reasons that only the command gives. docs/scripts.md explains each.
const (
	reasonTimeout            api.Reason = "timeout"
	reasonWithheld           api.Reason = "withheld"
	reasonProvisioningFailed api.Reason = "provisioning-failed"
	reasonPartialFailure     api.Reason = "partial-failure"
	reasonDamaged            api.Reason = "damaged"
	reasonNotConfirmed       api.Reason = "not-confirmed"
	reasonFile               api.Reason = "file"
	reasonUnreachable        api.Reason = "unreachable"
	reasonUnsupported        api.Reason = "unsupported"
	reasonInterrupted        api.Reason = "interrupted"
	reasonFailed             api.Reason = "failed"
)

const (
	maxFailuresPrinted   = 10
	maxFailuresInProblem = 100
)

// problem has the fields of api.Problem, and some that only the command knows.
type problem struct {
	Name      string    `json:"name,omitempty"` // of the machine, fleet or latch, in an entry of Errors
	Type      string    `json:"type"`
	Title     string    `json:"title"`
	Status    int       `json:"status,omitempty"` // left out if no HTTP answer is the cause
	Detail    string    `json:"detail"`
	RequestID string    `json:"requestId,omitempty"`
	ExitCode  int       `json:"exitCode,omitempty"`
	Errors    []problem `json:"errors,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
}

// isScripted reports whether a program reads standard error, which must then hold nothing but JSON.
func (a *app) isScripted() bool { return a.json && !isTerminal(a.Stderr) }

// reportItemFailure reports why one of a command's many machines, fleets or latches failed.
func (a *app) reportItemFailure(name string, err error) {
	if len(a.itemFailures) >= maxFailuresInProblem {
		return
	}
	p := a.problemOf(err)
	p.Name = name
	a.itemFailures = append(a.itemFailures, p)
	if a.json || len(a.itemFailures) > maxFailuresPrinted {
		return
	}
	message := errorMessage(err)
	if !strings.HasPrefix(message, name+" ") {
		message = name + ": " + message
	}
	a.stderrLinef("%s", message)
}

// printProblem prints the error that ended the command.
func (a *app) printProblem(err error, code int) {
	p := a.problemOf(err)
	p.ExitCode = code
	p.Errors = a.itemFailures
	p.Warnings = a.heldWarnings
	a.writeStderrJSON(p)
}

// printHeldWarnings prints the warnings of a command that has succeeded.
func (a *app) printHeldWarnings() {
	if len(a.heldWarnings) > 0 {
		a.writeStderrJSON(map[string][]string{"warnings": a.heldWarnings})
	}
}

// writeStderrJSON writes one line, so that it can follow the log of `kindling serve`.
func (a *app) writeStderrJSON(value any) {
	encoded, _ := encodeJSON(value, "", "") // Warnings and problems always encode.
	_, _ = fmt.Fprintln(a.Stderr, encoded)
}

func (a *app) problemOf(err error) problem {
	lines := strings.Split(strings.TrimSpace(errorMessage(err)), "\n")
	for i, line := range lines {
		lines[i] = a.readyToPrint(line)
	}
	detail := strings.Join(lines, "\n")

	_, hasOwnReason := errors.AsType[exitError](err)
	if answer, ok := errors.AsType[*api.Problem](err); ok && !hasOwnReason {
		p := problem{
			Type: answer.Type, Title: answer.Title, Status: answer.Status, Detail: detail, RequestID: answer.RequestID,
		}
		// A script would take the API's not-found to mean that a record is missing, and not the route.
		if client.IsUnsupported(answer) {
			p.Type = api.ProblemPrefix + string(reasonUnsupported)
		}
		return p
	}
	reason := string(a.localReasonOf(err))
	title := strings.ToUpper(reason[:1]) + strings.ReplaceAll(reason[1:], "-", " ")
	return problem{Type: api.ProblemPrefix + reason, Title: title, Detail: detail}
}

// localReasonOf gives a reason to an error that is no answer of the service.
func (a *app) localReasonOf(err error) api.Reason {
	exit, hasOwnReason := errors.AsType[exitError](err)
	_, isFileError := errors.AsType[*fs.PathError](err)
	dial, isNetworkError := errors.AsType[*net.OpError](err)
	switch {
	case hasOwnReason:
		return exit.reason
	case !a.commandLineAccepted:
		return api.ReasonInvalidRequest
	case errors.Is(err, context.Canceled):
		return reasonInterrupted
	case isFileError:
		return reasonFile
	case client.IsTransient(err), isNetworkError && dial.Op == "dial":
		return reasonUnreachable
	default:
		return cmp.Or(api.Reason(refusal.ReasonOf(err)), reasonFailed)
	}
}

// asksForJSON looks for --json in a command line that could not be parsed as far as that flag.
func asksForJSON(args []string) (asks bool) {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	for _, arg := range args {
		if arg == "--json" {
			asks = true
		} else if value, ok := strings.CutPrefix(arg, "--json="); ok {
			asks, _ = strconv.ParseBool(value)
		}
	}
	return asks
}
