package service_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

func TestLifeInEveryFormat(t *testing.T) {
	t.Parallel()
	for name, req := range map[string]api.CreateMachineRequest{
		"ignition-3.3": plain,
		"ignition-3.0": {Config: []byte(strings.Replace(Ignition, "3.3.0", "3.0.0", 1))},
		"ignition-2.2": {Config: []byte(`{"ignition":{"version":"2.2.0"}}`)},
		"cloud-config": {Config: []byte(CloudInit)},
		"script":       {Config: []byte("#!/bin/sh\necho " + Marker + " é\n")},
		"raw":          raw([]byte("machine:\n  token: " + Marker)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := New(t)
			m := w.Create(name, req)
			w.Expect(name, api.StatePending, "created")
			Check(t, m.Fetch(t.Context()))
			w.Advance(time.Second)
			answer := w.Boot(m)
			if !bytes.Equal(m.Contents.Config, req.Config) || !answer.Purged {
				t.Fatalf("got %q and %+v", m.Contents.Config, answer)
			}
			Refused(t, Err(m.Download(t.Context())), 410, api.ReasonDeleted)
			Refused(t, m.Fetch(t.Context()), 410, api.ReasonSpent)
			w.Expect(name, api.StateRegistered, "created fetched fetched checked-in purged replay-refused")
			Contains(t, w.Output(), `"Boots":1`, `"Checkins":1`, `"FetchToPurgeSeconds":1,`)
			Contains(t, w.Output(), `"Reason":"spent"`, `"identity":"admin-token"`)
		})
	}
}

func TestThirtyDayPointerOnDayEight(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", api.CreateMachineRequest{TTL: api.Duration(machine.MaxTTL)})
	w.Advance(8 * 24 * time.Hour)
	w.Restart()
	w.Sweep()
	w.Boot(m)
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")
}

func TestFetchJustBeforeTheTTL(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	w.Advance(machine.DefaultTTL - time.Second)
	Check(t, m.Fetch(t.Context()))
	w.Advance(time.Minute)
	w.Sweep()
	Must(m.CheckIn(t.Context()))(t)
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")
}

func TestFetchJustAfterTheTTLSweptOrNot(t *testing.T) {
	t.Parallel()
	w := New(t)
	unswept := w.Create("unswept", plain)
	swept := w.Create("swept", plain)
	w.Advance(machine.DefaultTTL + time.Second)
	w.Expect("swept", api.StateExpired, "created expired")
	Refused(t, unswept.Fetch(t.Context()), 410, api.ReasonExpired, "`replace`")
	w.Sweep()
	Refused(t, swept.Fetch(t.Context()), 410, api.ReasonExpired)
	w.Expect("unswept", api.StateExpired, "created expired replay-refused purged")
	w.Expect("swept", api.StateExpired, "created expired purged replay-refused")
}

func TestWindowCountsFromTheFirstFetch(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	rawMachine := w.Create("raw", raw([]byte("x")))
	for range 2 {
		Check(t, m.Fetch(t.Context()))
		Check(t, rawMachine.Fetch(t.Context()))
		w.Advance(machine.DefaultWindow / 2)
	}
	w.Sweep()
	w.Expect("a", api.StateExpired, "created fetched fetched expired purged")
	w.Expect("raw", api.StateDelivered, "created fetched fetched delivered purged")
	if n := strings.Count(w.Output(), `"AbandonedBoots":1`); n != 1 {
		t.Errorf("%d abandoned boots were counted", n)
	}

	Must(m.CheckIn(t.Context()))(t)
	late := w.Expect("a", api.StateRegistered, "created fetched fetched expired purged checked-in")
	Contains(t, late.Timeline[5].Detail, "after the window")
}

func TestOnePointerInALaunchTemplate(t *testing.T) {
	t.Parallel()
	w := New(t)
	pointer := Must(w.Admin.CreateMachine(t.Context(), "a", plain))(t).Pointer
	first, second, third := w.Machine(pointer), w.Machine(pointer), w.Machine(pointer)
	Check(t, second.Fetch(t.Context()))
	w.Advance(time.Second)
	w.Boot(first)
	Refused(t, Err(second.CheckIn(t.Context())), 409, api.ReasonConflict, "fleet")
	Refused(t, third.Fetch(t.Context()), 410, api.ReasonSpent, "fleet")
	Must(first.CheckIn(t.Context()))(t)
	m := w.Expect("a", api.StateRegistered, "created fetched fetched checked-in purged conflict replay-refused")
	Contains(t, m.Timeline[5].Detail+m.Timeline[6].Detail, "another machine key", "use a fleet")
}

