package compat

import (
	"slices"
	"testing"

	"kindling/api"
	"kindling/client"
	"kindling/internal/service"
	. "kindling/internal/testkit"
)

// eachSealedFleet runs a test for every sealed fleet of every recording.
func eachSealedFleet(t *testing.T, test func(t *testing.T, w *World, name string, f SealedFleet)) {
	found := 0
	Each(t, func(t *testing.T, w *World, r Release) {
		for name, f := range r.Sealed {
			found++
			test(t, w, name, f)
		}
	})
	if found == 0 {
		t.Fatal("no recording has a sealed fleet")
	}
}

func TestTrustsAndLatchesOpenWhole(t *testing.T) {
	Each(t, func(t *testing.T, w *World, r Release) {
		trusts := collect(t, w.Admin.Trusts(t.Context()))
		if !containsJSON(jsonTree(t, trusts), r.JSON()["Trusts"]) {
			t.Errorf("the trusts read differently: %+v", trusts)
		}
		latches := collect(t, w.Admin.Latches(t.Context()))
		if len(latches) == 0 || r.Latches != nil && !containsJSON(jsonTree(t, latches), r.JSON()["Latches"]) {
			t.Errorf("the latches read differently: %+v", latches)
		}
		for _, trust := range r.Trusts {
			again := Must(w.Admin.SetTrust(t.Context(), trust.Name, api.SetTrustRequest{TrustRule: trust.TrustRule}))(t)
			if again.Trust.UpdatedBy != trust.UpdatedBy {
				t.Errorf("the same rule changed the trust to %+v", again)
			}
		}
	})
}

func TestASealedConfigIsStillReleasedFromItsRevision(t *testing.T) {
	eachSealedFleet(t, func(t *testing.T, w *World, name string, f SealedFleet) {
		for _, m := range []SealedMachine{f.Owed, f.Released} {
			answer := Must(checkInSealed(w, m))(t)
			wantSealed(t, answer, firstRevision)
			// The bundle's agent reads the payload, and is as old as the recording.
			if m.Digest != "" && answer.Sealed.Digest != m.Digest {
				t.Errorf("%s gets other bytes than it did: %s", answer.Name, answer.Sealed.Contents)
			}
			credential := client.MachineCredential{Name: answer.Name, Key: m.Key}
			Must(w.Admin.ReportStatus(t.Context(), credential, api.StatusRequest{FilesWritten: true}))(t)
			if after := Must(checkInSealed(w, m))(t); after.Sealed != nil {
				t.Errorf("%s of %s gets its config after confirming it", after.Name, name)
			}
		}
	})
}

func TestASealedFleetStillBootsOnlyNewInstances(t *testing.T) {
	eachSealedFleet(t, func(t *testing.T, w *World, name string, f SealedFleet) {
		applied := Must(w.ClientAs(service.Caller{Identity: "operator", Endpoint: "http://" + Address}).
			ApplyFleet(t.Context(), name, f.Apply))(t)
		if applied.Pointer != f.Pointer || applied.Revision != 2 {
			t.Errorf("%s: %+v", name, applied)
		}
		wantSealed(t, Must(checkInSealed(w, fetchSealed(w, f.Pointer, name+"-new")))(t), secondRevision)

		pod := fetchSealed(w, f.Pointer, f.Released.Subject)
		Refused(t, Err(checkInSealed(w, pod)), 409, api.ReasonConflict)
		unproven := api.CheckinRequest{Secret: f.Owed.Secret, Key: f.Owed.Key, SealedFrom: new(0)}
		Refused(t, Err(w.Admin.CheckIn(t.Context(), unproven)), 403, api.ReasonForbidden)
	})
}

// The first release's latches are in no index until a sweep has put them there.
func TestALatchIsReleasedBeforeAndAfterASweep(t *testing.T) {
	for name, sweeps := range map[string]int{"before": 0, "after": 1} {
		t.Run(name, func(t *testing.T) {
			Each(t, func(t *testing.T, w *World, r Release) {
				for range sweeps {
					w.Sweep()
				}
				Must(w.Admin.DeleteMachine(t.Context(), "registered", api.DeleteMachineRequest{}))(t)
				released := Must(w.Admin.ReleaseInstances(t.Context(), "registered"))(t).Instances
				if !slices.Equal(released, []string{registeredInstance}) {
					t.Errorf("released %v", released)
				}
				node := w.ClientAs(service.Caller{Identity: nodeARN(registeredInstance)})
				Must(node.CheckIn(t.Context(), r.Checkins["booting"]))(t)
			})
		})
	}
}

func wantSealed(t *testing.T, answer api.CheckinResponse, revision string) {
	t.Helper()
	if answer.Sealed == nil || answer.Sealed.Next != 0 {
		t.Fatalf("got %+v, want the whole sealed config", answer)
	}
	Contains(t, string(answer.Sealed.Contents), Marker+revision+answer.ID)
}
