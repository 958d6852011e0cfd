package server_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

const cloudInitAgent = "Cloud-Init/22.4.2"

var (
	cloudInitMachine = api.CreateMachineRequest{Config: []byte(CloudInit)}
	cloudInitFleet   = api.ApplyFleetRequest{Config: []byte(CloudInit)}
)

func bootAs(w *World, userAgent, query string) Answer {
	w.T.Helper()
	return w.Send("GET", "/v1/boot?token="+query, "", "User-Agent", userAgent)
}

// fleetToken applies the fleet f, and returns the token of its pointer.
func fleetToken(w *World) string {
	return w.Machine(w.Apply("f", cloudInitFleet).Pointer).Pointer.Token
}

// ticket applies the fleet f, and returns a token for the second hop.
func ticket(w *World) string {
	return w.Machine(bootAs(w, cloudInitAgent, fleetToken(w)).Body).Pointer.Token
}

func spentToken(w *World) string {
	m := w.Create("a", cloudInitMachine)
	w.Boot(m)
	return m.Pointer.Token
}

func machineToken(w *World) string { return w.Create("a", cloudInitMachine).Pointer.Token }

func rotateFleet(w *World) {
	Must(w.Admin.RotateFleet(w.T.Context(), "f", api.RotateFleetRequest{Grace: new(api.Duration(0))}))(w.T)
}

func revokeFleet(w *World) { Must(w.Admin.RevokeFleet(w.T.Context(), "f"))(w.T) }

func deleteFleet(w *World) { Must(w.Admin.DeleteFleet(w.T.Context(), "f"))(w.T) }

func outliveTheTTL(w *World) { w.Advance(machine.DefaultTTL) }

func revokeMachine(w *World) { Must(w.Admin.RevokeMachine(w.T.Context(), "a"))(w.T) }

func deleteMachine(w *World) {
	Must(w.Admin.DeleteMachine(w.T.Context(), "a", api.DeleteMachineRequest{}))(w.T)
}

func retireTheKey(w *World) {
	old := w.Show("a").KeyID
	Must(w.Admin.RotateKey(w.T.Context()))(w.T)
	w.Advance(time.Minute)
	Must(w.Admin.RetireKey(w.T.Context(), old))(w.T)
	w.Restart()
}

func TestOnlyCloudInitGetsAScriptForEachFinalRefusal(t *testing.T) {
	for name, c := range map[string]struct {
		token  func(*World) string
		kill   func(*World)
		suffix string
		status int
		reason api.Reason
	}{
		"spent":             {spentToken, nil, "", 410, api.ReasonSpent},
		"expired":           {machineToken, outliveTheTTL, "", 410, api.ReasonExpired},
		"revoked":           {machineToken, revokeMachine, "", 410, api.ReasonRevoked},
		"deleted":           {machineToken, deleteMachine, "", 410, api.ReasonDeleted},
		"retired key":       {spentToken, retireTheKey, "", 401, api.ReasonUnauthorized},
		"mangled token":     {machineToken, nil, "x", 401, api.ReasonUnauthorized},
		"no token":          {func(*World) string { return "" }, nil, "", 401, api.ReasonUnauthorized},
		"bad hwid":          {fleetToken, nil, "&hwid=" + url.QueryEscape("${"+Marker+"}"), 400, "invalid-request"},
		"rotated, hop 1":    {fleetToken, rotateFleet, "", 410, api.ReasonRotated},
		"rotated, hop 2":    {ticket, rotateFleet, "", 410, api.ReasonRotated},
		"revoked, hop 1":    {fleetToken, revokeFleet, "", 410, api.ReasonRevoked},
		"revoked, hop 2":    {ticket, revokeFleet, "", 410, api.ReasonRevoked},
		"deleted, hop 1":    {fleetToken, deleteFleet, "", 410, api.ReasonDeleted},
		"deleted, hop 2":    {ticket, deleteFleet, "", 410, api.ReasonDeleted},
		"an expired ticket": {ticket, outliveTheTTL, "", 410, api.ReasonExpired},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t)
			query := c.token(w) + c.suffix
			if c.kill != nil {
				c.kill(w)
			}
			got := bootAs(w, cloudInitAgent, query)
			if got.Status != 200 || !strings.HasPrefix(got.Body, "#!/bin/sh\n") {
				t.Fatalf("cloud-init got %+v", got)
			}
			Contains(t, got.Body, "("+string(c.reason)+")", "exit 1")
			mayBeCached := got.Header.Get("Cache-Control") != "no-store" || got.Header.Get("Vary") != "User-Agent"
			if mayBeCached || got.Header.Get("WWW-Authenticate") != "" {
				t.Errorf("the headers are %v", got.Header)
			}
			for _, other := range []string{"", "Ignition/2.14.0", "curl/8.5.0 Cloud-Init/22.4.2"} {
				if got := bootAs(w, other, query); got.Status != c.status {
					t.Errorf("%q got %+v", other, got)
				}
			}
		})
	}
}

func TestARefusalInAScriptIsRecordedLoggedAndCounted(t *testing.T) {
	w := New(t)
	bootAs(w, cloudInitAgent, spentToken(w))
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged replay-refused")
	Contains(t, w.Output(), `"reason":"spent"`, `"sentStatus":200,"status":410`, `"Reason":"spent","Refusals":1`)

	token := fleetToken(w)
	rotateFleet(w)
	bootAs(w, cloudInitAgent, token)
	refusals := Must(w.Admin.Fleet(t.Context(), "f"))(t).Activity.Refusals
	if len(refusals) != 1 || refusals[0].Reason != api.ReasonRotated || refusals[0].Count != 1 {
		t.Errorf("the fleet counted %+v", refusals)
	}
}

// cloud-init keeps the answer to an #include-once, so a script for a passing fault would end its retries.
func TestCloudInitStillGetsA503ForAPassingFault(t *testing.T) {
	w := New(t)
	w.Apply("full", api.ApplyFleetRequest{Config: []byte(CloudInit), Limit: 1})
	pointer := Must(w.Admin.FleetPointer(t.Context(), "full"))(t).Pointer
	w.Boot(w.Machine(pointer))
	late := w.Machine(pointer)
	Must(late.Hop(t.Context()))(t)
	if got := bootAs(w, cloudInitAgent, late.Ticket.Token); got.Status != 503 {
		t.Errorf("over the limit: %+v", got)
	}

	token := machineToken(w)
	w.Fail("get", "")
	if got := bootAs(w, cloudInitAgent, token); got.Status != 503 {
		t.Errorf("in an outage: %+v", got)
	}
	w.Heal()
	if got := bootAs(w, cloudInitAgent, token); got.Status != 302 {
		t.Errorf("after the outage: %+v", got)
	}
}

func TestOnlyAGetOfTheBootRouteIsRefusedWithAScript(t *testing.T) {
	w := New(t)
	for route, want := range map[string]int{"POST /v1/checkin": 401, "HEAD /v1/boot": 405, "GET /v1/directory": 401} {
		method, path, _ := strings.Cut(route, " ")
		if got := w.Send(method, path, "{}", "User-Agent", cloudInitAgent); got.Status != want {
			t.Errorf("%s: %+v", route, got)
		}
	}
}
