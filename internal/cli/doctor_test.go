package cli_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/retry"
	. "kindling/internal/testkit"
)

// orphanKey is the key of a bundle that no record wants.
const orphanKey = "machines/lost/0123456789abcdef0123456789abcdef"

// waitForSweep returns once `kindling serve` has finished its first sweep, without which the doctor fails.
func waitForSweep(s *shell) {
	config := client.Config{Endpoint: s.env["KINDLING_ENDPOINT"], Token: s.env["KINDLING_ADMIN_TOKEN"]}
	admin := Must(client.New(config))(s.t)
	hasSwept := func(f api.Finding) bool { return f.Check == "sweep" && f.Verdict == api.VerdictOK }
	Check(s.t, retry.Backoff(time.Minute).Until(s.t.Context(), func() bool {
		diagnosis := Must(admin.Diagnose(s.t.Context(), api.DiagnoseRequest{}))(s.t)
		return slices.ContainsFunc(diagnosis.Findings, hasSwept)
	}))
}

func TestDoctorOnAHealthyService(t *testing.T) {
	t.Parallel()
	s, _ := startServe(t, t.TempDir())
	s.pipe(Ignition).run(0, "machine create waiting --config -")
	waitForSweep(s)
	out := s.run(0, "doctor").stdout
	Contains(t, out, "reachability", "events", "trial: purge", "trial: replay", "trial: fleet delete")
	Contains(t, out, "trusts", "trial: proof", "trial: secret file", "trial: sealed release", "trial: sealed delete")
	if strings.Contains(out, "Fix:") {
		t.Error(out)
	}
	if left := runJSON[[]api.Machine](s, "machine list"); len(left) != 1 {
		t.Errorf("the doctor left %+v", left)
	}
	s.expectNone("fleet", "trust", "latch")
}

// expectFailedChecks runs the doctor, and fails the test unless exactly these checks fail. It also
// checks that a finding has a fix unless it is ok. It returns the doctor's output.
func expectFailedChecks(s *shell, flags string, want ...string) string {
	s.t.Helper()
	out := s.run(1, "doctor --json --event-timeout 1ms "+flags).stdout
	var findings []api.Finding
	Check(s.t, json.Unmarshal([]byte(out), &findings))
	var checks []string
	for _, f := range findings {
		if f.Verdict == api.VerdictFailed {
			checks = append(checks, f.Check)
		}
		if (f.Verdict == api.VerdictOK) != (f.Fix == "") {
			s.t.Errorf("%+v", f)
		}
	}
	if !slices.Equal(checks, want) {
		s.t.Errorf("failed: %v, want %v\n%s", checks, want, out)
	}
	return out
}

func TestDoctorFindsEachFault(t *testing.T) {
	t.Parallel()
	// A world sends no bucket events, so that check always fails. It sweeps only when the test says so.
	w := New(t)
	s := shellFor(w)
	expectFailedChecks(s, "", "sweep", "events")
	w.Create("a", api.CreateMachineRequest{TTL: api.Duration(time.Second)})
	Check(t, w.Folder.Objects.Put(t.Context(), orphanKey, []byte("x")))
	w.Sweep()
	w.Advance(10 * time.Minute)
	expectFailedChecks(s, "", "sweep", "overdue purges", "events", "orphaned objects")
	w.Sweep()
	expectFailedChecks(s, "--fix", "events")
	late := w.Create("late", api.CreateMachineRequest{TTL: api.Duration(time.Second)})
	w.Advance(time.Second)
	_ = late.Fetch(t.Context()) // This stores the expiry, and leaves the purge to the next sweep.
	expectFailedChecks(s, "", "events")
	w.Sweep()
	// The doctor's first delete is of its probe object. The second is the purge at the check-in, which fails.
	w.Before("delete", "machines/kindling-doctor-", func() {
		w.Once("delete", "", func(func() error) error { return ErrFault })
	})
	expectFailedChecks(s, "", "events", "trial: purge")
	w.Fail("put", "fleets/")
	expectFailedChecks(s, "", "events", "trial: fleet")
	if left := w.Objects(""); len(left) > 0 {
		t.Errorf("the doctor left %v", left)
	}
	s.env["KINDLING_ADMIN_TOKEN"] = "wrong"
	expectFailedChecks(s, "", "reachability")
}
