package server

import (
	"time"

	"kindling/api"
	"kindling/internal/service"
	"kindling/internal/store"
)

func (h adminHandlers) createMachine(r *request, req api.CreateMachineRequest) error {
	created, err := h.service.Machines.Create(r.Context(), r.caller, createRequestFromAPI(r.name(), req))
	if err != nil {
		return err
	}
	return r.sendJSON(putStatus(created.IsNew), createdToAPI(created))
}

func (h adminHandlers) getMachinePointer(r *request, req api.CreateMachineRequest) error {
	found, err := h.service.Machines.Pointer(r.Context(), r.caller, createRequestFromAPI(r.name(), req))
	if err != nil {
		return err
	}
	return r.sendOK(createdToAPI(found))
}

func createRequestFromAPI(name string, req api.CreateMachineRequest) service.CreateRequest {
	return service.CreateRequest{
		Name:    name,
		Config:  req.Config,
		Options: optionsFromAPI(req.Options),
		TTL:     time.Duration(req.TTL),
		Replace: req.Replace,
		NoCheck: req.NoCheck,
	}
}

func createdToAPI(c service.Created) api.CreateMachineResponse {
	return api.CreateMachineResponse{Machine: machineToAPI(c.Machine), Pointer: c.Pointer, Warnings: c.Warnings}
}

func (h adminHandlers) listMachines(r *request, q store.Query) error {
	filter, err := parseMachineFilter(r.URL.Query())
	if err != nil {
		return err
	}
	page, err := h.service.Machines.List(r.Context(), filter, q)
	if err != nil {
		return err
	}
	machines := convertAll(page.Records, machineToAPI)
	return r.sendOK(api.MachinePage{Machines: machines, Next: page.Next, Damaged: page.Damaged})
}

func (h adminHandlers) getMachine(r *request) error {
	m, err := h.service.Machines.Get(r.Context(), r.name())
	if err != nil {
		return err
	}
	answer := machineToAPI(m)
	if answer.SecretFiles != nil {
		answer.SecretFiles.Versions = fileVersionsToAPI(m.Files, h.service.Machines.CurrentVersions(r.Context(), m))
	}
	return r.sendOK(answer)
}

func (h adminHandlers) getReceipt(r *request) error {
	receipt, err := h.service.Machines.Receipt(r.Context(), r.name())
	if err != nil {
		return err
	}
	return r.sendOK(receiptToAPI(receipt))
}

func (h adminHandlers) approveMachine(r *request, req api.ApproveMachineRequest) error {
	m, err := h.service.Machines.Approve(r.Context(), r.caller, r.name(), req.KeyFingerprint)
	if err != nil {
		return err
	}
	return r.sendOK(machineToAPI(m))
}

func (h adminHandlers) revokeMachine(r *request) error {
	m, err := h.service.Machines.Revoke(r.Context(), r.caller, r.name())
	if err != nil {
		return err
	}
	return r.sendOK(machineToAPI(m))
}

func (h adminHandlers) deleteMachine(r *request) error {
	only, err := parsePrecondition(r.URL.Query())
	if err != nil {
		return err
	}
	m, err := h.service.Machines.Delete(r.Context(), r.caller, r.name(), only)
	if err != nil {
		return err
	}
	return r.sendOK(machineToAPI(m))
}
