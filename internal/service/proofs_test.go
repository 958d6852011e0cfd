package service_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

// refusalCounts returns what `fleet show` says of the fleet "f", as REASON CHECK COUNT.
func refusalCounts(w *World) (counts []string) {
	for _, c := range activity(w).Refusals {
		counts = append(counts, fmt.Sprint(c.Reason, " ", c.Check, " ", c.Count))
	}
	return counts
}

func wantRefusalCounts(w *World, want ...string) {
	w.T.Helper()
	if got := refusalCounts(w); !slices.Equal(got, want) {
		w.T.Errorf("the fleet counts %q, want %q", got, want)
	}
}

func onlyMachine(w *World) api.Machine {
	w.T.Helper()
	machines := w.Machines(api.MachineFilter{})
	if len(machines) != 1 {
		w.T.Fatalf("there are %d machines", len(machines))
	}
	return machines[0]
}

// fixedProof answers every challenge with the same text.
func fixedProof(proof string) bootclient.Prover {
	return func(api.Challenge) (string, error) { return proof, nil }
}

func TestRule9AFailedProofTakesNoLatchAndSpendsNothing(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	m := fetched(w.World, w.Apply("f", fleetWith(withTrust)).Pointer, w.credentials("theirs", "one"))
	Refused(t, Err(m.CheckIn(t.Context())), 403, api.ReasonForbidden, "the trust nodes", "tenant", "theirs")
	m.Prove = nil
	Refused(t, Err(m.CheckIn(t.Context())), 403, api.ReasonForbidden, "no proof")

	refused := w.Expect(onlyMachine(w.World).Name, api.StateBooting, "created fetched checkin-refused checkin-refused")
	Contains(t, refused.Timeline[2].Detail, "tenant")
	wantRefusalCounts(w.World, "forbidden proof 1", "forbidden tenant 1")
	if latches := listLatches(w.World); len(latches) > 0 {
		t.Errorf("latched: %+v", latches)
	}

	m.Prove = w.credentials("ours", "one")
	Must(m.CheckIn(t.Context()))(t)
	Contains(t, onlyMachine(w.World).InstanceID, "oidc:", ":one")
}

func TestARefusedRoleIsCountedForTheFleet(t *testing.T) {
	t.Parallel()
	w := New(t)
	Refused(t, Err(guardedFleet(w)().CheckIn(t.Context())), 403, api.ReasonForbidden)
	wantRefusalCounts(w, "forbidden role 1")
}

func TestAnExpiredTokenIsStaleAndANewOnePasses(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	fresh := w.credentials("ours", "one")
	m := fetched(w.World, w.Apply("f", fleetWith(withTrust)).Pointer, nil)
	m.Prove = fixedProof(Must(fresh(Must(m.Challenge(t.Context()))(t)))(t))
	w.Advance(issuertest.Lifetime + time.Minute)
	Refused(t, Err(m.CheckIn(t.Context())), 403, api.ReasonStaleProof)
	wantRefusalCounts(w.World, "stale-proof expiry 1")
	m.Prove = fresh
	Must(m.CheckIn(t.Context()))(t)
}

func TestStaleProofsLeaveRoomForTheFinalRefusal(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	m := fetched(w.World, w.Apply("f", fleetWith(withTrust)).Pointer, nil)
	m.Prove = fixedProof(Must(w.credentials("ours", "one")(Must(m.Challenge(t.Context()))(t)))(t))
	w.Advance(issuertest.Lifetime + time.Minute)
	for range machine.MaxEventsPerType {
		w.Advance(time.Second)
		Refused(t, Err(m.CheckIn(t.Context())), 403, api.ReasonStaleProof)
	}
	m.Prove = w.credentials("theirs", "one")
	Refused(t, Err(m.CheckIn(t.Context())), 403, api.ReasonForbidden)
	timeline := onlyMachine(w.World).Timeline
	Contains(t, timeline[len(timeline)-1].Detail, "tenant")
}

func TestAChallengeSaysWhenAProofIsFutile(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	m := fetched(w.World, w.Apply("f", sealedEdition(1, withTrust)).Pointer, w.credentials("ours", "one"))
	futile := func() string { return Must(m.Challenge(t.Context()))(t).Futile }
	w.Advance(machine.SealedWait - time.Second)
	if why := futile(); why != "" {
		t.Errorf("while the config is owed: %s", why)
	}
	w.Advance(time.Second)
	Contains(t, futile(), "withheld")
	name := onlyMachine(w.World).Name
	Must(w.Admin.RevokeMachine(t.Context(), name))(t)
	Contains(t, futile(), "revoked")
	Must(w.Admin.DeleteMachine(t.Context(), name, api.DeleteMachineRequest{}))(t)
	Contains(t, futile(), "deleted")

	// Rule 8: the machine can still make its proof, which uses up its instance.
	Refused(t, Err(m.CheckIn(t.Context())), 410, api.ReasonDeleted)
	if latches := listLatches(w.World); len(latches) != 1 {
		t.Errorf("latches: %+v", latches)
	}
}

