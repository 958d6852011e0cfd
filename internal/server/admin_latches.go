package server

import (
	"kindling/api"
	"kindling/internal/service"
	"kindling/internal/store"
)

func (h adminHandlers) listLatches(r *request, q store.Query) error {
	page, err := h.service.Latches.List(r.Context(), q)
	if err != nil {
		return err
	}
	latches := convertAll(page.Records, latchToAPI)
	return r.sendOK(api.LatchPage{Latches: latches, Next: page.Next, Damaged: page.Damaged})
}

func (h adminHandlers) openLatch(r *request, req api.OpenLatchRequest) error {
	latch, err := h.service.Latches.OpenInstance(r.Context(), req.Instance, req.MachineID)
	if err != nil {
		return err
	}
	return r.sendOK(latchToAPI(latch))
}

func (h adminHandlers) releaseInstances(r *request) error {
	instances, err := h.service.Latches.Open(r.Context(), r.name())
	if err != nil {
		return err
	}
	return r.sendOK(api.ReleaseInstancesResponse{Instances: orEmpty(instances)})
}

func latchToAPI(l service.LatchInfo) api.Latch {
	return api.Latch{
		Instance:      l.Instance,
		Machine:       l.Machine,
		MachineID:     l.MachineID,
		MachineExists: l.MachineExists,
		LatchedAt:     nilIfZero(l.LatchedAt),
		DropAt:        nilIfZero(l.DropAt),
	}
}
