package machine_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"

	"kindling/internal/machine"
)

// Whatever a machine sends, what is stored is small, and no field can break a line of a hosts
// file, a known_hosts file, the agent's JSON or a terminal.
func FuzzStatus(f *testing.F) {
	for _, seed := range []string{
		`{"hostname":"a","addresses":["10.0.0.1","::ffff:10.0.0.1","FD00::1"],"os":"Debian é","failed":"\"no\""}`,
		`{"sshHostKey":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGtra2tra2tra2tra2tra2tra2tra2tra2tra2tra2tr"}`,
		`{"sshHostKey":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5\nAAAA","hostname":"\u212a","os":"\u001b[2J"}`,
		`{"addresses":["fe80::1%a b",""],"scrubbed":{"filesystem":"done"},"filesWritten":true}`,
		`{"outcome":"failed","failedSteps":["scripts-user","a b","var-lib\\x2dx.mount"],"hardwareHash":"AB"}`,
		`{"outcome":"ok\n","failedSteps":["\u001b[2J"]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var report machine.Report
		if err := json.Unmarshal(body, &report); err != nil {
			return
		}
		if err := json.Unmarshal(body, &report.Status); err != nil {
			return
		}
		trigger := machine.Trigger{At: time.Unix(1, 0)}
		m := &machine.Machine{
			State:     machine.Booting,
			FetchedAt: trigger.At,
			Deadline:  time.Unix(2, 0),
			Scrub:     map[string]string{"filesystem": "pending"},
		}
		if err := m.CheckIn(machine.Checkin{Trigger: trigger, Key: "key", Status: &report.Status}); err != nil {
			t.Fatalf("a status cost the check-in: %v", err)
		}
		atCheckin := m.Reported.Status
		if err := m.AcceptReport(trigger, machine.Report{Status: atCheckin}); err != nil {
			t.Fatalf("what was stored is not valid: %v", err)
		}
		_ = m.AcceptReport(trigger, report)
		for _, s := range []machine.Status{atCheckin, m.Reported.Status} {
			words := s.Hostname + strings.Join(s.Addresses, "") + strings.Replace(s.SSHHostKey, " ", "", 1)
			all := words + s.OS + s.Failed
			hasControl := strings.ContainsFunc(all, unicode.IsControl)
			hasSeparator := strings.ContainsAny(words, " \",\\#")
			hasNonASCII := strings.ContainsFunc(words, func(c rune) bool { return c > unicode.MaxASCII })
			if len(all) > 3200 || hasControl || hasSeparator || hasNonASCII {
				t.Fatalf("stored %+v", s)
			}
			outcome := string(s.Outcome) + strings.Join(s.FailedSteps, "") + s.HardwareHash
			if len(outcome) > 2700 || strings.ContainsFunc(outcome, func(c rune) bool { return c <= ' ' || c > '~' }) {
				t.Fatalf("stored %+v", s)
			}
		}
	})
}
