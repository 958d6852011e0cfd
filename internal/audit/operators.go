package audit

// What operators ask for. Each admin route that is not a GET declares one of these.
const (
	MachineCreate  Action = "machine-create"
	MachinePointer Action = "machine-pointer"
	MachineApprove Action = "machine-approve"
	MachineRevoke  Action = "machine-revoke"
	MachineDelete  Action = "machine-delete"
	FleetApply     Action = "fleet-apply"
	FleetPointer   Action = "fleet-pointer"
	FleetRotate    Action = "fleet-rotate"
	FleetRevoke    Action = "fleet-revoke"
	FleetDelete    Action = "fleet-delete"
	TrustSet       Action = "trust-set"
	TrustDelete    Action = "trust-delete"
	LatchOpen      Action = "latch-open"
	ClusterSet     Action = "cluster-set"
	KeyRotate      Action = "key-rotate"
	KeyRetire      Action = "key-retire"
	TokenCreate    Action = "token-create"
	TokenRevoke    Action = "token-revoke"
	Reconcile      Action = "reconcile"
	Discard        Action = "discard"
	Backup         Action = "backup"
	Restore        Action = "restore"
)
