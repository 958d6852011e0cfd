package server

import (
	"kindling/api"
	"kindling/internal/service"
	"kindling/internal/store"
)

func (h adminHandlers) readBackup(r *request, q store.Query) error {
	readAt := h.service.Backups.Now()
	page, err := h.service.Backups.Read(r.Context(), q.Cursor)
	if err != nil {
		return err
	}
	records := convertAll(page.Records, func(saved service.SavedRecord) api.SavedRecord {
		return api.SavedRecord{Kind: string(saved.Kind), Name: saved.Name, Format: saved.Format, Data: saved.Data}
	})
	return r.sendOK(api.BackupPage{Records: records, Damaged: page.Damaged, ReadAt: readAt, Next: page.Next})
}

func (h adminHandlers) restore(r *request, req api.RestoreRequest) error {
	records := convertAll(req.Records, func(saved api.SavedRecord) service.SavedRecord {
		kind := store.Kind(saved.Kind)
		return service.SavedRecord{Kind: kind, Name: saved.Name, Format: saved.Format, Data: saved.Data}
	})
	result, err := h.service.Backups.Restore(r.Context(), r.caller, records)
	if err != nil {
		return err
	}
	return r.sendOK(api.RestoreResponse{Restored: result.Stored, Skipped: result.Skipped, Damaged: result.Damaged})
}

func (h adminHandlers) finishRestore(r *request, req api.FinishRestoreRequest) error {
	closed, err := h.service.Backups.CatchUp(r.Context(), r.caller, req.Since)
	if err != nil {
		return err
	}
	return r.sendOK(api.FinishRestoreResponse{
		Revoked: closed.Revoked, Latched: closed.Latched, TrustsDeleted: closed.TrustsDeleted,
		DamagedEntries: closed.DamagedEntries,
	})
}

func (h adminHandlers) discard(r *request, req api.DiscardRequest) error {
	if err := h.service.Repairs.Discard(r.Context(), store.Kind(req.Kind), req.Name); err != nil {
		return err
	}
	return r.sendOK(req)
}
