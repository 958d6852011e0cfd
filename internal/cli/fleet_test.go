package cli_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	. "kindling/internal/testkit"
)

func TestFleet(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	applied := runJSON[api.FleetPointer](s.pipe(Ignition), "fleet apply workers --config - --limit 2 --approve")
	if got := s.run(0, "fleet pointer workers").stdout; got != applied.Pointer || applied.Revision != 1 {
		t.Errorf("got %q and %+v", got, applied)
	}
	Contains(t, s.pipe(applied.Pointer).run(0, "fetch - --checkin").stderr, "fetched as workers-")
	bareURL := s.run(0, "fleet pointer workers --url").stdout
	config := s.pipe(bareURL).run(0, "fetch - --hwid abc").stdout
	if config != Ignition {
		t.Errorf("by URL: %q", config)
	}
	Contains(t, s.pipe(applied.Pointer).run(1, "fetch - --timeout 0").stderr, "--limit")
	shown := s.run(0, "fleet show workers").stdout
	Contains(t, shown, "1 booting, 1 unapproved", "2 of 2 used", "over-limit", "--approve")
	Contains(t, s.run(0, "fleet list").stdout, "workers", "active")

	w.Create("workers-by-hand", api.CreateMachineRequest{})
	members := runJSON[[]api.Machine](s, "machine list --fleet workers")
	if len(members) != 2 {
		t.Fatalf("members: %+v", members)
	}
	i := slices.IndexFunc(members, func(m api.Machine) bool { return m.KeyFingerprint != "" })
	held, booting := members[i], members[1-i]
	Contains(t, s.run(3, "machine wait --timeout 1ms", held.Name).stderr, "machine approve")
	Contains(t, s.run(1, "machine approve", booting.Name).stderr, "is booting")
	Contains(t, s.run(1, "machine approve --fingerprint 1234", held.Name).stderr, held.KeyFingerprint)
	s.run(0, "machine approve --fingerprint", held.KeyFingerprint, held.Name)
	Contains(t, s.run(0, "machine approve", held.Name).stdout, "registered")
	Contains(t, s.run(0, "machine show", held.Name).stdout, "workers, revision 1, pointer generation 1", "approved")

	receipt := s.run(0, "machine receipt", held.Name).stdout
	Contains(t, receipt, "absent, in every version", "STILL STORED as fleets/workers/")

	Contains(t, s.run(2, "fleet rotate workers").stderr, "grace")
	rotated := s.run(0, "fleet rotate workers --grace 0").stdout
	if rotated == applied.Pointer {
		t.Error("the pointer did not change")
	}
	s.run(0, "fleet revoke workers")
	if got := runJSON[api.Receipt](s, "machine receipt "+held.Name); got.FleetObject != "" {
		t.Errorf("after the revocation: %+v", got)
	}
	s.run(0, "fleet delete workers")
	if got := s.run(0, "fleet list --json").stdout; got != "[]\n" || len(w.Objects("fleets/")) > 0 {
		t.Errorf("left %s", got)
	}
}

func TestDoctorAndDrainKnowFleets(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	pointer := w.Apply("f", api.ApplyFleetRequest{}).Pointer
	w.Sweep()
	Check(t, w.Folder.Objects.Delete(t.Context(), w.Objects("fleets/")[0]))
	expectFailedChecks(s, "", "events", "stored configs")
	w.Apply("f", api.ApplyFleetRequest{}) // This is the fix that the doctor names.
	Check(t, w.Machine(pointer).Fetch(t.Context()))
	expectFailedChecks(s, "", "events")
	Contains(t, s.run(0, "drain --yes").stdout, "1 fleet")
	if left := w.Objects(""); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestTheHWIDIsShownAndIsAFilter(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	pointer := w.Apply("f", api.ApplyFleetRequest{}).Pointer
	s.pipe(pointer).run(0, "fetch -")
	if listed := s.run(0, "machine list").stdout; strings.Contains(listed, "HWID") {
		t.Errorf("an empty column: %s", listed)
	}
	s.pipe(pointer).run(0, "fetch - --hwid Rack-7")
	Contains(t, s.run(0, "machine list").stdout, "HWID", "rack-7")
	found := runJSON[[]api.Machine](s, "machine list --hwid RACK-7")
	if len(found) != 1 {
		t.Fatalf("found %+v", found)
	}
	Contains(t, s.run(0, "machine show", found[0].Name).stdout, "Hardware ID", "rack-7")
	Contains(t, s.run(0, "machine receipt", found[0].Name).stdout, "Hardware ID", "rack-7")
	Contains(t, s.run(2, "machine list --hwid ${uuid}").stderr, "--hwid")
	s.run(2, "machine list --hwid", "")
}

func TestARawFleet(t *testing.T) {
	t.Parallel()
	const config = "version: v1alpha1\nmachine:\n  token: " + Marker + "\n"
	w := New(t)
	s := shellFor(w)
	refused := s.pipe(config).run(2, "fleet apply talos --config - --format raw --approve --seal all")
	Contains(t, refused.stderr, "no agent", "--approve or --seal")
	applied := s.pipe(config).run(0, "fleet apply talos --config - --format raw")
	Contains(t, applied.stderr, "Whoever reads the pointer", "can get the whole config")
	for _, line := range []string{"fleet pointer talos", "fleet pointer talos --url"} {
		if got := s.run(0, line).stdout; got != applied.stdout {
			t.Errorf("%s printed %q", line, got)
		}
	}
	Contains(t, s.run(0, "fleet show talos").stdout, "--format raw")

	fetched := s.pipe(strings.TrimSpace(applied.stdout)+"&hwid=rack-7\n").run(0, "fetch -")
	name := runJSON[[]api.Machine](s, "machine list --hwid rack-7")[0].Name
	if fetched.stdout != config || fetched.stderr != "fetched as "+name+"\n" {
		t.Errorf("got %+v", fetched)
	}
	Contains(t, s.pipe(applied.stdout).run(1, "fetch - --checkin").stderr, "raw fleet", "--window")

	w.Advance(time.Hour)
	w.Sweep()
	s.run(0, "machine wait", name)
	expectFailedChecks(s, "", "events")
}
