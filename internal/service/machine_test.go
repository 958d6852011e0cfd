package service_test

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
)

var plain = api.CreateMachineRequest{Config: []byte(Ignition)}

func raw(config []byte) api.CreateMachineRequest {
	return api.CreateMachineRequest{Config: config, Options: api.Options{Format: api.FormatRaw}}
}

func TestLifeInEveryFormat(t *testing.T) {
	for name, req := range map[string]api.CreateMachineRequest{
		"ignition-3.3": plain,
		"ignition-3.0": {Config: []byte(strings.Replace(Ignition, "3.3.0", "3.0.0", 1))},
		"ignition-2.2": {Config: []byte(`{"ignition":{"version":"2.2.0"}}`)},
		"cloud-config": {Config: []byte(CloudInit)},
		"script":       {Config: []byte("#!/bin/sh\necho " + Marker + " é\n")},
		"raw":          raw([]byte("machine:\n  token: " + Marker)),
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t)
			m := w.Create(name, req)
			w.Expect(name, api.StatePending, "created")
			Check(t, m.Fetch(t.Context()))
			w.Advance(time.Second)
			if answer := w.Boot(m); !bytes.Equal(m.Contents.Config, req.Config) || !answer.Purged {
				t.Fatalf("got %q and %+v", m.Contents.Config, answer)
			}
			Refused(t, Err(m.Download(t.Context())), 410, api.ReasonDeleted)
			Refused(t, m.Fetch(t.Context()), 410, api.ReasonSpent)
			w.Expect(name, api.StateRegistered, "created fetched fetched checked-in purged replay-refused")
			Contains(t, w.Output(), `"Boots":1`, `"Checkins":1`, `"FetchToPurgeSeconds":1,`, `"Reason":"spent"`, `"identity":"admin-token"`)
		})
	}
}

func TestThirtyDayPointerOnDayEight(t *testing.T) {
	w := New(t)
	m := w.Create("a", api.CreateMachineRequest{TTL: api.Duration(machine.MaxTTL)})
	w.Advance(8 * 24 * time.Hour)
	w.Restart()
	w.Sweep()
	w.Boot(m)
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")
}

func TestFetchJustBeforeTheTTL(t *testing.T) {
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
	w := New(t)
	unswept, swept := w.Create("unswept", plain), w.Create("swept", plain)
	w.Advance(machine.DefaultTTL + time.Second)
	w.Expect("swept", api.StateExpired, "created expired")
	Refused(t, unswept.Fetch(t.Context()), 410, api.ReasonExpired, "`replace`")
	w.Sweep()
	Refused(t, swept.Fetch(t.Context()), 410, api.ReasonExpired)
	w.Expect("unswept", api.StateExpired, "created expired replay-refused purged")
	w.Expect("swept", api.StateExpired, "created expired purged replay-refused")
}

func TestWindowCountsFromTheFirstFetch(t *testing.T) {
	w := New(t)
	m, rawMachine := w.Create("a", plain), w.Create("raw", raw([]byte("x")))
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
	w := New(t)
	m := w.Create("a", plain)
	flood := func() (writes int) {
		for _, op := range w.Calls(func() {
			for range 3 * machine.MaxEventsPerType {
				w.Advance(time.Second)
				_ = m.Fetch(t.Context())
			}
		}) {
			if op == "write" {
				writes++
			}
		}
		return writes
	}
	fetches := flood()
	Must(m.CheckIn(t.Context()))(t)
	if replays := flood(); fetches != machine.MaxEventsPerType || replays != machine.MaxEventsPerType {
		t.Errorf("fetches made %d writes and replays %d", fetches, replays)
	}
	if logged := strings.Count(w.Output(), `"fetch not on the timeline","machine":"a"`); logged != 4*machine.MaxEventsPerType {
		t.Errorf("%d of the others were logged", logged)
	}
}

func TestEachTokenDoesOneJob(t *testing.T) {
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	Refused(t, Err(w.Admin.CheckIn(t.Context(), api.CheckinRequest{Secret: m.Pointer.Token, Key: m.Key})), 401, api.ReasonUnauthorized, "checkin-secret")
	Refused(t, Err(w.Admin.CheckIn(t.Context(), api.CheckinRequest{Secret: m.Secret()})), 400, api.ReasonInvalidRequest, "key")
	Refused(t, Err(w.Admin.CheckIn(t.Context(), api.CheckinRequest{Secret: m.Secret(), Key: "abc"})), 400, api.ReasonInvalidRequest, "hex")
	Refused(t, Err(w.Admin.Boot(t.Context(), client.BootRequest{Token: m.Secret()})), 401, api.ReasonUnauthorized)
	asMachine := Must(client.New(client.Config{Endpoint: w.Admin.Endpoint(), Token: m.Pointer.Token}))(t)
	Refused(t, Err(client.Collect(asMachine.Machines(t.Context(), api.MachineFilter{}))), 401, api.ReasonUnauthorized)
	w.Expect("a", api.StateBooting, "created fetched")
}

func TestRawChecksInWithItsTokenAfterAFetch(t *testing.T) {
	w := New(t)
	m := w.Create("a", raw([]byte{0, 1, 2}))
	m.Key = ""
	Refused(t, Err(m.CheckIn(t.Context())), 409, api.ReasonWrongState, "fetch")
	w.Boot(m)
	Must(m.CheckIn(t.Context()))(t)
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")
}