func TestAnIssuerMayGiveANewKeyTheOldOnesID(t *testing.T) {
	t.Parallel()
	w := trustWorld{World: New(t)}
	var current atomic.Pointer[issuertest.Issuer]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	for _, instance := range []string{"one", "two"} {
		w.issuer = issuertest.Offline(server.URL, w.Now) // its first key always has the same ID
		current.Store(w.issuer)
		w.setTrust("nodes", w.tenantRule("ours"))
		m := fetched(w.World, w.Apply("f", fleetWith(withTrust)).Pointer, w.credentials("ours", instance))
		Must(m.CheckIn(t.Context()))(t)
		w.Advance(time.Minute)
	}
}

func TestACapturedTokenServesNoOtherMachineAndNoOtherKey(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	pointer := w.Apply("f", fleetWith(withTrust)).Pointer
	owner := fetched(w.World, pointer, nil)
	captured := fixedProof(Must(w.credentials("ours", "one")(Must(owner.Challenge(t.Context()))(t)))(t))
	owner.Prove = captured

	otherMachine := fetched(w.World, pointer, captured)
	otherKey := *owner
	otherKey.Key, otherMachine.Key = otherMachine.Key, owner.Key
	for _, thief := range []*bootclient.Machine{otherMachine, &otherKey} {
		Refused(t, Err(thief.CheckIn(t.Context())), 403, api.ReasonForbidden)
	}
	wantRefusalCounts(w.World, "forbidden audience 2")
	Must(owner.CheckIn(t.Context()))(t)
}

func TestNarrowingATrustCountsFromTheNextCheckin(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	m := fetched(w.World, w.Apply("f", sealedEdition(1, withTrust)).Pointer, w.credentials("ours", "one"))
	Must(m.ReadSealed(t.Context()))(t)
	w.setTrust("nodes", w.tenantRule("others"))
	Refused(t, Err(m.ReadSealed(t.Context())), 403, api.ReasonForbidden, "tenant")
}

func TestAnIssuersOutageIsA503ThatTheTimelineExplains(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	pointer := w.Apply("f", fleetWith(withTrust)).Pointer
	m := fetched(w.World, pointer, w.credentials("ours", "one"))
	w.issuer.SetDown(true)
	for range 3 {
		wantUnavailable(t, Err(m.CheckIn(t.Context())))
	}
	waiting := w.Expect(onlyMachine(w.World).Name, api.StateBooting, "created fetched checkin-delayed")
	Contains(t, waiting.Timeline[2].Detail, "could not be loaded")
	wantRefusalCounts(w.World)

	w.issuer.SetDown(false)
	w.Advance(time.Minute)
	Must(m.CheckIn(t.Context()))(t)
}

func TestARevokedMachineDoesNotWaitForTheIssuer(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	m := fetched(w.World, w.Apply("f", fleetWith(withTrust)).Pointer, w.credentials("ours", "one"))
	Must(w.Admin.RevokeFleet(t.Context(), "f"))(t)
	w.issuer.SetDown(true)
	Refused(t, Err(m.CheckIn(t.Context())), 410, api.ReasonRevoked)
}

func TestAChallengeNeedsTheCheckinSecretOfAMachineWithATrust(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	m := w.Create("a", api.CreateMachineRequest{Options: withTrust})
	Check(t, m.Fetch(t.Context()))
	ask := func(secret, key string) error {
		return Err(w.Admin.Challenge(t.Context(), api.ChallengeRequest{Secret: secret, Key: key}))
	}
	Refused(t, ask(m.Pointer.Token, m.Key), 401, api.ReasonUnauthorized)
	Refused(t, ask(m.Secret(), ""), 400, api.ReasonInvalidRequest, "key")
	without := w.Create("b", plain)
	Check(t, without.Fetch(t.Context()))
	Refused(t, ask(without.Secret(), without.Key), 400, api.ReasonInvalidRequest, "no trust")

	calls := w.Calls(func() { Check(t, ask(m.Secret(), m.Key)) })
	if !slices.Equal(calls, []string{"get", "get"}) {
		t.Errorf("a challenge calls %v", calls)
	}
}
