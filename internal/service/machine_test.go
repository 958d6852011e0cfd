package service_test

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	. "kindling/internal/testkit"
)

var plain = api.CreateMachine{Config: []byte(Ignition)}

func raw(config []byte) api.CreateMachine {
	return api.CreateMachine{Config: config, Options: api.Options{Format: provisioner.Raw}}
}

func TestLifeInEveryFormat(t *testing.T) {
	for name, req := range map[string]api.CreateMachine{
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
			w.Expect(name, machine.Pending, "created")
			Check(t, m.Fetch(t.Context()))
			w.Advance(time.Second)
			if answer := w.Boot(m); !bytes.Equal(m.Contents.Config, req.Config) || !answer.Purged {
				t.Fatalf("got %q and %+v", m.Contents.Config, answer)
			}
			Refused(t, Err(m.Download(t.Context())), 410, refusal.Deleted)
			Refused(t, m.Fetch(t.Context()), 410, refusal.Spent)
			w.Expect(name, machine.Registered, "created fetched fetched checked-in purged replay-refused")
			Contains(t, w.Output(), `"Boots":1`, `"Checkins":1`, `"FetchToPurgeSeconds":1}`, `"Reason":"spent"`, `"identity":"admin-token"`)
		})
	}
}

func TestThirtyDayPointerOnDayEight(t *testing.T) {
	w := New(t)
	m := w.Create("a", api.CreateMachine{TTL: api.Duration(machine.MaxTTL)})
	w.Advance(8 * 24 * time.Hour)
	w.Restart()
	w.Sweep()
	w.Boot(m)
	w.Expect("a", machine.Registered, "created fetched checked-in purged")
}

func TestFetchJustBeforeTheTTL(t *testing.T) {
	w := New(t)
	m := w.Create("a", plain)
	w.Advance(machine.DefaultTTL - time.Second)
	Check(t, m.Fetch(t.Context()))
	w.Advance(time.Minute)
	w.Sweep()
	Must(m.CheckIn(t.Context()))(t)
	w.Expect("a", machine.Registered, "created fetched checked-in purged")
}

func TestFetchJustAfterTheTTLSweptOrNot(t *testing.T) {
	w := New(t)
	unswept, swept := w.Create("unswept", plain), w.Create("swept", plain)
	w.Advance(machine.DefaultTTL + time.Second)
	w.Expect("swept", machine.Expired, "created expired")
	Refused(t, unswept.Fetch(t.Context()), 410, refusal.Expired, "--replace")
	w.Sweep()
	Refused(t, swept.Fetch(t.Context()), 410, refusal.Expired)
	w.Expect("unswept", machine.Expired, "created expired replay-refused purged")
	w.Expect("swept", machine.Expired, "created expired purged replay-refused")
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
	w.Expect("a", machine.Expired, "created fetched fetched expired purged")
	w.Expect("raw", machine.Delivered, "created fetched fetched delivered purged")
	if n := strings.Count(w.Output(), `"AbandonedBoots":1`); n != 1 {
		t.Errorf("%d abandoned boots were counted", n)
	}

	Must(m.CheckIn(t.Context()))(t)
	late := w.Expect("a", machine.Registered, "created fetched fetched expired purged checked-in")
	Contains(t, late.Timeline[5].Detail, "after the window")
}

func TestOnePointerInALaunchTemplate(t *testing.T) {
	w := New(t)
	pointer := Must(w.Admin.CreateMachine(t.Context(), "a", plain))(t).Pointer
	first, second, third := w.Machine(pointer), w.Machine(pointer), w.Machine(pointer)
	Check(t, second.Fetch(t.Context()))
	w.Advance(time.Second)
	w.Boot(first)
	Refused(t, Err(second.CheckIn(t.Context())), 409, refusal.Conflict, "fleet")
	Refused(t, third.Fetch(t.Context()), 410, refusal.Spent, "fleet")
	Must(first.CheckIn(t.Context()))(t)
	m := w.Expect("a", machine.Registered, "created fetched fetched checked-in purged conflict replay-refused")
	Contains(t, m.Timeline[5].Detail+m.Timeline[6].Detail, "another machine key", "use a fleet")
}

