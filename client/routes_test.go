package client_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/server"
	. "kindling/internal/testkit"
)

// spy is a transport that keeps each request that it passes on.
type spy struct {
	pageSize string // if it is set, listings come in pages of that size
	requests []*http.Request
}

func (s *spy) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if s.pageSize != "" && r.Method == "GET" {
		query := r.URL.Query()
		query.Set("limit", s.pageSize)
		r.URL.RawQuery = query.Encode()
	}
	s.requests = append(s.requests, r)
	return http.DefaultTransport.RoundTrip(r)
}

func (s *spy) client(w *World) *client.Client {
	// The token is as it stands in its file, and the endpoint as people copy it.
	return Must(client.New(client.Config{
		Endpoint: w.Admin.Endpoint() + "/", Token: w.Folder.AdminToken + "\n", HTTPClient: &http.Client{Transport: s},
	}))(w.T)
}

// A route or a query parameter that is added to the server fails this test until the client has it.
func TestEveryAdminRouteIsCovered(t *testing.T) {
	w, transport := New(t), &spy{}
	c, ctx := transport.client(w), t.Context()

	req := api.CreateMachineRequest{Config: []byte(Ignition), Options: api.Options{Approve: true, Cluster: "prod"}}
	created := Must(c.CreateMachine(ctx, "a", req))(t)
	Must(c.MachinePointer(ctx, "a", req))(t)
	fingerprint := w.Boot(w.Machine(created.Pointer)).KeyFingerprint
	Must(c.ApproveMachine(ctx, "a", api.ApproveMachineRequest{KeyFingerprint: fingerprint}))(t)
	Must(c.Machine(ctx, "a"))(t)
	Must(c.Receipt(ctx, "a"))(t)
	Must(client.Collect(c.Machines(ctx, api.MachineFilter{
		States: api.States(), Fleet: "f", Cluster: "prod", InstanceID: "i-01234567", Since: w.Now(),
		Outcome: api.OutcomeFailed, HWID: "rack-7",
	})))(t)
	Must(c.SetCluster(ctx, "prod", api.SetClusterRequest{CAFingerprint: new("sha256:ab")}))(t)
	Must(c.Directory(ctx, "prod"))(t)
	Must(c.RevokeMachine(ctx, "a"))(t)
	Must(c.DeleteMachine(ctx, "a", api.DeleteMachineRequest{ID: created.Machine.ID, State: api.StateRevoked}))(t)
	Must(c.ReleaseInstances(ctx, "a"))(t)

	Must(c.ApplyFleet(ctx, "f", api.ApplyFleetRequest{Config: []byte(Ignition)}))(t)
	Must(c.FleetWithSecrets(ctx, "f"))(t)
	Must(c.Fleet(ctx, "f"))(t)
	Must(client.Collect(c.Fleets(ctx)))(t)
	Must(c.FleetPointer(ctx, "f"))(t)
	Must(c.RotateFleet(ctx, "f", api.RotateFleetRequest{Grace: new(api.Duration(0))}))(t)
	revoked := Must(c.RevokeFleet(ctx, "f"))(t)
	Must(c.DeleteFleetWithID(ctx, "f", revoked.ID))(t)

	Must(c.SetTrust(ctx, "t", gcpTrust("my-project")))(t)
	Must(c.Trust(ctx, "t"))(t)
	Must(client.Collect(c.Trusts(ctx)))(t)
	Must(c.DeleteTrust(ctx, "t"))(t)
	Must(client.Collect(c.Latches(ctx)))(t)
	Refused(t, Err(c.OpenLatch(ctx, api.OpenLatchRequest{Instance: "i-01234567"})), 404, api.ReasonNotFound, "latch")

	oldKey := Must(c.Keys(ctx))(t).Keys[0].ID
	Must(c.RotateKey(ctx))(t)
	w.Advance(time.Minute)
	Must(c.RetireKey(ctx, oldKey))(t)
	Must(c.Diagnose(ctx, api.DiagnoseRequest{EventTimeout: api.Duration(time.Millisecond)}))(t)
	Must(c.Reconcile(ctx))(t)
	Refused(t, c.Discard(ctx, api.DiscardRequest{Kind: "machine", Name: "none"}), 404, api.ReasonNotFound)
	page := Must(client.Collect(c.Backup(ctx)))(t)[0]
	Must(c.Restore(ctx, api.RestoreRequest{Records: page.Records}))(t)
	Must(c.FinishRestore(ctx, api.FinishRestoreRequest{Since: page.ReadAt}))(t)
	Must(client.Collect(c.Audit(ctx, api.AuditFilter{
		Secret: "key", Machine: "a", Fleet: "f", Since: w.Now(), Until: w.Now().Add(time.Hour),
	})))(t)

	Must(c.CreateToken(ctx, "ci", api.CreateTokenRequest{Role: api.RoleViewer}))(t)
	Must(client.Collect(c.Tokens(ctx)))(t)
	Must(c.RevokeToken(ctx, "ci"))(t)

	for _, route := range slices.Concat(server.AdminRoutes(nil, nil), server.TokenRoutes(nil)) {
		mux := http.NewServeMux()
		mux.Handle(route.Pattern, http.NotFoundHandler())
		i := slices.IndexFunc(transport.requests, func(r *http.Request) bool {
			_, pattern := mux.Handler(r)
			return pattern == route.Pattern
		})
		if i < 0 {
			t.Errorf("the client did not call %s", route.Pattern)
			continue
		}
		for _, parameter := range route.Query {
			isPaging := parameter == "cursor" || parameter == "limit"
			if !isPaging && !transport.requests[i].URL.Query().Has(parameter) {
				t.Errorf("the client did not send %s to %s", parameter, route.Pattern)
			}
		}
	}
}

