package cli_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	. "kindling/internal/testkit"
)

const orphan = "machines/lost/0123456789abcdef0123456789abcdef"

func TestDoctorOnAHealthyService(t *testing.T) {
	s, _ := serve(t, t.TempDir())
	s.pipe(Ignition).run(0, "machine create waiting --config -")
	out := s.run(0, "doctor").stdout
	if Contains(t, out, "reachability", "events", "trial: purge", "trial: replay", "trial: fleet delete"); strings.Contains(out, "Fix:") {
		t.Error(out)
	}
	if left := asJSON[[]api.Machine](s, "machine list"); len(left) != 1 {
		t.Errorf("the doctor left %+v", left)
	}
	if left := asJSON[[]api.Fleet](s, "fleet list"); len(left) > 0 {
		t.Errorf("the doctor left %+v", left)
	}
}

// failedChecks runs the doctor, and checks that each failure names its fix.
func failedChecks(s *shell, flags string) (checks []string) {
	s.t.Helper()
	var findings []api.Finding
	Check(s.t, json.Unmarshal([]byte(s.run(1, "doctor --json --event-timeout 1ms "+flags).stdout), &findings))
	for _, f := range findings {
		if f.Verdict == api.VerdictFailed {
			checks = append(checks, f.Check)
		}
		if (f.Verdict == api.VerdictOK) != (f.Fix == "") {
			s.t.Errorf("%+v", f)
		}
	}
	return checks
}

func TestDoctorFindsEachFault(t *testing.T) {
	w := New(t) // which has no events, and no sweep but the test's
	s := shellFor(w)
	expect := func(flags string, want ...string) {
		t.Helper()
		if got := failedChecks(s, flags); !slices.Equal(got, want) {
			t.Errorf("failed: %v, want %v", got, want)
		}
	}
	expect("", "sweep", "events")
	w.Create("a", api.CreateMachineRequest{TTL: api.Duration(time.Second)})
	Check(t, w.Folder.Objects.Put(t.Context(), orphan, []byte("x")))
	w.Sweep()
	w.Advance(10 * time.Minute)
	expect("", "sweep", "overdue purges", "orphaned objects", "events")
	w.Sweep()
	expect("--fix", "events")
	late := w.Create("late", api.CreateMachineRequest{TTL: api.Duration(time.Second)})
	w.Advance(time.Second)
	_ = late.Fetch(t.Context()) // which stores the expiry, and leaves the purge to the next sweep
	expect("", "events")
	w.Sweep()
	w.Once("delete", "machines/kindling-doctor-", func(do func() error) error { // the probe's
		w.Once("delete", "", func(func() error) error { return ErrFault }) // the check-in's
		return do()
	})
	expect("", "events", "trial: purge")
	w.Fail("put", "fleets/")
	expect("", "events", "trial: fleet")
	if left := w.Objects(""); len(left) > 0 {
		t.Errorf("the doctor left %v", left)
	}
	s.env["KINDLING_ADMIN_TOKEN"] = "wrong"
	expect("", "reachability")
}

func TestReceipt(t *testing.T) {
	w := New(t)
	s := shellFor(w)
	m := w.Create("a", api.CreateMachineRequest{Config: []byte(CloudInit)})
	Contains(t, s.run(0, "machine receipt a").stdout, "STILL STORED", "nothing fetched")
	w.Boot(m)
	Contains(t, s.run(0, "machine receipt a").stdout,
		"admin-token", w.Show("a").BundleHash, "fetched", "checked-in", "Delete confirmed", "absent, in every version", "/var/lib/cloud/instances")

	Check(t, w.Folder.Objects.Put(t.Context(), asJSON[api.Receipt](s, "machine receipt a").Object, []byte("late")))
	Contains(t, s.run(1, "machine receipt a").stdout, "STILL STORED")
}

