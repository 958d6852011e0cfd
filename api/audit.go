package api

import "time"

// AuditAction says what an entry of the audit trail records. Later releases may add actions.
type AuditAction string

// What the service did for a machine.
const (
	AuditSecretReleased       AuditAction = "secret-released"
	AuditSealedConfigReleased AuditAction = "sealed-config-released"
	AuditProofRefused         AuditAction = "proof-refused"
)

// What an operator asked for.
const (
	AuditMachineCreate  AuditAction = "machine-create"
	AuditMachinePointer AuditAction = "machine-pointer"
	AuditMachineApprove AuditAction = "machine-approve"
	AuditMachineRevoke  AuditAction = "machine-revoke"
	AuditMachineDelete  AuditAction = "machine-delete"
	AuditFleetApply     AuditAction = "fleet-apply"
	AuditFleetPointer   AuditAction = "fleet-pointer"
	AuditFleetRotate    AuditAction = "fleet-rotate"
	AuditFleetRevoke    AuditAction = "fleet-revoke"
	AuditFleetDelete    AuditAction = "fleet-delete"
	AuditTrustSet       AuditAction = "trust-set"
	AuditTrustDelete    AuditAction = "trust-delete"
	AuditLatchOpen      AuditAction = "latch-open"
	AuditClusterSet     AuditAction = "cluster-set"
	AuditKeyRotate      AuditAction = "key-rotate"
	AuditKeyRetire      AuditAction = "key-retire"
	AuditTokenCreate    AuditAction = "token-create"
	AuditTokenRevoke    AuditAction = "token-revoke"
	AuditReconcile      AuditAction = "reconcile"
	AuditDiscard        AuditAction = "discard"
	AuditBackup         AuditAction = "backup"
	AuditRestore        AuditAction = "restore"
)

// AuditDamaged stands in for an entry that cannot be read. Only its ID and its time are known.
const AuditDamaged AuditAction = "damaged"

// AuditResult says how an operator's request ended.
type AuditResult string

// The results.
const (
	AuditDone      AuditResult = "done"
	AuditUnchanged AuditResult = "unchanged" // all was already as the request wanted it
	AuditRefused   AuditResult = "refused"   // the change was not made
	AuditFailed    AuditResult = "failed"    // the change may have been made, wholly or in part
	AuditUnknown   AuditResult = "unknown"   // the request is under way, or its end was not stored
)

// AuditEntry is one entry of the audit trail. It holds no config, secret value, token or key. A field that
// does not apply to its action is left out.
type AuditEntry struct {
	ID        string      `json:"id"`
	At        time.Time   `json:"at"`
	ExpiresAt time.Time   `json:"expiresAt"` // when it leaves the trail
	Action    AuditAction `json:"action"`
	Result    AuditResult `json:"result,omitempty"` // only of an operator's request

	By        string `json:"by,omitempty"`      // the caller's proven identity
	Address   string `json:"address,omitempty"` // where the request came from
	RequestID string `json:"requestId,omitempty"`

	Machine   string `json:"machine,omitempty"`
	MachineID string `json:"machineId,omitempty"`
	Fleet     string `json:"fleet,omitempty"`
	Revision  int    `json:"revision,omitempty"` // of the fleet's config
	Instance  string `json:"instance,omitempty"` // the proven one
	Subject   string `json:"subject,omitempty"`  // the trust, cluster, signing key, latch or named token

	Secret  string `json:"secret,omitempty"` // with its placeholders filled in
	Version string `json:"version,omitempty"`
	Path    string `json:"path,omitempty"`

	Detail string `json:"detail,omitempty"` // for people; its wording may change
	// RepeatsLeftOut marks the last entry of its kind that the machine gets on this UTC day.
	RepeatsLeftOut bool `json:"repeatsLeftOut,omitempty"`
}

// AuditFilter narrows the audit trail. An entry must match every field that is set.
type AuditFilter struct {
	Secret  string
	Machine string
	Fleet   string
	Since   time.Time // matches entries at or after it
	Until   time.Time // matches entries before it
}

// AuditPage is one page of the audit trail, oldest first. It may be empty and still have a next one.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Next    string       `json:"next,omitempty"`
}
