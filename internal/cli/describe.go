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

func (a *app) machineTable(machines []api.Machine) {
	rows := [][]string{{"NAME", "STATE", "FORMAT", "CREATED", "BUNDLE", "NOTE"}}
	for _, m := range machines {
		rows = append(rows, []string{m.Name, string(m.State), m.Format, stamp(&m.CreatedAt), bundleState(m), note(m)})
	}
	a.table(rows)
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

// note is what an operator should look into. What the machine itself says comes last, so that it
// cannot pass for anything else.
func note(m api.Machine) string {
	var notes []string
	for _, kind := range []api.EventType{api.EventConflict, api.EventReplayRefused, api.EventCheckinRefused} {
		if slices.ContainsFunc(m.Timeline, func(e api.Event) bool { return e.Type == kind }) {
			notes = append(notes, strings.ReplaceAll(string(kind), "-", " "))
		}
	}
	if m.SecretFiles != nil && m.SecretFiles.State == api.FilesWithheld && m.State == api.StateRegistered {
		notes = append(notes, "files withheld")
	}
	if filesDelay(m) != "" {
		notes = append(notes, "files delayed")
	}
	if m.Reported != nil && m.Reported.Failed != "" {
		notes = append(notes, fmt.Sprintf("reports failed: %.60s", m.Reported.Failed))
	}
	return strings.Join(notes, ", ")
}

// filesDelay is why a machine is still waiting for its secret files, if the service knows.
func filesDelay(m api.Machine) string {
	for _, e := range slices.Backward(m.Timeline) {
		if e.Type == api.EventFilesDelayed && m.SecretFiles != nil && m.SecretFiles.State == api.FilesReleased {
			return e.Detail
		}
	}
	return ""
}

func (a *app) describe(m api.Machine) {
	a.fields(
		"Name", m.Name,
		"ID", m.ID,
		"State", string(m.State),
		"Format", strings.TrimSpace(m.Format+" "+m.Spec),
		"Fleet", fleetOf(m),
		"Cluster", m.Cluster,
		"Bundle", strings.TrimSpace(bundleState(m)+" "+stamp(m.PurgedAt)),
		"Pointer works until", stamp(m.ExpiresAt),
		"Key fingerprint", m.KeyFingerprint,
		"Required role", m.RequireRole,
		"Instance", m.InstanceID,
		"Scrub", scrubOf(m),
	)
	if files := m.SecretFiles; files != nil {
		var rows [][]string
		for _, f := range files.List {
			rows = append(rows, []string{f.Path, f.Secret})
		}
		a.section("Secret files: "+string(files.State), rows, "none")
	}
	a.timeline(m)
	if r := m.Reported; r != nil {
		a.write("\nReported by the machine, and not verified\n")
		a.fields(
			"  Last seen", stamp(&r.LastSeenAt),
			"  Host name", r.Hostname,
			"  Addresses", strings.Join(r.Addresses, " "),
			"  OS", r.OS,
			"  SSH host key", r.SSHHostKey,
			"  Failed", r.Failed,
		)
	}
	if key := m.AttestationKey; key != nil {
		a.write("\nAttestation key, bound to this machine but not proven to be in a TPM\n")
		for line := range strings.Lines(key.Fingerprint + "\n" + key.PEM) {
			a.printf("%s", strings.TrimSpace(line))
		}
	}
}

func fleetOf(m api.Machine) string {
	if m.Fleet == "" {
		return ""
	}
	return fmt.Sprintf("%s, revision %d, pointer generation %d", m.Fleet, m.Revision, m.Generation)
}

func scrubOf(m api.Machine) string {
	var outcomes []string
	for _, target := range slices.Sorted(maps.Keys(m.Scrub)) {
		outcomes = append(outcomes, target+": "+m.Scrub[target])
	}
	return strings.Join(outcomes, ", ")
}

func (a *app) timeline(m api.Machine) {
	var rows [][]string
	repeats := map[api.EventType]int{}
	for _, e := range m.Timeline {
		if repeats[e.Type]++; repeats[e.Type] == machine.MaxEventsPerType {
			e.Detail = strings.TrimSpace(e.Detail + " (any later ones are only in the log)")
		}
		elapsed := api.Duration(max(e.At.Sub(m.CreatedAt), 0).Round(time.Second))
		rows = append(rows, []string{stamp(&e.At), "+" + elapsed.String(), string(e.Type), particulars(e)})
	}
	a.section("Timeline", rows, "none")
}

func particulars(e api.Event) string {
	e.Detail = withFlags(e.Detail)
	var who []string
	if e.By != "" {
		who = append(who, "by "+e.By)
	}
	if e.Address != "" {
		who = append(who, "from "+e.Address)
	}
	if len(who) > 0 && e.Detail != "" {
		return strings.Join(who, " ") + ": " + e.Detail
	}
	return cmp.Or(e.Detail, strings.Join(who, " "))
}
