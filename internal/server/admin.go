package server

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
)

// AdminRoutes are the routes that operators call. No GET among them changes anything or returns
// a pointer, which is what makes the viewer policy read-only.
func AdminRoutes() []Route {
	route := func(method, path string, handle func(*request) error, query ...string) Route {
		return Route{Pattern: method + " /v1/admin/" + path, Signed: true, Query: query, admin: true, handle: handle}
	}
	return []Route{
		route("GET", "machines", paged(listMachines), "cursor", "limit", "state", "fleet", "since", "cluster", "instanceId"),
		route("PUT", "machines/{name}", withBody(maxConfigBody, func(r *request, req api.CreateMachine) error {
			return r.answerPut(r.service.CreateMachine(r.Context(), r.caller, r.PathValue("name"), req))
		})),
		route("GET", "machines/{name}", func(r *request) error {
			return r.answer(r.service.Machine(r.Context(), r.PathValue("name")))
		}),
		route("DELETE", "machines/{name}", deleteMachine, "id", "state"),
		route("POST", "machines/{name}/revoke", func(r *request) error {
			return r.answer(r.service.RevokeMachine(r.Context(), r.caller, r.PathValue("name")))
		}),
		route("GET", "machines/{name}/receipt", func(r *request) error {
			return r.answer(r.service.Receipt(r.Context(), r.PathValue("name")))
		}),
		route("POST", "machines/{name}/approve", withBody(maxBody, func(r *request, req api.Approve) error {
			return r.answer(r.service.ApproveMachine(r.Context(), r.caller, r.PathValue("name"), req))
		})),
		route("DELETE", "machines/{name}/instances", func(r *request) error {
			return r.answer(r.service.ReleaseInstances(r.Context(), r.PathValue("name")))
		}),

		route("PUT", "clusters/{name}", withBody(maxBody, func(r *request, req api.SetCluster) error {
			return r.answer(r.service.SetCluster(r.Context(), r.caller, r.PathValue("name"), req))
		})),
		route("GET", "clusters/{name}/directory", paged(func(r *request, q store.Query) error {
			return r.answer(r.service.Directory(r.Context(), r.PathValue("name"), q))
		}), "cursor", "limit"),

		route("GET", "fleets", paged(func(r *request, q store.Query) error { return r.answer(r.service.Fleets(r.Context(), q)) }), "cursor", "limit"),
		route("PUT", "fleets/{name}", withBody(maxConfigBody, func(r *request, req api.ApplyFleet) error {
			return r.answerPut(r.service.ApplyFleet(r.Context(), r.caller, r.PathValue("name"), req))
		})),
		route("GET", "fleets/{name}", func(r *request) error { return r.answer(r.service.Fleet(r.Context(), r.PathValue("name"))) }),
		route("DELETE", "fleets/{name}", func(r *request) error {
			return r.answer(r.service.DeleteFleet(r.Context(), r.caller, r.PathValue("name")))
		}),
		route("POST", "fleets/{name}/pointer", func(r *request) error {
			return r.answer(r.service.FleetPointer(r.Context(), r.caller, r.PathValue("name")))
		}),
		route("POST", "fleets/{name}/rotate", withBody(maxBody, func(r *request, req api.RotateFleet) error {
			return r.answer(r.service.RotateFleet(r.Context(), r.caller, r.PathValue("name"), req))
		})),
		route("POST", "fleets/{name}/revoke", func(r *request) error {
			return r.answer(r.service.RevokeFleet(r.Context(), r.caller, r.PathValue("name")))
		}),

		route("GET", "keys", func(r *request) error { return r.answer(r.service.Keys(r.Context())) }),
		route("POST", "keys", func(r *request) error { return r.answer(r.service.RotateKey(r.Context())) }),
		route("DELETE", "keys/{name}", func(r *request) error {
			return r.answer(r.service.RetireKey(r.Context(), r.PathValue("name")))
		}),

		route("POST", "doctor", withBody(maxBody, func(r *request, req api.Diagnose) error {
			return r.answer(r.service.Diagnose(r.Context(), req))
		})),
		route("POST", "reconcile", func(r *request) error { return r.answer(r.service.Reconcile(r.Context())) }),
	}
}

func (r *request) answerPut(value any, isNew bool, err error) error {
	if err == nil && isNew {
		return r.sendJSON(http.StatusCreated, value)
	}
	return r.answer(value, err)
}

var errState = refusal.New(refusal.InvalidRequest, "a state is one of %v", machine.States)

func deleteMachine(r *request) error {
	params := r.URL.Query()
	only := api.DeleteMachine{ID: params.Get("id"), State: machine.State(params.Get("state"))}
	if params.Has("state") && (len(params["state"]) > 1 || !slices.Contains(machine.States, only.State)) {
		return errState
	}
	return r.answer(r.service.DeleteMachine(r.Context(), r.caller, r.PathValue("name"), only))
}

func listMachines(r *request, q store.Query) (err error) {
	params := r.URL.Query()
	filter := api.MachineFilter{Fleet: params.Get("fleet"), Cluster: params.Get("cluster"), InstanceID: params.Get("instanceId")}
	if filter.Fleet != "" {
		if err := machine.CheckName(filter.Fleet); err != nil {
			return err
		}
	}
	for _, states := range params["state"] {
		for state := range strings.SplitSeq(states, ",") {
			if !slices.Contains(machine.States, machine.State(state)) {
				return errState
			}
			filter.States = append(filter.States, machine.State(state))
		}
	}
	if since := params.Get("since"); since != "" {
		if filter.Since, err = time.Parse(time.RFC3339, since); err != nil {
			return refusal.New(refusal.InvalidRequest, "since is a time like 2030-01-31T09:00:00Z")
		}
	}
	return r.answer(r.service.Machines(r.Context(), filter, q))
}

// paged makes a handler that is given the page which the request asks for.
func paged(handle func(*request, store.Query) error) func(*request) error {
	return func(r *request) error {
		params := r.URL.Query()
		q := store.Query{Cursor: params.Get("cursor"), Limit: service.MaxPage}
		if len(q.Cursor) > 256 {
			return store.ErrCursor
		}
		if params.Has("limit") {
			if q.Limit, _ = strconv.Atoi(params.Get("limit")); q.Limit < 1 || q.Limit > service.MaxPage {
				return refusal.New(refusal.InvalidRequest, "limit is a number from 1 to %d", service.MaxPage)
			}
		}
		return handle(r, q)
	}
}
