package service_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

// ticketed returns a machine that has made its first hop, and so holds a ticket.
func ticketed(w *World, pointer, hwid string) *bootclient.Machine {
	w.T.Helper()
	m := w.Machine(pointer)
	m.HWID = hwid
	redirected := Must(m.Hop(w.T.Context()))(w.T)
	if redirected {
		w.T.Fatal("the first hop redirected")
	}
	return m
}

func TestEachMachineOfAFleetGetsItsOwnRecordAndConfig(t *testing.T) {
	t.Parallel()
	const (
		inURL  = "data:,@@machine.id@@,@@machine.name@@,@@kindling.endpoint@@,@@checkin.secret@@,"
		inYAML = "hostname: @@machine.name@@\nx: '@@machine.id@@ @@kindling.endpoint@@ @@checkin.secret@@'\n"
	)
	for format, config := range map[string]string{
		api.FormatIgnition:  strings.Replace(Ignition, "data:,", inURL, 1),
		api.FormatCloudInit: CloudInit + inYAML,
	} {
		w := New(t)
		pointer := w.Apply("f", template(config)).Pointer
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
		got := activity(w)
		if got.Machines[api.StateRegistered] != 3 || got.LimitUsed != 3 || got.Refusals[0].Count != 3 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestCallsOfEachHop(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Machine(w.Apply("f", edition(1)).Pointer)
	for i, want := range []string{
		"load-ring get",
		"get get get get-object increment write get put",
		"get get list-objects", // a retry within the same millisecond has nothing to note
	} {
		calls := w.Calls(func() { Must(m.Hop(t.Context()))(t) })
		if got := strings.Join(calls, " "); got != want {
			t.Errorf("request %d calls %s, want %s", i+1, got, want)
		}
	}
}

func TestEveryCallOfTheSecondHopFailedAndLost(t *testing.T) {
	t.Parallel()
	for _, op := range []string{"get", "get-object", "increment", "write", "put"} {
		for fault, inject := range faults {
			w := New(t)
			m := ticketed(w, w.Apply("f", edition(1)).Pointer, "")
			inject(w, op, "")
			wantUnavailable(t, m.Fetch(t.Context()))
			w.Heal()
			w.Boot(m)
			got := activity(w)
			if len(got.Machines) != 1 || got.Machines[api.StateRegistered] != 1 || len(w.Objects("machines/")) > 0 {
				t.Errorf("after a %s %s: %+v", fault, op, got)
			}
		}
	}
}

func TestChangesInTheMiddleOfABootBreakNone(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*World){
		"config":      func(w *World) { w.Apply("f", edition(2)) },
		"signing key": func(w *World) { Must(w.Admin.RotateKey(w.T.Context()))(w.T) },
		"pointer": func(w *World) {
			Must(w.Admin.RotateKey(w.T.Context()))(w.T)
			Must(w.Admin.RotateFleet(w.T.Context(), "f", withGrace(time.Second)))(w.T)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := New(t)
			pointer := w.Apply("f", edition(1)).Pointer
			betweenHops := ticketed(w, pointer, "")
			redirected := ticketed(w, pointer, "")
			unstored := ticketed(w, pointer, "")
			Must(redirected.Hop(t.Context()))(t)
			w.Fail("put", "")
			wantUnavailable(t, unstored.Fetch(t.Context()))
			w.Heal()

			change(w)
			Must(redirected.Download(t.Context()))(t)
			w.Advance(machine.DefaultWindow - time.Second)
			w.Sweep()
			for m, revision := range map[*bootclient.Machine]int{betweenHops: 2, redirected: 1, unstored: 1} {
				if name != "config" {
					revision = 1
				}
				answer := w.Boot(m)
				record := w.Show(answer.Name)
				if string(m.Contents.Config) != string(edition(revision).Config) || record.Revision != revision {
					t.Errorf("revision %d is %q, want %d", record.Revision, m.Contents.Config, revision)
				}
			}
			w.Advance(2 * time.Minute)
			w.Sweep()
			if len(w.Objects("")) != 1 {
				t.Errorf("left: %v", w.Objects(""))
			}
		})
	}
}

func TestTicketsOfDeletedMachines(t *testing.T) {
	t.Parallel()
	w := New(t)
	pointer := w.Apply("f", edition(1)).Pointer
	for _, hwid := range []string{"", "4C4C4544-0042"} {
		m := ticketed(w, pointer, hwid)
		spare := ticketed(w, pointer, hwid)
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
		got := w.Boot(again).Name
		if got != name {
			t.Errorf("%s came back as %s", name, got)
		}
	}
}

func TestRebootsInsideIgnition(t *testing.T) {
	t.Parallel()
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
	t.Parallel()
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
	t.Parallel()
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
	got := activity(w).Refusals
	if len(writes) != 100 || len(got) != 1 || got[0].Reason != api.ReasonOverLimit || !got[0].Capped {
		t.Errorf("%d writes, and %+v", len(writes), got)
	}
	w.Advance(25 * time.Hour)
	if len(activity(w).Refusals) > 0 {
		t.Error("old refusals are still shown")
	}
}