func TestRepeatsBeyondTheBoundCostNoWrite(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	flood := func() (writes int) {
		calls := w.Calls(func() {
			for range 3 * machine.MaxEventsPerType {
				w.Advance(time.Second)
				_ = m.Fetch(t.Context())
			}
		})
		for _, op := range calls {
			if op == "write" {
				writes++
			}
		}
		return writes
	}
	fetches := flood()
	Must(m.CheckIn(t.Context()))(t)
	replays := flood()
	if fetches != machine.MaxEventsPerType || replays != machine.MaxEventsPerType {
		t.Errorf("fetches made %d writes and replays %d", fetches, replays)
	}
	logged := strings.Count(w.Output(), `"fetch not on the timeline","machine":"a"`)
	if logged != 4*machine.MaxEventsPerType {
		t.Errorf("%d of the others were logged", logged)
	}
}

func TestEachTokenDoesOneJob(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	checkIn := func(secret, key string) error {
		return Err(w.Admin.CheckIn(t.Context(), api.CheckinRequest{Secret: secret, Key: key}))
	}
	Refused(t, checkIn(m.Pointer.Token, m.Key), 401, api.ReasonUnauthorized, "checkin-secret")
	Refused(t, checkIn(m.Secret(), ""), 400, api.ReasonInvalidRequest, "key")
	Refused(t, checkIn(m.Secret(), "abc"), 400, api.ReasonInvalidRequest, "hex")
	Refused(t, Err(w.Admin.Boot(t.Context(), client.BootRequest{Token: m.Secret()})), 401, api.ReasonUnauthorized)
	asMachine := Must(client.New(client.Config{Endpoint: w.Admin.Endpoint(), Token: m.Pointer.Token}))(t)
	Refused(t, Err(client.Collect(asMachine.Machines(t.Context(), api.MachineFilter{}))), 401, api.ReasonUnauthorized)
	w.Expect("a", api.StateBooting, "created fetched")
}

func TestRawChecksInWithItsTokenAfterAFetch(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", raw([]byte{0, 1, 2}))
	m.Key = ""
	Refused(t, Err(m.CheckIn(t.Context())), 409, api.ReasonWrongState, "fetch")
	w.Boot(m)
	Must(m.CheckIn(t.Context()))(t)
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")
}

func TestSpecNewerThanOursAndThanTheClients(t *testing.T) {
	t.Parallel()
	w := New(t)
	config := []byte(`{"ignition":{"version":"3.9.0"},"future":true}`)
	created := Must(w.Admin.CreateMachine(t.Context(), "a", api.CreateMachineRequest{Config: config}))(t)
	Contains(t, strings.Join(created.Warnings, ""), "3.9.0")
	m := w.Machine(created.Pointer)
	const accept = "application/vnd.coreos.ignition+json;version=3.3.0, */*;q=0.1"
	w.Send("GET", "/v1/boot?token="+m.Pointer.Token, "", "Accept", accept)
	Contains(t, w.Show("a").Timeline[1].Detail, "3.9.0", "3.3.0")
	w.Boot(m)
	if !bytes.Equal(m.Contents.Config, config) {
		t.Errorf("got %s", m.Contents.Config)
	}
}

func TestOnlyServerTimeDecides(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	for _, date := range []string{"Thu, 01 Jan 1970 00:00:00 GMT", "Thu, 01 Jan 2099 00:00:00 GMT"} {
		got := w.Send("GET", "/v1/boot?token="+m.Pointer.Token, "", "Date", date)
		if got.Status != 302 || !w.Show("a").FetchedAt.Equal(w.Now()) {
			t.Errorf("with %s: %+v", date, got)
		}
	}
}

func TestDownloadURLExpires(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	w.Advance(time.Minute)
	Must(m.Download(t.Context()))(t)
	w.Advance(time.Second)
	Refused(t, Err(m.Download(t.Context())), 410, api.ReasonExpired)
}