func TestRepeatsBeyondTheBoundCostNoWrite(t *testing.T) {
	w := New(t)
	m := w.Create("a", plain)
	flood := func() (writes int) {
		for _, op := range w.Calls(func() {
			for range 3 * machine.MaxRepeats {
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
	if replays := flood(); fetches != machine.MaxRepeats || replays != machine.MaxRepeats {
		t.Errorf("fetches made %d writes and replays %d", fetches, replays)
	}
	if logged := strings.Count(w.Output(), `"fetch not on the timeline","machine":"a"`); logged != 4*machine.MaxRepeats {
		t.Errorf("%d of the others were logged", logged)
	}
}

func TestEachTokenDoesOneJob(t *testing.T) {
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	Refused(t, m.Call(t.Context(), "POST", "/v1/checkin", "", api.Checkin{Secret: m.Pointer.Token, Key: m.Key}, nil), 401, refusal.Unauthorized, "checkin-secret")
	Refused(t, m.Call(t.Context(), "POST", "/v1/checkin", "", api.Checkin{Secret: m.Secret()}, nil), 400, refusal.InvalidRequest, "key")
	Refused(t, m.Call(t.Context(), "POST", "/v1/checkin", "", api.Checkin{Secret: m.Secret(), Key: "abc"}, nil), 400, refusal.InvalidRequest, "hex")
	Refused(t, m.Call(t.Context(), "GET", "/v1/boot", m.Secret(), nil, nil), 401, refusal.Unauthorized)
	Refused(t, m.Call(t.Context(), "GET", "/v1/admin/machines", m.Pointer.Token, nil, nil), 401, refusal.Unauthorized)
	w.Expect("a", machine.Booting, "created fetched")
}

func TestRawChecksInWithItsTokenAfterAFetch(t *testing.T) {
	w := New(t)
	m := w.Create("a", raw([]byte{0, 1, 2}))
	m.Key = ""
	Refused(t, Err(m.CheckIn(t.Context())), 409, refusal.WrongState, "fetch")
	w.Boot(m)
	Must(m.CheckIn(t.Context()))(t)
	w.Expect("a", machine.Registered, "created fetched checked-in purged")
}

func TestRevokeAndDelete(t *testing.T) {
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	for range 2 {
		Must(w.Admin.RevokeMachine(t.Context(), "a"))(t)
	}
	Refused(t, Err(m.CheckIn(t.Context())), 410, refusal.Revoked)
	Refused(t, m.Fetch(t.Context()), 410, refusal.Revoked)
	w.Expect("a", machine.Revoked, "created fetched revoked purged replay-refused")

	Refused(t, Err(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachine{ID: "other"})), 404, refusal.NotFound)
	Must(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachine{}))(t)
	Refused(t, Err(w.Admin.Machine(t.Context(), "a")), 404, refusal.NotFound)
	Refused(t, m.Fetch(t.Context()), 410, refusal.Deleted)

	w.Create("a", plain)
	Refused(t, m.Fetch(t.Context()), 410, refusal.Deleted)
	w.Expect("a", machine.Pending, "created")
}

func TestRepeatedCreate(t *testing.T) {
	w := New(t)
	create := func(req api.CreateMachine) (api.CreatedMachine, error) {
		return w.Admin.CreateMachine(t.Context(), "a", req)
	}
	first := Must(create(plain))(t)
	w.Advance(time.Hour)
	w.Restart()
	withDefaults := api.CreateMachine{Config: append([]byte("\xef\xbb\xbf"), Ignition...), TTL: api.Duration(machine.DefaultTTL)}
	if again := Must(create(withDefaults))(t); again.Pointer != first.Pointer {
		t.Fatal("the same input gave another pointer")
	}
	Refused(t, Err(create(api.CreateMachine{Config: []byte(CloudInit)})), 409, refusal.Exists, "--replace")
	Refused(t, Err(create(api.CreateMachine{Config: plain.Config, TTL: api.Duration(time.Hour)})), 409, refusal.Exists)
	Refused(t, Err(create(api.CreateMachine{Config: []byte("{}"), Replace: true})), 400, refusal.InvalidConfig)

	w.Boot(w.Machine(first.Pointer))
	if spent := Must(create(plain))(t); spent.Pointer != first.Pointer || spent.Machine.Live() {
		t.Fatalf("after check-in: %+v", spent.Machine)
	}
	w.Expect("a", machine.Registered, "created fetched checked-in purged")

	w.Boot(w.Create("a", api.CreateMachine{Replace: true}))
	Refused(t, w.Machine(first.Pointer).Fetch(t.Context()), 410, refusal.Deleted)
}

func TestBadOptions(t *testing.T) {
	w := New(t)
	for want, req := range map[string]api.CreateMachine{
		"--ttl must":    {TTL: api.Duration(machine.MaxTTL + 1)},
		"--window must": {Options: api.Options{Window: api.Duration(machine.MaxWindow + 1)}},
		"--format is":   {Options: api.Options{Format: "butane"}},
		"--proxy must":  {Options: api.Options{Network: provisioner.Network{Proxy: "http://a/\"\nurl = x"}}},
		"has no agent":  {Options: api.Options{Format: provisioner.Raw, Network: provisioner.Network{Proxy: "http://proxy"}}},
	} {
		req.Config = plain.Config
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", req)), 400, refusal.InvalidRequest, want)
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
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "b", raw(over))), 413, refusal.TooLarge, "4 MiB")
	}
}

func TestSpecNewerThanOursAndThanTheClients(t *testing.T) {
	w := New(t)
	config := []byte(`{"ignition":{"version":"3.9.0"},"future":true}`)
	created := Must(w.Admin.CreateMachine(t.Context(), "a", api.CreateMachine{Config: config}))(t)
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
	Refused(t, Err(m.Download(t.Context())), 410, refusal.Expired)
}
