package service_test

import (
	"context"
	"net/http"
	"slices"
	"testing"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
)

var inProd = api.CreateMachineRequest{Options: api.Options{Cluster: "prod"}}

// inPagesOfTwo makes a listing take several pages.
type inPagesOfTwo struct{ http.RoundTripper }

func (t inPagesOfTwo) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	query := r.URL.Query()
	query.Set("limit", "2")
	r.URL.RawQuery = query.Encode()
	return t.RoundTripper.RoundTrip(r)
}

// members reads a machine's own directory.
func members(m *bootclient.Machine, name string) (names []string, err error) {
	paging := &http.Client{Transport: inPagesOfTwo{m.HTTP.Transport}}
	service, err := client.New(client.Config{Endpoint: m.Pointer.Endpoint, HTTPClient: paging})
	if err != nil {
		return nil, err
	}
	directory, err := service.OwnDirectory(context.Background(), m.Credential(name))
	for _, member := range directory.Members {
		names = append(names, member.Name)
	}
	return names, err
}

func TestOnlyRegisteredMachinesReadTheDirectoryOrStandInIt(t *testing.T) {
	t.Parallel()
	w := New(t)
	machines := map[string]*bootclient.Machine{}
	for name, req := range map[string]api.CreateMachineRequest{
		"a": inProd, "b": inProd, "c": inProd, "revoked": inProd, "deleted": inProd, "loner": {},
		"held":  {Options: api.Options{Cluster: "prod", Approve: true}},
		"other": {Options: api.Options{Cluster: "prod-2"}},
	} {
		machines[name] = w.Create(name, req)
		w.Boot(machines[name])
	}
	w.Create("pending", inProd)
	Must(w.Admin.DeleteMachine(t.Context(), "deleted", api.DeleteMachineRequest{}))(t)
	// The index lags: it still names a machine that is revoked by the time its record is read.
	w.Once("group", "", func(do func() error) error {
		err := do()
		Must(w.Admin.RevokeMachine(t.Context(), "revoked"))(t)
		return err
	})
	if got := Must(w.Admin.Directory(t.Context(), "prod"))(t).Members; len(got) != 3 {
		t.Errorf("the operator sees %+v", got)
	}
	if got := Must(members(machines["b"], "b"))(t); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("b sees %v", got)
	}
	// The index lags the other way: it names nobody yet.
	w.Once("group", "", func(func() error) error { return nil })
	if got := Must(members(machines["b"], "b"))(t); !slices.Equal(got, []string{"b"}) {
		t.Errorf("b sees %v", got)
	}
	Refused(t, Err(members(machines["revoked"], "revoked")), 410, api.ReasonRevoked)
	Refused(t, Err(members(machines["deleted"], "deleted")), 401, api.ReasonUnauthorized)
	Refused(t, Err(members(machines["held"], "held")), 403, api.ReasonForbidden, "approve")
	Refused(t, Err(members(machines["loner"], "loner")), 404, api.ReasonNotFound, "`cluster`")
	Refused(t, Err(members(machines["other"], "a")), 401, api.ReasonUnauthorized)
	Refused(t, report(machines["b"], "a", api.StatusRequest{}), 401, api.ReasonUnauthorized)
	Refused(t, report(machines["b"], "pending", api.StatusRequest{}), 401, api.ReasonUnauthorized)
}
