package server

import (
	"time"

	"kindling/api"
	"kindling/internal/fleet"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
)

func (h adminHandlers) applyFleet(r *request, req api.ApplyFleetRequest) error {
	applied, err := h.service.Fleets.Apply(r.Context(), r.caller, service.ApplyRequest{
		Name:    r.name(),
		Config:  req.Config,
		Options: fleet.Options{Options: optionsFromAPI(req.Options), Template: req.Template, Seal: req.Seal},
		Limit:   req.Limit,
		NoCheck: req.NoCheck,
		Unseal:  req.Unseal,

		CreateOnly: req.CreateOnly,
	})
	if err != nil {
		return err
	}
	return r.sendJSON(putStatus(applied.IsNew), fleetPointerToAPI(applied.FleetPointer))
}

func (h adminHandlers) listFleets(r *request, q store.Query) error {
	page, err := h.service.Fleets.List(r.Context(), q)
	if err != nil {
		return err
	}
	fleets := convertAll(page.Records, fleetToAPI)
	return r.sendOK(api.FleetPage{Fleets: fleets, Next: page.Next, Damaged: page.Damaged})
}

func (h adminHandlers) getFleet(r *request) error {
	get := h.service.Fleets.Get
	if query := r.URL.Query(); query.Get("secrets") == "true" {
		get = h.service.Fleets.GetWithSecrets
	} else if query.Has("secrets") {
		return refusal.New(refusal.InvalidRequest, "secrets is true, or is left out")
	}
	f, activity, err := get(r.Context(), r.name())
	if err != nil {
		return err
	}
	answer := fleetToAPI(f)
	answer.Activity = activityToAPI(activity)
	return r.sendOK(answer)
}

func (h adminHandlers) getFleetPointer(r *request) error {
	pointer, err := h.service.Fleets.Pointer(r.Context(), r.caller, r.name())
	if err != nil {
		return err
	}
	return r.sendOK(fleetPointerToAPI(pointer))
}

func (h adminHandlers) rotateFleet(r *request, req api.RotateFleetRequest) error {
	if req.Grace == nil {
		return service.ErrGrace
	}
	pointer, err := h.service.Fleets.Rotate(r.Context(), r.caller, r.name(), time.Duration(*req.Grace))
	if err != nil {
		return err
	}
	return r.sendOK(fleetPointerToAPI(pointer))
}

func (h adminHandlers) revokeFleet(r *request) error {
	f, err := h.service.Fleets.Revoke(r.Context(), r.caller, r.name())
	if err != nil {
		return err
	}
	return r.sendOK(fleetToAPI(f))
}

func (h adminHandlers) deleteFleet(r *request) error {
	f, err := h.service.Fleets.Delete(r.Context(), r.caller, r.name(), r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	return r.sendOK(fleetToAPI(f))
}
