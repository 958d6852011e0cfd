package cli_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

var failedBoot = api.Status{Outcome: api.OutcomeFailed, FailedSteps: []string{"scripts-user", `a\x2db.mount`}}

// bootForReports boots a machine from the pointer, and returns a function that reports its status.
func bootForReports(w *World, pointer string) (report func(api.Status)) {
	m := w.Machine(pointer)
	credential := m.Credential(w.Boot(m).Name)
	return func(status api.Status) {
		Must(w.Admin.ReportStatus(w.T.Context(), credential, api.StatusRequest{Status: status}))(w.T)
	}
}

// createPointer creates a machine with the flags, and returns its pointer.
func createPointer(s *shell, nameAndFlags string) string {
	return s.pipe(CloudInit).run(0, "machine create --config - "+nameAndFlags).stdout
}

func TestTheOutcomeIsShownApartFromTheFailureMessage(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	report := bootForReports(w, createPointer(s, "a"))
	words := func(line string) string { return strings.Join(strings.Fields(s.run(0, line).stdout), " ") }

	report(api.Status{Failed: "join failed"})
	Contains(t, words("machine show a"), "Outcome none so far", "Failure message join failed")
	Contains(t, words("machine list --outcome none"), "BUNDLE OUTCOME NOTE", "purged none reports failed: join failed")
	if got := runJSON[[]api.Machine](s, "machine list --outcome failed"); len(got) > 0 {
		t.Errorf("a failure message passed for an outcome: %+v", got)
	}

	report(failedBoot)
	Contains(t, words("machine show a"), `Outcome failed Failed steps scripts-user a\x2db.mount`, "provisioning-failed")
	Contains(t, words("machine list --outcome failed"), "purged failed")
	Contains(t, s.run(2, "machine list --outcome bad").stderr, "--outcome is one of")
	s.run(2, "machine list --outcome=")
}

func TestFleetShowCountsOutcomes(t *testing.T) {
	t.Parallel()
	w := New(t)
	pointer := w.Apply("f", api.ApplyFleetRequest{}).Pointer
	for _, status := range []api.Status{failedBoot, failedBoot, {}} {
		bootForReports(w, pointer)(status)
	}
	Contains(t, shellFor(w).run(0, "fleet show f").stdout, "0 ok, 2 failed, 1 not reported")
}

func TestShowAndListNoteAClone(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	report := bootForReports(w, createPointer(s, "a"))
	report(api.Status{HardwareHash: strings.Repeat("a", 64)})
	if shown := s.run(0, "machine show a").stdout; strings.Contains(shown, "cloned") {
		t.Errorf("before any change:\n%s", shown)
	}
	for _, digit := range strings.Repeat("ba", machine.MaxEventsPerType) {
		w.Advance(time.Minute)
		report(api.Status{HardwareHash: strings.Repeat(string(digit), 64)})
	}
	Contains(t, s.run(0, "machine show a").stdout, "Warning", "cloned or moved", "later ones are not recorded")
	Contains(t, s.run(0, "machine list").stdout, "hardware changed")
}

func TestWaitProvisionedExitsByTheOutcome(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	report := bootForReports(w, createPointer(s, "a"))
	Contains(t, s.run(3, "machine wait a --provisioned --timeout 10ms").stderr, "waiting for the outcome")

	report(failedBoot)
	s.run(0, "machine wait a")
	failed := s.run(7, "machine wait a --provisioned")
	Contains(t, failed.stdout, "outcome: failed")
	Contains(t, failed.stderr, `scripts-user, a\x2db.mount`)

	var polls atomic.Int32
	report = bootForReports(w, createPointer(s, "b"))
	w.Intercept("get", "", func(_ context.Context, _ Call, do func() error) error {
		if polls.Add(1) == 2 {
			report(api.Status{Outcome: api.OutcomeOK})
		}
		return do()
	})
	Contains(t, s.run(0, "machine wait b --provisioned").stdout, "outcome: ok")
}

func TestWaitProvisionedStillWaitsForAnApproval(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	report := bootForReports(w, createPointer(s, "a --approve"))
	report(api.Status{Outcome: api.OutcomeOK})
	Contains(t, s.run(3, "machine wait a --provisioned --timeout 10ms").stderr, "machine approve")
	report(failedBoot)
	s.run(7, "machine wait a --provisioned")
}

func TestWaitProvisionedEndsIfNoOutcomeCanCome(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	createPointer(s, "raw --format raw")
	Contains(t, s.run(2, "machine wait raw --provisioned --timeout 0").stderr, "no agent")

	bootForReports(w, createPointer(s, "revoked"))
	s.run(0, "machine revoke revoked")
	s.run(5, "machine wait revoked --provisioned --timeout 0")

	createPointer(s, "expired")
	w.Advance(machine.DefaultTTL)
	s.run(4, "machine wait expired --provisioned --timeout 0")
}