func TestAMissingSecretShowsUntilFetchConfirmsTheFile(t *testing.T) {
	w := New(t)
	s := shellFor(w)
	create := "machine create a --replace --config - --secret-file /etc/token=token"
	s.pipe(s.pipe(Ignition).run(0, create).stdout).run(1, "fetch - --checkin --timeout 0")
	Contains(t, s.run(0, "machine list").stdout, "files delayed")
	Contains(t, s.run(3, "machine wait a --timeout 1ms").stderr, "the secret token does not exist")

	Check(t, os.WriteFile(filepath.Join(w.Dir, "secrets", "token"), []byte(Marker), 0o600))
	got := asJSON[struct {
		Name, ID string
		Checkin  api.CheckinResponse
	}](s.pipe(s.pipe(Ignition).run(0, create).stdout), "fetch - --checkin")
	if got.Name != "a" || got.ID != w.Show("a").ID || len(got.Checkin.Files) != 1 {
		t.Errorf("got %+v", got)
	}
	s.run(0, "machine wait a --timeout 1ms")
	Contains(t, s.run(0, "machine delete a --release-instance --json").stdout, `"name": "a"`, `"instances": []`)
}

func TestPrune(t *testing.T) {
	w := New(t)
	s := shellFor(w)
	w.Advance(-48 * time.Hour)
	w.Create("old", api.CreateMachineRequest{})
	w.Boot(w.Create("running", api.CreateMachineRequest{}))
	late := w.Create("late", api.CreateMachineRequest{})
	Check(t, late.Fetch(t.Context()))
	w.Advance(48 * time.Hour)
	w.Create("young", api.CreateMachineRequest{})
	s.run(0, "machine revoke young")

	Contains(t, s.run(0, "machine prune --dry-run").stderr, "3 machines (2 expired, 1 revoked)")
	Contains(t, s.run(1, "machine prune").stderr, "[y/N]", "--yes")
	s.pipe("no\n").run(1, "machine prune")
	s.run(2, "machine prune --yes --state=")
	w.Intercept("get", "machine/late", func(_ context.Context, _ Call, do func() error) error {
		w.Heal()
		Must(late.CheckIn(t.Context()))(t) // between the listing and the delete
		return do()
	})
	Contains(t, s.pipe("y\n").run(0, "machine prune --older-than 1d").stdout, "deleted 1 machine")
	if deleted := asJSON[[]api.Machine](s, "machine prune --yes"); len(deleted) != 1 || deleted[0].Name != "young" {
		t.Errorf("deleted %+v", deleted)
	}
	if left := asJSON[[]api.Machine](s, "machine list --state registered"); len(left) != 2 || len(w.Objects("")) > 0 {
		t.Errorf("left %+v", left)
	}
}

func TestDrain(t *testing.T) {
	w := New(t)
	s := shellFor(w)
	w.Create("waiting", api.CreateMachineRequest{})
	w.Boot(w.Create("running", api.CreateMachineRequest{}))
	Check(t, w.Folder.Objects.Put(t.Context(), orphan, []byte("x")))
	Contains(t, s.run(1, "drain").stderr, "1 pending, 1 registered")
	w.Expect("waiting", api.StatePending, "created")

	Contains(t, s.run(0, "drain --yes").stdout, "2 machines", "no config is left")
	w.Expect("waiting", api.StateRevoked, "created revoked purged")
	if left := w.Objects(""); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	Check(t, w.Folder.Objects.Put(t.Context(), "machines/notes.txt", []byte("x")))
	Contains(t, s.run(1, "drain --yes").stderr, "still holds 1 object")
}

func TestKeys(t *testing.T) {
	w := New(t)
	s := shellFor(w)
	Contains(t, s.run(0, "key list").stdout, "signs and verifies")
	keys := asJSON[[]api.Key](s, "key rotate")
	w.Before("list", "", func() { w.Advance(time.Minute) })
	Contains(t, s.run(0, "key retire", keys[0].ID).stderr, "waiting")
	if left := asJSON[[]api.Key](s, "key list"); len(left) != 1 || left[0].ID != keys[1].ID {
		t.Errorf("left %+v", left)
	}
}
