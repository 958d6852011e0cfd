package service_test

import (
	"slices"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/audit"
	. "kindling/internal/testkit"
)

// overOneStint is more records than one request goes through.
const overOneStint = 6100

// largeFleet has registered machines, and then one that is booting and comes last in every listing.
func largeFleet(w *World) (last string) {
	pointer := w.Apply("f", api.ApplyFleetRequest{}).Pointer
	w.CopyMachine(w.Boot(w.Machine(pointer)).Name, "f-0000000000", overOneStint)
	m := w.Machine(pointer)
	Check(w.T, m.Fetch(w.T.Context()))
	return m.NameInTicket()
}

func TestOperationsOnAWholeFleetGoOnInStints(t *testing.T) {
	t.Parallel()
	w, ctx := New(t), t.Context()
	last := largeFleet(w)
	show := func(headers ...string) Answer {
		headers = append(headers, "Authorization", "Bearer "+w.Folder.AdminToken)
		return w.Send("GET", "/v1/admin/fleets/f", "", headers...)
	}
	first := show(api.CursorHeader, api.FirstCursor)
	if second := show(api.CursorHeader, first.Header.Get(api.NextHeader)); first.Status != 202 || second.Status != 200 {
		t.Errorf("the stints were answered with %d and %d", first.Status, second.Status)
	}
	Contains(t, show().Body, `"registered":6101`) // A client that knows no stints gets it all at once.
	if answer := show(api.CursorHeader, "bm9uc2Vuc2U"); answer.Status != 400 {
		t.Errorf("a wrong cursor got %d", answer.Status)
	}
	if got := activity(w).Machines; got[api.StateRegistered] != overOneStint+1 || got[api.StateBooting] != 1 {
		t.Errorf("the stints add up to %v", got)
	}

	Check(t, w.Folder.Objects.Delete(ctx, w.Objects("machines/")[0]))
	wantFinding(w, "stored configs", last)

	rotated := Must(w.Admin.RotateFleet(ctx, "f", withGrace(0)))(t)
	if rotated.Fleet.Generation != 2 || w.Show(last).State != api.StateRevoked {
		t.Errorf("after the rotation the generation is %d and the last machine %s",
			rotated.Fleet.Generation, w.Show(last).State)
	}
	booting := w.Machine(rotated.Pointer)
	Check(t, booting.Fetch(ctx))
	Must(w.Admin.DeleteFleet(ctx, "f"))(t)
	if len(w.Fleets()) > 0 || w.Show(booting.NameInTicket()).State != api.StateRevoked {
		t.Error("the delete did not reach its end")
	}
}

func TestAUseThatOnlyALaterStintFindsStillCounts(t *testing.T) {
	t.Parallel()
	w, ctx := newTrustWorld(t), t.Context()
	registered(w.World)
	w.CopyMachine("a", "b", overOneStint)
	w.Create("z", api.CreateMachineRequest{Options: withTrust})
	oldKey := Must(w.Admin.Keys(ctx))(t).Keys[0].ID
	Must(w.Admin.RotateKey(ctx))(t)
	w.Advance(time.Minute)
	Refused(t, Err(w.Admin.RetireKey(ctx, oldKey)), 409, api.ReasonInUse, "machine z")
	Refused(t, Err(w.Admin.DeleteTrust(ctx, "nodes")), 409, api.ReasonInUse, "z")

	for _, e := range slices.Concat(w.Entries(audit.KeyRetire), w.Entries(audit.TrustDelete)) {
		if e.Result == audit.Done { // which a restore would repeat
			t.Errorf("the trail shows a refused %s as done", e.Action)
		}
	}

	Must(w.Admin.RevokeMachine(ctx, "z"))(t)
	Must(w.Admin.DeleteTrust(ctx, "nodes"))(t)
	keys := Must(w.Admin.RetireKey(ctx, oldKey))(t).Keys
	if slices.ContainsFunc(keys, func(k api.SigningKey) bool { return k.ID == oldKey }) {
		t.Errorf("the ring has %v", keys)
	}
}
