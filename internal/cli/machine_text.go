package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kindling/api"
	"kindling/internal/machine"
)

// This file prints machines for people to read.

// printMachineList prints a table that has the column HWID only if some machine has one.
func (a *app) printMachineList(machines *machineSpool) error {
	columns := func(cells ...string) []string {
		const hwidColumn = 6
		if machines.hasHWID {
			return cells
		}
		return slices.Delete(cells, hwidColumn, hwidColumn+1)
	}
	header := columns("NAME", "STATE", "FORMAT", "CREATED", "BUNDLE", "OUTCOME", "HWID", "NOTE")
	if machines.total == 0 && !a.json {
		a.printTable([][]string{header})
	}
	printer := newListPrinter(a, func(m api.Machine) []string {
		hwid := cmp.Or(m.HWID, "-") // an empty cell would shift the note, for awk
		return columns(m.Name, string(m.State), m.Format, formatTime(&m.CreatedAt), bundleState(m),
			string(m.Outcome()), hwid, formatTroubles(m))
	}, header...)
	for m, err := range machines.all() {
		if err == nil {
			err = printer.add(m)
		}
		if err != nil {
			return err
		}
	}
	printer.end()
	return nil
}

func bundleState(m api.Machine) string {
	switch {
	case m.PurgedAt != nil:
		return "purged"
	case m.PointerWorks():
		return "stored"
	default:
		return "purge due"
	}
}

// troubleEvents are the events that a listing notes.
var troubleEvents = []api.EventType{
	api.EventConflict, api.EventReplayRefused, api.EventCheckinRefused, api.EventHardwareChanged,
}

// formatTroubles lists what an operator should look into. The machine's own report comes last, so that
// no part of it can be mistaken for something that the service said.
func formatTroubles(m api.Machine) string {
	var troubles []string
	for _, eventType := range troubleEvents {
		if hasEvent(m, eventType) {
			troubles = append(troubles, strings.ReplaceAll(string(eventType), "-", " "))
		}
	}
	subject := "files"
	if m.Sealed != nil {
		subject = "sealed config"
	}
	if m.State == api.StateRegistered && releaseOf(m).state == api.FilesWithheld {
		troubles = append(troubles, subject+" withheld")
	}
	if whyReleaseIsDelayed(m) != "" {
		troubles = append(troubles, subject+" delayed")
	}
	if trouble := formatFileTrouble(m); trouble != "" {
		troubles = append(troubles, trouble)
	}
	if m.Reported != nil && m.Reported.Failed != "" {
		troubles = append(troubles, fmt.Sprintf("reports failed: %.60s", m.Reported.Failed))
	}
	return strings.Join(troubles, ", ")
}

func hasEvent(m api.Machine, eventType api.EventType) bool {
	return slices.ContainsFunc(m.Timeline, func(e api.Event) bool { return e.Type == eventType })
}

func (a *app) printMachineDetails(m api.Machine) {
	a.printLabeledValues(
		"Name", m.Name,
		"ID", m.ID,
		"State", string(m.State),
		"Format", strings.TrimSpace(m.Format+" "+m.Spec),
		"Fleet", formatFleetOrigin(m),
		"Hardware ID", m.HWID,
		"Cluster", m.Cluster,
		"Bundle", strings.TrimSpace(bundleState(m)+" "+formatTime(m.PurgedAt)),
		"Pointer works until", formatTime(m.ExpiresAt),
		"Key fingerprint", m.KeyFingerprint,
		"Required role", m.RequireRole,
		"Trust", m.Trust,
		"Instance", m.InstanceID,
		"Sealed config", formatSealedDelivery(m.Sealed),
		"Refresh secrets", yesOrEmpty(m.RefreshSecrets),
		"Status interval", m.StatusInterval,
		"Scrub", formatScrubResults(m),
		"Warning", formatCloneWarning(m),
	)
	if m.SecretFiles != nil {
		a.printSecretFiles(*m.SecretFiles)
		a.printFileVersions(*m.SecretFiles)
	}
	a.printFileFailures(m.FileFailures)
	a.printTimeline(m)
	if m.Reported != nil {
		a.printReportedStatus(*m.Reported)
	}
	if m.AttestationKey != nil {
		a.printAttestationKey(*m.AttestationKey)
	}
}

