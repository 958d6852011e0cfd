package api

import (
	"encoding/json"
	"time"
)

// SavedRecord is one record of a backup. It holds no config, token or key.
type SavedRecord struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Format int64  `json:"format"`
	// Data is the record as it is stored. Its form is not part of the API: pass it on unchanged.
	Data json.RawMessage `json:"data"`
}

// BackupPage is the answer of POST /v1/admin/backup. It may be empty and still have a next one.
type BackupPage struct {
	Records []SavedRecord `json:"records"`
	Damaged []string      `json:"damaged,omitempty"` // the kind, a space and the name of each that cannot be read
	ReadAt  time.Time     `json:"readAt"`            // by the service's clock, just before it read the page
	Next    string        `json:"next,omitempty"`
}

// RestoreRequest is the body of POST /v1/admin/restore.
type RestoreRequest struct {
	Records []SavedRecord `json:"records"` // at most 200
}

// RestoreResponse counts the records of a RestoreRequest.
type RestoreResponse struct {
	Restored int      `json:"restored"`
	Skipped  int      `json:"skipped"`           // the service has the name already, or restores none of the kind
	Damaged  []string `json:"damaged,omitempty"` // the kind, a space and the name of each that cannot be read
}

// FinishRestoreRequest is the body of POST /v1/admin/restore/finish.
type FinishRestoreRequest struct {
	// Since is when the backup was begun. Without it the whole audit trail is read.
	Since time.Time `json:"since,omitzero"`
}

// FinishRestoreResponse counts what the audit trail showed to have happened since the backup.
type FinishRestoreResponse struct {
	Revoked       int `json:"revoked"`       // restored machines that had been revoked, deleted or replaced
	Latched       int `json:"latched"`       // instances that had been given a secret
	TrustsDeleted int `json:"trustsDeleted"` // restored trusts that had been changed or deleted
	// DamagedEntries is how many entries could not be read. Each may have been of any of those.
	DamagedEntries int `json:"damagedEntries"`
}

// DiscardRequest is the body of POST /v1/admin/discard, and its answer. It names a damaged record.
type DiscardRequest struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}