// fillCluster registers five machines, of which only the last is in the cluster "small".
func fillCluster(w *World) {
	for i, cluster := range []string{"big", "big", "big", "big", "small"} {
		w.Boot(w.Create(fmt.Sprint("m", i), api.CreateMachineRequest{Options: api.Options{Cluster: cluster}}))
	}
}

func TestListingsFollowEveryPage(t *testing.T) {
	w, transport := New(t), &spy{pageSize: "2"}
	c, ctx := transport.client(w), t.Context()
	fillCluster(w)
	for i := range 3 {
		w.Apply(fmt.Sprint("f", i), api.ApplyFleetRequest{})
	}
	Must(c.SetCluster(ctx, "big", api.SetClusterRequest{CAFingerprint: new("sha256:ab")}))(t)

	machines := c.Machines(ctx, api.MachineFilter{})
	for range 2 { // each loop starts at the first page
		if got := Must(client.Collect(machines))(t); len(got) != 5 {
			t.Errorf("%d machines", len(got))
		}
	}
	// The filter leaves the first two pages empty.
	if got := Must(client.Collect(c.Machines(ctx, api.MachineFilter{Cluster: "small"})))(t); len(got) != 1 {
		t.Errorf("%d machines in the small cluster", len(got))
	}
	if got := Must(client.Collect(c.Fleets(ctx)))(t); len(got) != 3 {
		t.Errorf("%d fleets", len(got))
	}
	if got := Must(client.Collect(c.Members(ctx, "big")))(t); len(got) != 4 || got[3].Name != "m3" {
		t.Errorf("the members are %+v", got)
	}
	got := Must(c.Directory(ctx, "big"))(t)
	if got.Cluster != "big" || got.CAFingerprint != "sha256:ab" || len(got.Members) != 4 || got.Next != "" {
		t.Errorf("the directory is %+v", got)
	}
}

func TestAListingReadsOnlyThePagesThatItsLoopNeeds(t *testing.T) {
	w, transport := New(t), &spy{pageSize: "2"}
	fillCluster(w)
	seen := 0
	for _, err := range transport.client(w).Machines(t.Context(), api.MachineFilter{}) {
		Check(t, err)
		seen++
		if seen == 3 {
			break
		}
	}
	if len(transport.requests) != 2 {
		t.Errorf("%d requests for three machines", len(transport.requests))
	}
}

func TestAnErrorEndsAListing(t *testing.T) {
	w, transport := New(t), &spy{pageSize: "2"}
	fillCluster(w)
	var yielded []string
	for m, err := range transport.client(w).Machines(t.Context(), api.MachineFilter{}) {
		w.Fail("list", "")
		yielded = append(yielded, m.Name+string(api.ReasonOf(err)))
	}
	if got := strings.Join(yielded, " "); got != "m0 m1 unavailable" {
		t.Errorf("got %s", got)
	}
}

func TestARawMachineBootsWithTheClientAlone(t *testing.T) {
	w, transport := New(t), &spy{}
	c, ctx := transport.client(w), t.Context()
	req := api.CreateMachineRequest{Config: []byte(Marker), Options: api.Options{Format: api.FormatRaw}}
	_, token, _ := strings.Cut(strings.TrimSpace(Must(w.Admin.CreateMachine(ctx, "a", req))(t).Pointer), "?token=")
	key := strings.Repeat("ab", 32)

	location := Must(c.Boot(ctx, client.BootRequest{Token: token}))(t).Location
	if config := Must(c.Download(ctx, location))(t); string(config) != Marker {
		t.Errorf("the config is %q", config)
	}
	if answer := Must(c.CheckIn(ctx, api.CheckinRequest{Secret: token, Key: key}))(t); !answer.Purged {
		t.Errorf("the check-in got %+v", answer)
	}
	credential := client.MachineCredential{Name: "a", Key: key}
	Must(c.ReportStatus(ctx, credential, api.StatusRequest{Status: api.Status{OS: "Talos"}}))(t)
	if got := w.Show("a").Reported.OS; got != "Talos" {
		t.Errorf("the OS is %q", got)
	}
	Refused(t, Err(c.Boot(ctx, client.BootRequest{Token: token})), 410, api.ReasonSpent)

	for _, r := range transport.requests {
		if strings.Contains(r.Header.Get("Authorization"), w.Folder.AdminToken) {
			t.Errorf("the admin token went to %s", r.URL.Path)
		}
	}
}