func yesOrEmpty(isSet bool) string {
	if isSet {
		return "yes"
	}
	return ""
}

func formatFleetOrigin(m api.Machine) string {
	if m.Fleet == "" {
		return ""
	}
	return fmt.Sprintf("%s, revision %d, pointer generation %d", m.Fleet, m.Revision, m.Generation)
}

func formatCloneWarning(m api.Machine) string {
	if !hasEvent(m, api.EventHardwareChanged) {
		return ""
	}
	return "it has reported from more than one piece of hardware, so its disk may have been cloned or moved"
}

func formatScrubResults(m api.Machine) string {
	var results []string
	for _, place := range slices.Sorted(maps.Keys(m.Scrub)) {
		results = append(results, place+": "+m.Scrub[place])
	}
	return strings.Join(results, ", ")
}

func (a *app) printSecretFiles(files api.SecretFileDelivery) {
	var rows [][]string
	for _, f := range files.List {
		secret := cmp.Or(files.FilledNames[f.Path], f.Secret)
		rows = append(rows, []string{f.Path, secret, strings.Join(f.Attributes(), ",")})
	}
	a.printSection("Secret files: "+string(files.State), rows, "none")
}

func (a *app) printReportedStatus(status api.ReportedStatus) {
	a.writeStdout("\nReported by the machine, and not verified\n")
	a.printLabeledValues(
		"  Last seen", formatTime(&status.LastSeenAt)+", or up to an hour later",
		"  Host name", status.Hostname,
		"  Addresses", strings.Join(status.Addresses, " "),
		"  OS", status.OS,
		"  SSH host key", status.SSHHostKey,
		"  Hardware hash", status.HardwareHash,
		"  Outcome", cmp.Or(string(status.Outcome), "none so far"),
		"  Failed steps", strings.Join(status.FailedSteps, " "),
		"  Failure message", status.Failed,
	)
}

func (a *app) printAttestationKey(key api.AttestationKey) {
	a.writeStdout("\nAttestation key, bound to this machine but not proven to be in a TPM\n")
	for line := range strings.Lines(key.Fingerprint + "\n" + key.PEM) {
		a.stdoutLinef("%s", strings.TrimSpace(line))
	}
}

func (a *app) printTimeline(m api.Machine) {
	var rows [][]string
	seen := map[api.EventType]int{}
	for _, e := range m.Timeline {
		seen[e.Type]++
		if seen[e.Type] == machine.MaxEventsPerType {
			e.Detail = strings.TrimSpace(e.Detail + " " + whereLaterEventsGo(e.Type))
		}
		elapsed := api.Duration(max(e.At.Sub(m.CreatedAt), 0).Round(time.Second))
		detail := a.advisor.complete(formatEventDetail(e))
		rows = append(rows, []string{formatTime(&e.At), "+" + elapsed.String(), string(e.Type), detail})
	}
	a.printSection("Timeline", rows, "none")
}

// whereLaterEventsGo is the note on the last event of a type that the timeline has room for.
func whereLaterEventsGo(eventType api.EventType) string {
	if eventType == api.EventHardwareChanged {
		return "(any later ones are not recorded)"
	}
	return "(any later ones are only in the log)"
}

// formatEventDetail writes "by CALLER from ADDRESS: DETAIL", without the parts that the event lacks.
func formatEventDetail(e api.Event) string {
	var sourceParts []string
	if e.By != "" {
		sourceParts = append(sourceParts, "by "+e.By)
	}
	if e.Address != "" {
		sourceParts = append(sourceParts, "from "+e.Address)
	}
	source := strings.Join(sourceParts, " ")
	if source != "" && e.Detail != "" {
		return source + ": " + e.Detail
	}
	return cmp.Or(e.Detail, source)
}
