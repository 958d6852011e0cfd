package service_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
)

var (
	provisioned = api.Status{Outcome: api.OutcomeOK}
	failedSteps = []string{"scripts-user", `var-lib\x2dx.mount`, "getty@tty1.service", "a:b_c"}
	failedBoot  = api.Status{Outcome: api.OutcomeFailed, FailedSteps: failedSteps}
)

// registered creates the machine a, and boots it.
func registered(w *World) *bootclient.Machine {
	m := w.Create("a", plain)
	w.Boot(m)
	return m
}

func reportStatus(m *bootclient.Machine, status api.Status) error {
	return report(m, "a", api.StatusRequest{Status: status})
}

func checkInWith(w *World, m *bootclient.Machine, status api.Status) api.CheckinResponse {
	w.T.Helper()
	request := api.CheckinRequest{Secret: m.Secret(), Key: m.Key, Status: &status}
	return Must(w.Admin.CheckIn(w.T.Context(), request))(w.T)
}

func wantMetricCount(w *World, metric string, want int) {
	w.T.Helper()
	if got := strings.Count(w.Output(), `"`+metric+`":1`); got != want {
		w.T.Errorf("%s was counted %d times, want %d", metric, got, want)
	}
}

func TestAFailedOutcomeIsShownAndDecidesNothing(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", inProd)
	w.Boot(m)
	Check(t, reportStatus(m, failedBoot))
	got := w.Expect("a", api.StateRegistered, "created fetched checked-in purged provisioning-failed")
	if got.Outcome() != api.OutcomeFailed || !slices.Equal(got.Reported.FailedSteps, failedSteps) {
		t.Errorf("got %+v", got.Reported)
	}
	if names := Must(members(m, "a"))(t); len(names) != 1 {
		t.Errorf("the directory has %v", names)
	}
	if strings.Contains(w.Output(), failedSteps[0]) {
		t.Error("the name of a step, which may come from the config, was logged")
	}
}

func TestAnOutcomeMayComeWithTheCheckin(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	checkInWith(w, m, failedBoot)
	Check(t, reportStatus(m, failedBoot))
	w.Expect("a", api.StateRegistered, "created fetched checked-in provisioning-failed purged")
	wantMetricCount(w, "FailedBoots", 1)
}

func TestAReportWithNoOutcomeKeepsTheStoredOne(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := registered(w)
	// The outcome arrives between the other report's read and its write.
	w.Before("write", "machine/a", func() { Check(t, reportStatus(m, failedBoot)) })
	Check(t, reportStatus(m, api.Status{Hostname: "later"}))
	got := w.Show("a").Reported
	if got.Hostname != "later" || got.Outcome != api.OutcomeFailed || !slices.Equal(got.FailedSteps, failedSteps) {
		t.Errorf("got %+v", got)
	}
}

func TestTheLastOutcomeIsShownAndEachIsCountedOnce(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := registered(w)
	for range 10 {
		Check(t, reportStatus(m, failedBoot))
		w.Advance(time.Minute)
		Check(t, reportStatus(m, provisioned))
	}
	got := w.Expect("a", api.StateRegistered, "created fetched checked-in purged provisioning-failed provisioned")
	if got.Outcome() != api.OutcomeOK || len(got.Reported.FailedSteps) > 0 {
		t.Errorf("got %+v", got.Reported)
	}
	wantMetricCount(w, "FailedBoots", 1)
	wantMetricCount(w, "ProvisionedBoots", 1)
}

func TestAnOutcomeThatIsRefusedAsTooFrequentIsNotCountedYet(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := registered(w)
	for i := range 20 {
		Check(t, reportStatus(m, api.Status{Failed: fmt.Sprint(i)}))
	}
	Refused(t, reportStatus(m, failedBoot), 503, api.ReasonOverLimit)
	wantMetricCount(w, "FailedBoots", 0)
	w.Advance(time.Minute)
	Check(t, reportStatus(m, failedBoot))
	wantMetricCount(w, "FailedBoots", 1)
}

