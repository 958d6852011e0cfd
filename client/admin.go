package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"kindling/api"
	"kindling/internal/machine"
)

// Admin calls the admin routes.
type Admin struct {
	Endpoint string
	HTTP     *http.Client
	// Authorize proves who is calling. It runs before each attempt.
	Authorize func(r *http.Request, body []byte) error
	Patience  time.Duration // how long to go on retrying a passing fault
}

// Bearer authorizes with the admin token of `kindling serve`.
func Bearer(token string) func(*http.Request, []byte) error {
	return func(r *http.Request, _ []byte) error {
		r.Header.Set("Authorization", "Bearer "+token)
		return nil
	}
}

func call[Out any](ctx context.Context, a *Admin, method, path string, query url.Values, in any) (out Out, err error) {
	address := a.Endpoint + "/v1/admin/" + path
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	err = persist(ctx, a.Patience, func() error {
		req, body, err := newRequest(ctx, method, address, in)
		if err != nil {
			return err
		}
		if err := a.Authorize(req, body); err != nil {
			return &Error{api.Problem{Detail: err.Error()}}
		}
		return exchangeJSON(a.HTTP, req, &out)
	})
	return out, err
}

// named calls a route of one machine, fleet, cluster or key. The name is checked here too,
// because one such as ".." would change the route.
func named[Out any](ctx context.Context, a *Admin, method, collection, name, action string, query url.Values, in any) (out Out, err error) {
	if err := machine.CheckName(name); err != nil {
		return out, err
	}
	return call[Out](ctx, a, method, collection+"/"+name+action, query, in)
}

// gather reads every page of a listing.
func gather[Page any](ctx context.Context, a *Admin, path string, query url.Values, take func(Page) (next string)) error {
	for {
		page, err := call[Page](ctx, a, "GET", path, query, nil)
		if err != nil {
			return err
		}
		next := take(page)
		if next == "" {
			return nil
		}
		query.Set("cursor", next)
	}
}

// CreateMachine stores a config and returns its pointer.
func (a *Admin) CreateMachine(ctx context.Context, name string, req api.CreateMachine) (api.CreatedMachine, error) {
	return named[api.CreatedMachine](ctx, a, "PUT", "machines", name, "", nil, req)
}

// Machine returns one machine.
func (a *Admin) Machine(ctx context.Context, name string) (api.Machine, error) {
	return named[api.Machine](ctx, a, "GET", "machines", name, "", nil, nil)
}

// RevokeMachine ends a machine's credentials.
func (a *Admin) RevokeMachine(ctx context.Context, name string) (api.Machine, error) {
	return named[api.Machine](ctx, a, "POST", "machines", name, "/revoke", nil, nil)
}

// DeleteMachine removes a machine and returns it as it last was.
func (a *Admin) DeleteMachine(ctx context.Context, name string, o api.DeleteMachine) (api.Machine, error) {
	query := url.Values{}
	setIf(query, "id", o.ID)
	setIf(query, "state", string(o.State))
	return named[api.Machine](ctx, a, "DELETE", "machines", name, "", query, nil)
}

// Machines returns every machine that matches, by name.
func (a *Admin) Machines(ctx context.Context, filter api.MachineFilter) ([]api.Machine, error) {
	query := url.Values{}
	// In one parameter, so that a signature does not depend on how a gateway orders repeated ones.
	var states []string
	for _, state := range filter.States {
		states = append(states, string(state))
	}
	setIf(query, "state", strings.Join(states, ","))
	setIf(query, "fleet", filter.Fleet)
	setIf(query, "cluster", filter.Cluster)
	setIf(query, "instanceId", filter.InstanceID)
	if !filter.Since.IsZero() {
		query.Set("since", filter.Since.UTC().Format(time.RFC3339Nano))
	}
	machines := []api.Machine{}
	err := gather(ctx, a, "machines", query, func(page api.MachinePage) string {
		machines = append(machines, page.Machines...)
		return page.Next
	})
	slices.SortFunc(machines, func(x, y api.Machine) int { return cmp.Compare(x.Name, y.Name) })
	return machines, err
}

func setIf(query url.Values, name, value string) {
	if value != "" {
		query.Set(name, value)
	}
}
