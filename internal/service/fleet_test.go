package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

func edition(n int) api.ApplyFleetRequest {
	return api.ApplyFleetRequest{Config: fmt.Appendf(nil, "%s# edition %d\n", CloudInit, n)}
}

// ticketed is a machine between its hops.
func ticketed(w *World, pointer, hwid string) *bootclient.Machine {
	w.T.Helper()
	m := w.Machine(pointer)
	m.HWID = hwid
	if Must(m.Hop(w.T.Context()))(w.T) {
		w.T.Fatal("the first hop redirected")
	}
	return m
}

func activity(w *World) api.Activity { return *Must(w.Admin.Fleet(w.T.Context(), "f"))(w.T).Activity }

func TestEachMachineOfAFleetGetsItsOwnRecordAndConfig(t *testing.T) {
	for format, template := range map[string]string{
		api.FormatIgnition:  strings.Replace(Ignition, "data:,", "data:,@@machine.id@@,@@machine.name@@,@@kindling.endpoint@@,@@checkin.secret@@,", 1),
		api.FormatCloudInit: CloudInit + "hostname: @@machine.name@@\nx: '@@machine.id@@ @@kindling.endpoint@@ @@checkin.secret@@'\n",
	} {
		w := New(t)
		pointer := w.Apply("f", api.ApplyFleetRequest{Config: []byte(template), FleetOptions: api.FleetOptions{Template: true}}).Pointer
		for range 3 {
			m := w.Machine(pointer)
			answer := w.Boot(m)
			Contains(t, string(m.Contents.Config), answer.ID, answer.Name, w.Admin.Endpoint(), m.Secret())
			record := w.Expect(answer.Name, api.StateRegistered, "created fetched checked-in purged")
			if record.Fleet != "f" || record.Revision != 1 || record.Generation != 1 || record.Format != format {
				t.Errorf("got %+v", record)
			}
			Refused(t, m.Fetch(t.Context()), 410, api.ReasonSpent)
		}
		if got := activity(w); got.Machines[api.StateRegistered] != 3 || got.LimitUsed != 3 || got.Refusals[0].Count != 3 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestCallsOfEachHop(t *testing.T) {
	w := New(t)
	m := w.Machine(w.Apply("f", edition(1)).Pointer)
	for i, want := range []string{
		"load-ring get",
		"get get get get-object increment write get put",
		"get get list-objects", // a retry within the same millisecond has nothing to note
	} {
		if got := strings.Join(w.Calls(func() { Must(m.Hop(t.Context()))(t) }), " "); got != want {
			t.Errorf("request %d calls %s, want %s", i+1, got, want)
		}
	}
}

func TestEveryCallOfTheSecondHopFailedAndLost(t *testing.T) {
	for _, op := range []string{"get", "get-object", "increment", "write", "put"} {
		for _, inject := range []func(*World, string, string){(*World).Fail, (*World).Lose} {
			w := New(t)
			m := ticketed(w, w.Apply("f", edition(1)).Pointer, "")
			inject(w, op, "")
			unavailable(t, m.Fetch(t.Context()))
			w.Heal()
			w.Boot(m)
			if got := activity(w); len(got.Machines) != 1 || got.Machines[api.StateRegistered] != 1 || len(w.Objects("machines/")) > 0 {
				t.Errorf("after %s: %+v", op, got)
			}
		}
	}
}

func TestApplyIsIdempotentAndKeepsThePointer(t *testing.T) {
	w := New(t)
	first := w.Apply("f", api.ApplyFleetRequest{})
	if calls := w.Calls(func() { w.Apply("f", api.ApplyFleetRequest{}) }); slices.Contains(calls, "write") {
		t.Errorf("the same apply calls %v", calls)
	}
	Must(w.Admin.RotateKey(t.Context()))(t)
	for i, req := range []api.ApplyFleetRequest{
		{Limit: 5},
		{Config: []byte(strings.Replace(Ignition, "3.3.0", "3.0.0", 1))},
		{FleetOptions: api.FleetOptions{Options: api.Options{Approve: true}}},
		{},
	} {
		if got := w.Apply("f", req); got.Pointer != first.Pointer || got.Revision != i+1 {
			t.Errorf("apply %d gave revision %d and %s", i, got.Revision, got.Pointer)
		}
	}
	Refused(t, Err(w.Admin.ApplyFleet(t.Context(), "f", edition(1))), 409, api.ReasonExists, "another name")
}

func TestApplyWarnsOfAPointerNewerThanItsConfig(t *testing.T) {
	w := New(t)
	older := api.ApplyFleetRequest{Config: []byte(strings.Replace(Ignition, "3.3.0", "3.0.0", 1))}
	w.Apply("f", api.ApplyFleetRequest{})
	Contains(t, strings.Join(w.Apply("f", older).Warnings, ""), "3.1.0", "fleet rotate f")
	Must(w.Admin.RotateFleet(t.Context(), "f", withGrace(0)))(t)
	if got := w.Apply("f", older); len(got.Warnings) > 0 || !strings.Contains(got.Pointer, `"3.0.0"`) {
		t.Errorf("after the rotation: %q", got.Warnings)
	}
}

func TestApplyRefusals(t *testing.T) {
	w := New(t)
	template := func(config string) api.ApplyFleetRequest {
		return api.ApplyFleetRequest{Config: []byte(config), FleetOptions: api.FleetOptions{Template: true}}
	}
	options := func(o api.Options) api.ApplyFleetRequest {
		return api.ApplyFleetRequest{Config: plain.Config, FleetOptions: api.FleetOptions{Options: o}}
	}
	for want, req := range map[string]api.ApplyFleetRequest{
		"no placeholder stands literally": template(strings.Replace(Ignition, "data:,", "data:,%40%40machine.id%40%40", 1)),
		"line 6 has a placeholder":        template(CloudInit + "a: '@@machine.id@@'\nb: '@@" + Marker + "@@'\n"),
		"1000 placeholders":               template(CloudInit + strings.Repeat("# @@machine.id@@\n", 1001)),
		"would need mending":              template("\n#!/bin/sh\necho @@machine.id@@\n"),
		"YAML is not valid":               template(CloudInit + "a: [@@machine.id@@\n"),
		"`limit` must":                    {Config: plain.Config, Limit: -1},
		"raw machines":                    options(api.Options{Format: api.FormatRaw}),
		"cannot hold a password":          options(api.Options{Proxy: "http://me:" + Marker + "@proxy"}),
	} {
		if _, err := w.Admin.ApplyFleet(t.Context(), "f", req); client.IsTransient(err) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	Refused(t, Err(w.Admin.ApplyFleet(t.Context(), strings.Repeat("f", 47), edition(1))), 400, api.ReasonInvalidRequest, "46")
	Refused(t, Err(w.Admin.Fleet(t.Context(), "f")), 404, api.ReasonNotFound)
	Contains(t, strings.Join(w.Apply("f", api.ApplyFleetRequest{Config: []byte(CloudInit + "# @@machine.id@@")}).Warnings, ""), "`template`")
}

func TestChangesInTheMiddleOfABootBreakNone(t *testing.T) {
	for name, change := range map[string]func(*World){
		"config":      func(w *World) { w.Apply("f", edition(2)) },
		"signing key": func(w *World) { Must(w.Admin.RotateKey(w.T.Context()))(w.T) },
		"pointer": func(w *World) {
			Must(w.Admin.RotateKey(w.T.Context()))(w.T)
			Must(w.Admin.RotateFleet(w.T.Context(), "f", withGrace(time.Second)))(w.T)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t)
			pointer := w.Apply("f", edition(1)).Pointer
			betweenHops, redirected, unstored := ticketed(w, pointer, ""), ticketed(w, pointer, ""), ticketed(w, pointer, "")
			Must(redirected.Hop(t.Context()))(t)
			w.Fail("put", "")
			unavailable(t, unstored.Fetch(t.Context()))
			w.Heal()

			change(w)
			Must(redirected.Download(t.Context()))(t)
			w.Advance(machine.DefaultWindow - time.Second)
			w.Sweep()
			for m, revision := range map[*bootclient.Machine]int{betweenHops: 2, redirected: 1, unstored: 1} {
				if name != "config" {
					revision = 1
				}
				if record := w.Show(w.Boot(m).Name); string(m.Contents.Config) != string(edition(revision).Config) || record.Revision != revision {
					t.Errorf("revision %d is %q, want %d", record.Revision, m.Contents.Config, revision)
				}
			}
			w.Advance(2 * time.Minute)
			if w.Sweep(); len(w.Objects("")) != 1 {
				t.Errorf("left: %v", w.Objects(""))
			}
		})
	}
}

func TestAnApplyThatDiesLeavesNoConfig(t *testing.T) {
	w := New(t)
	w.Lose("put", "")
	unavailable(t, Err(w.Admin.ApplyFleet(t.Context(), "f", edition(1))))
	Refused(t, Err(w.Admin.FleetPointer(t.Context(), "f")), 409, api.ReasonWrongState, "apply it again")
	revision := w.Objects("fleets/")[0]
	if Must(w.Service().Purger.DeleteIfUnwanted(t.Context(), revision))(t) {
		t.Error("the event took a revision that its apply may still promote")
	}
	w.Advance(time.Hour)
	if w.Sweep(); len(w.Objects("")) > 0 || !Must(w.Service().Purger.DeleteIfUnwanted(t.Context(), revision))(t) {
		t.Errorf("left: %v", w.Objects(""))
	}
	w.Boot(w.Machine(w.Apply("f", api.ApplyFleetRequest{}).Pointer))
}

func TestRotate(t *testing.T) {
	w := New(t)
	old := w.Apply("f", edition(1))
	Must(w.Admin.RotateKey(t.Context()))(t)
	w.Advance(time.Minute)
	retire := func() error { return Err(w.Admin.RetireKey(t.Context(), old.Fleet.Generations[0].KeyID)) }
	Refused(t, retire(), 409, api.ReasonInUse, "fleet f")

	next := Must(w.Admin.RotateFleet(t.Context(), "f", withGrace(time.Hour)))(t)
	if a, b := w.Show(w.Boot(w.Machine(old.Pointer)).Name), w.Show(w.Boot(w.Machine(next.Pointer)).Name); a.Generation != 1 || b.Generation != 2 {
		t.Errorf("generations %d and %d", a.Generation, b.Generation)
	}
	w.Advance(time.Hour)
	Refused(t, w.Machine(old.Pointer).Fetch(t.Context()), 410, api.ReasonRotated)
	Refused(t, retire(), 409, api.ReasonInUse)
	w.Advance(fleet.TicketLife + 5*time.Second)
	Check(t, retire())

	unused, used := ticketed(w, next.Pointer, ""), w.Machine(next.Pointer)
	Check(t, used.Fetch(t.Context()))
	Must(w.Admin.RotateFleet(t.Context(), "f", withGrace(time.Hour)))(t)
	last := Must(w.Admin.RotateFleet(t.Context(), "f", withGrace(0)))(t)
	for _, m := range []*bootclient.Machine{unused, used, w.Machine(next.Pointer)} {
		Refused(t, m.Fetch(t.Context()), 410, api.ReasonRotated)
	}
	w.Boot(w.Machine(last.Pointer))
}

func TestTicketsOfDeletedMachines(t *testing.T) {
	w := New(t)
	pointer := w.Apply("f", edition(1)).Pointer
	for _, hwid := range []string{"", "4C4C4544-0042"} {
		m, spare := ticketed(w, pointer, hwid), ticketed(w, pointer, hwid)
		name := w.Boot(m).Name
		Must(w.Admin.DeleteMachine(t.Context(), name, api.DeleteMachineRequest{}))(t)
		Refused(t, m.Fetch(t.Context()), 410, api.ReasonDeleted)
		if hwid == "" {
			continue
		}
		w.Advance(time.Millisecond)
		again := ticketed(w, pointer, strings.ToLower(hwid))
		Check(t, again.Fetch(t.Context()))
		Refused(t, spare.Fetch(t.Context()), 410, api.ReasonDeleted)
		if got := w.Boot(again).Name; got != name {
			t.Errorf("%s came back as %s", name, got)
		}
	}
}

func TestRebootsInsideIgnition(t *testing.T) {
	w := New(t)
	pointer := w.Apply("f", api.ApplyFleetRequest{}).Pointer
	for _, hwid := range []string{"", "00000000-0000-0000-0000-000000000000", "uuid"} {
		Check(t, ticketed(w, pointer, hwid).Fetch(t.Context()))
		w.Advance(time.Second)
		w.Boot(ticketed(w, pointer, hwid))
	}
	Refused(t, ticketed(w, pointer, "uuid").Fetch(t.Context()), 410, api.ReasonSpent, "machine delete")
	unexpanded := w.Machine(pointer)
	unexpanded.HWID = "${uuid}"
	Refused(t, unexpanded.Fetch(t.Context()), 400, api.ReasonInvalidRequest, "expands")

	idle := ticketed(w, pointer, "")
	w.Advance(fleet.TicketLife)
	Refused(t, idle.Fetch(t.Context()), 410, api.ReasonExpired)
	if got := activity(w).Machines; got[api.StateRegistered] != 3 || got[api.StateExpired] != 2 {
		t.Errorf("got %v", got)
	}
}

func TestMachinesOverTheLimitWaitTheirTurn(t *testing.T) {
	w := New(t)
	pointer := w.Apply("f", api.ApplyFleetRequest{Limit: 1}).Pointer
	var waiting []*bootclient.Machine
	for range 4 {
		waiting = append(waiting, ticketed(w, pointer, ""))
	}
	for i, m := range waiting {
		w.Boot(m)
		for _, later := range waiting[i+1:] {
			Refused(t, later.Fetch(t.Context()), 503, api.ReasonOverLimit, "`limit`")
		}
		w.Advance(time.Hour)
	}
}

func TestAFloodOfRefusalsMakesFewWrites(t *testing.T) {
	w := New(t)
	pointer := w.Apply("f", api.ApplyFleetRequest{Limit: 1}).Pointer
	w.Boot(w.Machine(pointer))
	m := w.Machine(pointer)
	calls := w.Calls(func() {
		for range 300 {
			Refused(t, m.Fetch(t.Context()), 503, api.ReasonOverLimit)
		}
	})
	writes := slices.DeleteFunc(calls, func(op string) bool { return op == "get" })
	if got := activity(w).Refusals; len(writes) != 100 || len(got) != 1 || got[0].Reason != api.ReasonOverLimit || !got[0].Capped {
		t.Errorf("%d writes, and %+v", len(writes), got)
	}
	if w.Advance(25 * time.Hour); len(activity(w).Refusals) > 0 {
		t.Error("old refusals are still shown")
	}
}

func TestRevokeAndDeleteAFleet(t *testing.T) {
	w := New(t)
	w.Apply("f", edition(1))
	pointer, neighbour := w.Apply("f", edition(2)).Pointer, w.Machine(w.Apply("f-2", edition(1)).Pointer)
	joined, booting := w.Boot(w.Machine(pointer)), w.Machine(pointer)
	Check(t, booting.Fetch(t.Context()))
	Check(t, neighbour.Fetch(t.Context()))

	w.Fail("delete", "fleets/")
	unavailable(t, Err(w.Admin.DeleteFleet(t.Context(), "f")))
	Refused(t, w.Machine(pointer).Fetch(t.Context()), 410, api.ReasonRevoked)
	Refused(t, Err(booting.CheckIn(t.Context())), 410, api.ReasonRevoked)
	Refused(t, Err(w.Admin.ApplyFleet(t.Context(), "f", edition(3))), 409, api.ReasonWrongState, "delete it")
	if w.Sweep() != 1 {
		t.Error("the config that could not be deleted is not overdue")
	}
	w.Heal()
	w.Boot(neighbour)
	if w.Sweep(); len(w.Objects("")) != 1 || w.Show(joined.Name).State != api.StateRegistered {
		t.Errorf("left: %v", w.Objects(""))
	}

	Must(w.Admin.DeleteFleet(t.Context(), "f"))(t)
	w.Boot(w.Machine(w.Apply("f", edition(1)).Pointer))
	Refused(t, w.Machine(pointer).Fetch(t.Context()), 410, api.ReasonDeleted)
}

func TestARevocationDuringASecondHopLeavesNoBundle(t *testing.T) {
	w := New(t)
	m := ticketed(w, w.Apply("f", edition(1)).Pointer, "")
	w.Before("write", "machine/", func() { Must(w.Admin.RevokeFleet(t.Context(), "f"))(t) })
	Refused(t, m.Fetch(t.Context()), 410, api.ReasonRevoked)
	if left := w.Objects(""); len(left) > 0 || activity(w).Machines[api.StateRevoked] != 1 {
		t.Errorf("left %v and %+v", left, activity(w))
	}
}

func TestASecretFetchedEarlierDiesWithItsPointer(t *testing.T) {
	for _, end := range []func(*World) error{
		func(w *World) error { return Err(w.Admin.RotateFleet(t.Context(), "f", withGrace(0))) },
		func(w *World) error { return Err(w.Admin.DeleteFleet(t.Context(), "f")) },
	} {
		w := New(t)
		pointer := w.Apply("f", edition(1)).Pointer
		expired, booting, joined := w.Machine(pointer), w.Machine(pointer), w.Machine(pointer)
		Check(t, expired.Fetch(t.Context()))
		w.Advance(time.Hour)
		w.Sweep()
		Check(t, booting.Fetch(t.Context()))
		w.Boot(joined)
		racing := ticketed(w, pointer, "")
		w.Before("write", "machine/", func() { Check(t, end(w)) })
		if err := racing.Fetch(t.Context()); err == nil || client.IsTransient(err) {
			t.Errorf("a second hop under way got %v", err)
		}
		for _, m := range []*bootclient.Machine{expired, booting} {
			Refused(t, Err(m.CheckIn(t.Context())), 410, api.ReasonRevoked)
		}
		if Must(joined.CheckIn(t.Context()))(t).State != api.StateRegistered || len(w.Objects("machines/")) > 0 {
			t.Errorf("left %v", w.Objects("machines/"))
		}
	}
}

func withGrace(grace time.Duration) api.RotateFleetRequest {
	return api.RotateFleetRequest{Grace: new(api.Duration(grace))}
}