func TestRevokeAndDelete(t *testing.T) {
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	for range 2 {
		Must(w.Admin.RevokeMachine(t.Context(), "a"))(t)
	}
	Refused(t, Err(m.CheckIn(t.Context())), 410, api.ReasonRevoked)
	Refused(t, m.Fetch(t.Context()), 410, api.ReasonRevoked)
	w.Expect("a", api.StateRevoked, "created fetched revoked purged replay-refused")

	Refused(t, Err(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachineRequest{ID: "other"})), 404, api.ReasonNotFound)
	Must(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachineRequest{}))(t)
	Refused(t, Err(w.Admin.Machine(t.Context(), "a")), 404, api.ReasonNotFound)
	Refused(t, m.Fetch(t.Context()), 410, api.ReasonDeleted)

	w.Create("a", plain)
	Refused(t, m.Fetch(t.Context()), 410, api.ReasonDeleted)
	w.Expect("a", api.StatePending, "created")
}

func TestRepeatedCreate(t *testing.T) {
	w := New(t)
	create := func(req api.CreateMachineRequest) (api.CreateMachineResponse, error) {
		return w.Admin.CreateMachine(t.Context(), "a", req)
	}
	first := Must(create(plain))(t)
	w.Advance(time.Hour)
	w.Restart()
	withDefaults := api.CreateMachineRequest{Config: append([]byte("\xef\xbb\xbf"), Ignition...), TTL: api.Duration(machine.DefaultTTL)}
	if again := Must(create(withDefaults))(t); again.Pointer != first.Pointer {
		t.Fatal("the same input gave another pointer")
	}
	Refused(t, Err(create(api.CreateMachineRequest{Config: []byte(CloudInit)})), 409, api.ReasonExists, "`replace`")
	Refused(t, Err(create(api.CreateMachineRequest{Config: plain.Config, TTL: api.Duration(time.Hour)})), 409, api.ReasonExists)
	Refused(t, Err(create(api.CreateMachineRequest{Config: []byte("{}"), Replace: true})), 400, api.ReasonInvalidConfig)

	w.Boot(w.Machine(first.Pointer))
	if spent := Must(create(plain))(t); spent.Pointer != first.Pointer || spent.Machine.PointerWorks() {
		t.Fatalf("after check-in: %+v", spent.Machine)
	}
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")

	w.Boot(w.Create("a", api.CreateMachineRequest{Replace: true}))
	Refused(t, w.Machine(first.Pointer).Fetch(t.Context()), 410, api.ReasonDeleted)
}

func TestBadOptions(t *testing.T) {
	w := New(t)
	for want, req := range map[string]api.CreateMachineRequest{
		"`ttl` must":    {TTL: api.Duration(machine.MaxTTL + 1)},
		"`window` must": {Options: api.Options{Window: api.Duration(machine.MaxWindow + 1)}},
		"`format` is":   {Options: api.Options{Format: "butane"}},
		"`proxy` must":  {Options: api.Options{Proxy: "http://a/\"\nurl = x"}},
		"has no agent":  {Options: api.Options{Format: api.FormatRaw, Proxy: "http://proxy"}},
	} {
		req.Config = plain.Config
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", req)), 400, api.ReasonInvalidRequest, want)
	}
	if left := w.Objects(""); len(left) != 0 {
		t.Errorf("refusals left %v", left)
	}
}

func TestSizeLimit(t *testing.T) {
	w := New(t)
	config := make([]byte, provisioner.MaxConfig+1)
	Must(rand.Read(config))(t)
	m := w.Create("a", raw(config[1:]))
	if w.Boot(m); !bytes.Equal(m.Contents.Config, config[1:]) {
		t.Error("the config at the limit came back changed")
	}
	for _, over := range [][]byte{config, slices.Repeat(config, 10)} {
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "b", raw(over))), 413, api.ReasonTooLarge, "4 MiB")
	}
}

func TestSpecNewerThanOursAndThanTheClients(t *testing.T) {
	w := New(t)
	config := []byte(`{"ignition":{"version":"3.9.0"},"future":true}`)
	created := Must(w.Admin.CreateMachine(t.Context(), "a", api.CreateMachineRequest{Config: config}))(t)
	Contains(t, strings.Join(created.Warnings, ""), "3.9.0")
	m := w.Machine(created.Pointer)
	w.Send("GET", "/v1/boot?token="+m.Pointer.Token, "", "Accept", "application/vnd.coreos.ignition+json;version=3.3.0, */*;q=0.1")
	Contains(t, w.Show("a").Timeline[1].Detail, "3.9.0", "3.3.0")
	if w.Boot(m); !bytes.Equal(m.Contents.Config, config) {
		t.Errorf("got %s", m.Contents.Config)
	}
}

func TestOnlyServerTimeDecides(t *testing.T) {
	w := New(t)
	m := w.Create("a", plain)
	for _, date := range []string{"Thu, 01 Jan 1970 00:00:00 GMT", "Thu, 01 Jan 2099 00:00:00 GMT"} {
		if got := w.Send("GET", "/v1/boot?token="+m.Pointer.Token, "", "Date", date); got.Status != 302 || !w.Show("a").FetchedAt.Equal(w.Now()) {
			t.Errorf("with %s: %+v", date, got)
		}
	}
}

func TestDownloadURLExpires(t *testing.T) {
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	w.Advance(time.Minute)
	Must(m.Download(t.Context()))(t)
	w.Advance(time.Second)
	Refused(t, Err(m.Download(t.Context())), 410, api.ReasonExpired)
}
