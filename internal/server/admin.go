package server

import (
	"net/http"
	"time"

	"kindling/api"
	"kindling/internal/audit"
	"kindling/internal/doctor"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
)

// AdminRoutes returns the routes that operators call. No GET among them changes anything or returns a
// pointer, which is what makes the stack's viewer policy read-only.
func AdminRoutes(svc *service.Service, doc *doctor.Doctor) []Route {
	h := adminHandlers{svc, doc}
	get := func(path string, handle handlerFunc, query ...string) Route {
		return adminRoute("GET", path, handle, query...)
	}
	change := func(method, path string, action audit.Action, handle handlerFunc, query ...string) Route {
		return recorded(svc, action, adminRoute(method, path, handle, query...))
	}
	return []Route{
		get("machines", withPage(h.listMachines),
			"cursor", "limit", "state", "fleet", "since", "cluster", "instanceId", "hwid", "outcome"),
		change("PUT", "machines/{name}", audit.MachineCreate, withBody(configBody, h.createMachine)),
		get("machines/{name}", h.getMachine),
		change("DELETE", "machines/{name}", audit.MachineDelete, h.deleteMachine, "id", "state"),
		change("POST", "machines/{name}/pointer", audit.MachinePointer, withBody(configBody, h.getMachinePointer)),
		change("POST", "machines/{name}/revoke", audit.MachineRevoke, h.revokeMachine),
		get("machines/{name}/receipt", h.getReceipt),
		change("POST", "machines/{name}/approve", audit.MachineApprove, withBody(smallBody, h.approveMachine)),
		change("DELETE", "machines/{name}/instances", audit.LatchOpen, h.releaseInstances),

		change("PUT", "clusters/{name}", audit.ClusterSet, withBody(smallBody, h.setCluster)),
		get("clusters/{name}/directory", withPageUpTo(service.MaxDirectoryPage, h.getDirectory), "cursor", "limit"),

		get("fleets", withPage(h.listFleets), "cursor", "limit"),
		change("PUT", "fleets/{name}", audit.FleetApply, withBody(configBody, h.applyFleet)),
		get("fleets/{name}", inStints(h.getFleet), "secrets"),
		change("DELETE", "fleets/{name}", audit.FleetDelete, inStints(h.deleteFleet), "id"),
		change("POST", "fleets/{name}/pointer", audit.FleetPointer, h.getFleetPointer),
		change("POST", "fleets/{name}/rotate", audit.FleetRotate, inStints(withBody(smallBody, h.rotateFleet))),
		change("POST", "fleets/{name}/revoke", audit.FleetRevoke, inStints(h.revokeFleet)),

		get("trusts", withPage(h.listTrusts), "cursor", "limit"),
		change("PUT", "trusts/{name}", audit.TrustSet, withBody(trustBody, h.setTrust)),
		get("trusts/{name}", h.getTrust),
		change("DELETE", "trusts/{name}", audit.TrustDelete, inStints(h.deleteTrust)),

		get("latches", withPage(h.listLatches), "cursor", "limit"),
		change("POST", "latches/open", audit.LatchOpen, withBody(smallBody, h.openLatch)),

		get("keys", h.listKeys),
		change("POST", "keys", audit.KeyRotate, h.rotateKey),
		change("DELETE", "keys/{name}", audit.KeyRetire, inStints(h.retireKey)),

		get("audit", withPage(h.listAudit), "cursor", "limit", "secret", "machine", "fleet", "since", "until"),

		// The doctor changes no record, and must be able to answer while the trail cannot be written.
		adminRoute("POST", "doctor", inStints(withBody(smallBody, h.diagnose))),
		change("POST", "reconcile", audit.Reconcile, inStints(h.reconcile)),
		change("POST", "discard", audit.Discard, withBody(smallBody, h.discard)),

		// A backup is no GET, because it holds the hashes of keys, which a viewer does not see.
		change("POST", "backup", audit.Backup, withPage(h.readBackup), "cursor"),
		change("POST", "restore", audit.Restore, withBody(recordsBody, h.restore)),
		change("POST", "restore/finish", audit.Restore, inStints(withBody(smallBody, h.finishRestore))),
	}
}

// adminRoute makes a route below /v1/admin/. Unless it is a GET, wrap it in recorded.
func adminRoute(method, path string, handle handlerFunc, query ...string) Route {
	pattern := method + " /v1/admin/" + path
	return Route{Pattern: pattern, NeedsIdentity: true, Query: query, admin: true, handle: handle}
}

type adminHandlers struct {
	service *service.Service
	doctor  *doctor.Doctor
}

func putStatus(isNew bool) int {
	if isNew {
		return http.StatusCreated
	}
	return http.StatusOK
}

func (h adminHandlers) setCluster(r *request, req api.SetClusterRequest) error {
	if req.CAFingerprint == nil {
		return refusal.New(refusal.InvalidRequest, "caFingerprint is missing: give it, or an empty one to clear it")
	}
	c, err := h.service.Clusters.SetCAFingerprint(r.Context(), r.caller, r.name(), *req.CAFingerprint)
	if err != nil {
		return err
	}
	return r.sendOK(api.Cluster{
		Name: c.Name, CAFingerprint: c.CAFingerprint, UpdatedBy: c.UpdatedBy, UpdatedAt: c.UpdatedAt,
	})
}

func (h adminHandlers) getDirectory(r *request, q store.Query) error {
	page, err := h.service.Clusters.Directory(r.Context(), r.name(), q)
	if err != nil {
		return err
	}
	return r.sendOK(directoryToAPI(page))
}

func (h adminHandlers) listKeys(r *request) error {
	keys, err := h.service.Keys.List(r.Context())
	if err != nil {
		return err
	}
	return r.sendOK(keysToAPI(keys))
}

func (h adminHandlers) rotateKey(r *request) error {
	keys, err := h.service.Keys.Rotate(r.Context())
	if err != nil {
		return err
	}
	return r.sendOK(keysToAPI(keys))
}

func (h adminHandlers) retireKey(r *request) error {
	keys, err := h.service.Keys.Retire(r.Context(), r.name())
	if err != nil {
		return err
	}
	return r.sendOK(keysToAPI(keys))
}

func (h adminHandlers) diagnose(r *request, req api.DiagnoseRequest) error {
	diagnosis, err := h.doctor.Diagnose(r.Context(), time.Duration(req.EventTimeout))
	if err != nil {
		return err
	}
	return r.sendOK(diagnosisToAPI(diagnosis))
}

func (h adminHandlers) reconcile(r *request) error {
	deleted, kept, err := h.service.Purger.Reconcile(r.Context())
	if err != nil {
		return err
	}
	return r.sendOK(api.ReconcileResponse{Deleted: deleted, Kept: kept})
}