func TestAReportWithAnInvalidOutcomeIsRefused(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := registered(w)
	for _, outcome := range []api.Outcome{api.OutcomeNone, "OK", Marker} {
		Refused(t, reportStatus(m, api.Status{Outcome: outcome}), 400, api.ReasonInvalidRequest, "`outcome` is")
	}
	longest := strings.Repeat("a", 128)
	for _, status := range []api.Status{
		{FailedSteps: failedSteps},
		{Outcome: api.OutcomeOK, FailedSteps: failedSteps},
		{Outcome: api.OutcomeFailed, FailedSteps: []string{""}},
		{Outcome: api.OutcomeFailed, FailedSteps: []string{Marker + " a"}},
		{Outcome: api.OutcomeFailed, FailedSteps: []string{"\x1b[2J"}},
		{Outcome: api.OutcomeFailed, FailedSteps: []string{longest + "a"}},
		{Outcome: api.OutcomeFailed, FailedSteps: slices.Repeat([]string{"a"}, 21)},
	} {
		Refused(t, reportStatus(m, status), 400, api.ReasonInvalidRequest, "failedSteps")
	}
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")
	Check(t, reportStatus(m, api.Status{Outcome: api.OutcomeFailed, FailedSteps: slices.Repeat([]string{longest}, 20)}))
}

func TestACheckinDropsOnlyTheInvalidPartsOfAnOutcome(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	checkInWith(w, m, api.Status{Outcome: api.OutcomeFailed, FailedSteps: []string{"a b", "c"}, HardwareHash: "AB"})
	got := w.Show("a").Reported
	if got.Outcome != api.OutcomeFailed || !slices.Equal(got.FailedSteps, []string{"c"}) || got.HardwareHash != "" {
		t.Errorf("got %+v", got)
	}
}

func TestMachinesAreListedAndCountedByOutcome(t *testing.T) {
	t.Parallel()
	w := New(t)
	pointer := w.Apply("f", api.ApplyFleetRequest{}).Pointer
	for _, status := range []api.Status{provisioned, provisioned, provisioned, failedBoot, {}} {
		m := w.Machine(pointer)
		Check(t, report(m, w.Boot(m).Name, api.StatusRequest{Status: status}))
	}
	Check(t, w.Machine(pointer).Fetch(t.Context()))
	want := map[api.Outcome]int{api.OutcomeOK: 3, api.OutcomeFailed: 1, api.OutcomeNone: 2}
	if got := activity(w).Outcomes; !maps.Equal(got, want) {
		t.Errorf("the fleet counts %v", got)
	}
	for outcome, count := range want {
		got := w.Machines(api.MachineFilter{Outcome: outcome})
		if len(got) != count || got[0].Outcome() != outcome {
			t.Errorf("%s lists %+v", outcome, got)
		}
	}
}

// On cloud-init the agent checks in before there is a host key, and again before it writes the secret files.
func TestAnEarlyCheckinAndItsRepeatLookLikeOne(t *testing.T) {
	t.Parallel()
	w := New(t)
	setSecret(w, joinToken)
	options := withSecretFile
	options.Cluster = "prod"
	m := w.Create("a", api.CreateMachineRequest{Config: []byte(CloudInit), Options: options})
	Check(t, m.Fetch(t.Context()))
	checkInWith(w, m, api.Status{Hostname: "localhost"})
	early := Must(w.Admin.Directory(t.Context(), "prod"))(t)
	if len(early.Members) != 1 || len(early.KnownHostsLines()) > 0 {
		t.Errorf("before there is a host key, the directory is %+v", early)
	}

	w.Advance(45 * time.Minute) // which is after the window
	full := api.Status{Hostname: "a", SSHHostKey: hostKey}
	wantFile(t, checkInWith(w, m, full), joinToken)
	Check(t, report(m, "a", api.StatusRequest{Status: full, FilesWritten: true}))
	w.Expect("a", api.StateRegistered, "created fetched checked-in files-released purged files-delivered")
	wantMetricCount(w, "Checkins", 1)
	wantMetricCount(w, "Refusals", 0)
	if got := Must(w.Admin.Directory(t.Context(), "prod"))(t).Members[0]; got.PublicKey != hostKey {
		t.Errorf("got %+v", got)
	}
}
