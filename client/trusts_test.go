package client_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

func gcpTrust(projects ...string) api.SetTrustRequest {
	return api.SetTrustRequest{TrustRule: api.TrustRule{Kind: api.TrustGCP, Projects: projects}}
}

// trustIssuer stores the trust "nodes", which admits the instances of my-project by the issuer that it returns.
func trustIssuer(w *World) *issuertest.Issuer {
	issuer := issuertest.New(w.T, w.Now)
	trust := gcpTrust("my-project")
	trust.Issuer = issuer.URL
	Must(w.Admin.SetTrust(w.T.Context(), "nodes", trust))(w.T)
	return issuer
}

func TestATrustIsStoredReplacedAndDeleted(t *testing.T) {
	w := New(t)
	c, ctx := w.Admin, t.Context()
	Refused(t, Err(c.SetTrust(ctx, "nodes", gcpTrust())), 400, api.ReasonInvalidRequest, "`projects`")
	Must(c.SetTrust(ctx, "nodes", gcpTrust("one")))(t)
	if widened := Must(c.SetTrust(ctx, "nodes", gcpTrust("one", "two")))(t); len(widened.Warnings) != 1 {
		t.Errorf("a wider rule gave %+v", widened)
	}
	if got := Must(c.Trust(ctx, "nodes"))(t); !slices.Equal(got.Projects, []string{"one", "two"}) {
		t.Errorf("the trust is %+v", got)
	}

	w.Create("a", api.CreateMachineRequest{Options: api.Options{Trust: "nodes"}})
	Refused(t, Err(c.DeleteTrust(ctx, "nodes")), 409, api.ReasonInUse, "machine a")
	Must(c.RevokeMachine(ctx, "a"))(t)
	if deleted := Must(c.DeleteTrust(ctx, "nodes"))(t); deleted.Name != "nodes" {
		t.Errorf("the delete gave %+v", deleted)
	}
	Refused(t, Err(c.Trust(ctx, "nodes")), 404, api.ReasonNotFound)
}

// These are the steps of "Check in under a trust" in docs/client.md.
func TestASealedMachineChecksInWithTheClientAlone(t *testing.T) {
	w := New(t)
	c, ctx := w.Admin, t.Context()
	issuer := trustIssuer(w)
	options := api.FleetOptions{Options: api.Options{Trust: "nodes"}, Seal: []string{api.SealAll}}
	m := w.Machine(w.Apply("f", api.ApplyFleetRequest{Config: []byte(CloudInit), FleetOptions: options}).Pointer)
	Check(t, m.Fetch(ctx))

	challenge := Must(c.Challenge(ctx, api.ChallengeRequest{Secret: m.Secret(), Key: m.Key}))(t)
	checkin := api.CheckinRequest{Secret: m.Secret(), Key: m.Key, SealedFrom: new(0)}
	checkin.Proof = issuer.Sign(issuer.GCP(challenge.Audience, "my-project", "1"))
	w.Advance(15 * time.Minute)
	_, err := c.CheckIn(ctx, checkin)
	Refused(t, err, 403, api.ReasonStaleProof)
	if client.IsTransient(err) {
		t.Error("the same stale proof would be sent again")
	}

	checkin.Proof = issuer.Sign(issuer.GCP(challenge.Audience, "my-project", "1"))
	answer := Must(c.CheckIn(ctx, checkin))(t)
	if string(answer.Sealed.Contents) != CloudInit || answer.Sealed.Next != 0 {
		t.Errorf("the piece is %+v", answer.Sealed)
	}
	Must(c.ReportStatus(ctx, m.Credential(answer.Name), api.StatusRequest{FilesWritten: true}))(t)
	if again := Must(c.CheckIn(ctx, checkin))(t); again.Sealed != nil || again.FileState != api.FilesDelivered {
		t.Errorf("after the confirmation: %+v", again)
	}
}

func TestTrustsAndLatchesArePagedAndALatchIsOpened(t *testing.T) {
	w, transport := New(t), &spy{pageSize: "2"}
	c, ctx := transport.client(w), t.Context()
	issuer := trustIssuer(w)
	for i := range 3 {
		Must(c.SetTrust(ctx, fmt.Sprint("t", i), gcpTrust("other")))(t)
		m := w.Create(fmt.Sprint("m", i), api.CreateMachineRequest{Options: api.Options{Trust: "nodes"}})
		m.Prove = func(c api.Challenge) (string, error) {
			return issuer.Sign(issuer.GCP(c.Audience, "my-project", fmt.Sprint(i))), nil
		}
		w.Boot(m)
	}
	trusts := Must(client.Collect(c.Trusts(ctx)))(t)
	latches := Must(client.Collect(c.Latches(ctx)))(t)
	if len(trusts) != 4 || len(latches) != 3 {
		t.Fatalf("got %+v and %+v", trusts, latches)
	}

	latch := latches[0]
	open := api.OpenLatchRequest{Instance: latch.Instance, MachineID: latch.MachineID}
	Refused(t, Err(c.OpenLatch(ctx, open)), 409, api.ReasonInUse, latch.Machine)
	Must(c.DeleteMachine(ctx, latch.Machine, api.DeleteMachineRequest{}))(t)
	ofAnother := api.OpenLatchRequest{Instance: latch.Instance, MachineID: latches[1].MachineID}
	Refused(t, Err(c.OpenLatch(ctx, ofAnother)), 404, api.ReasonNotFound)
	if opened := Must(c.OpenLatch(ctx, open))(t); opened.Machine != latch.Machine || opened.MachineExists {
		t.Errorf("opened %+v", opened)
	}
	if left := Must(client.Collect(c.Latches(ctx)))(t); len(left) != 2 {
		t.Errorf("left %+v", left)
	}
}
