package api

import "time"

// State is where a machine is in its life.
type State string

// The states. docs/design.md has the diagram.
const (
	StatePending    State = "pending"    // created, and not fetched yet
	StateBooting    State = "booting"    // fetched, and not checked in yet
	StateUnapproved State = "unapproved" // checked in, and waiting for an operator
	StateRegistered State = "registered" // checked in
	StateDelivered  State = "delivered"  // a raw config was fetched, and its window has ended
	StateExpired    State = "expired"    // the fetch or the check-in did not come in time
	StateRevoked    State = "revoked"    // ended by an operator
	StateTerminated State = "terminated" // its EC2 instance was terminated
)

// States returns every state that this release knows, in the order of a machine's life.
func States() []State {
	return []State{
		StatePending, StateBooting, StateUnapproved, StateRegistered,
		StateDelivered, StateExpired, StateRevoked, StateTerminated,
	}
}

// Machine is what the service knows of one machine. A time that has not come yet is nil.
type Machine struct {
	Name   string `json:"name"`
	ID     string `json:"id"` // new each time that the name is created
	State  State  `json:"state"`
	Format string `json:"format"`
	Spec   string `json:"spec,omitempty"` // an Ignition config's version

	Fleet      string `json:"fleet,omitempty"`
	Revision   int    `json:"revision,omitempty"`   // of the fleet's config
	Generation int    `json:"generation,omitempty"` // of the fleet's pointer

	// HWID is the hardware ID that came with the fetch, in lower case. Nothing verifies it.
	HWID string `json:"hwid,omitempty"`

	BundleHash     string `json:"bundleHash"`
	KeyID          string `json:"keyId"`                    // of the signing key
	KeyFingerprint string `json:"keyFingerprint,omitempty"` // of the machine key

	CreatedBy   string     `json:"createdBy"`
	CreatedAt   time.Time  `json:"createdAt"`
	ExpiresAt   *time.Time `json:"expiresAt"` // when the pointer stops working; nil once it has
	FetchedAt   *time.Time `json:"fetchedAt"`
	CheckedInAt *time.Time `json:"checkedInAt"`
	PurgedAt    *time.Time `json:"purgedAt"`

	Timeline []Event         `json:"timeline"`
	Reported *ReportedStatus `json:"reported"`

	Cluster        string              `json:"cluster,omitempty"`
	RequireRole    string              `json:"requireRole,omitempty"`
	Trust          string              `json:"trust,omitempty"`
	InstanceID     string              `json:"instanceId,omitempty"` // set only if the check-in proved it
	SecretFiles    *SecretFileDelivery `json:"secretFiles,omitempty"`
	Sealed         *SealedDelivery     `json:"sealed,omitempty"`
	AttestationKey *AttestationKey     `json:"attestationKey,omitempty"`
	Scrub          map[string]string   `json:"scrub,omitempty"` // the outcome for each place

	RefreshSecrets bool   `json:"refreshSecrets,omitempty"`
	StatusInterval string `json:"statusInterval,omitempty"` // empty for the default

	// FileFailures says what is wrong now with the secret files, or with the files of a sealed config.
	FileFailures []FileFailure `json:"fileFailures,omitempty"`
}

// PointerWorks reports whether the machine's pointer still yields its bundle.
func (m Machine) PointerWorks() bool { return m.ExpiresAt != nil }

// FileState says how far a machine's secret files have got.
type FileState string

// The states of secret files.
const (
	FilesOwed      FileState = "owed"      // waiting for the check-in, or for the approval
	FilesReleased  FileState = "released"  // given to the machine key as often as it asks
	FilesDelivered FileState = "delivered" // confirmed by the agent, and given again only by a refresh
	FilesWithheld  FileState = "withheld"  // never to be given
)

// SecretFileDelivery is a machine's secret files, and what became of them.
type SecretFileDelivery struct {
	List   []SecretFile `json:"list"`
	State  FileState    `json:"state"`
	Until  time.Time    `json:"until,omitzero"`   // when a release that is not confirmed ends
	Reason string       `json:"reason,omitempty"` // why they were withheld

	// FilledNames has, by path, the name of each secret that has a placeholder, once it is known for this machine.
	FilledNames map[string]string `json:"filledNames,omitempty"`
	// Versions is by path, from the first release on.
	Versions map[string]FileVersion `json:"versions,omitempty"`
}

// SealedDelivery is what became of a machine's sealed config. Its secret files share that fate.
type SealedDelivery struct {
	State  FileState `json:"state"`
	Until  time.Time `json:"until,omitzero"`   // when a release that is not confirmed ends
	Reason string    `json:"reason,omitempty"` // why it was withheld
}

// AttestationKey is the public half of a key that the machine says is in its TPM.
type AttestationKey struct {
	PEM         string `json:"pem"`
	Fingerprint string `json:"fingerprint"`
	Public      []byte `json:"public"` // its TPMT_PUBLIC, with which a verifier can challenge the TPM
}

// CreateMachineRequest is the body of PUT /v1/admin/machines/{name}.
type CreateMachineRequest struct {
	Config []byte `json:"config"` // at most 4 MiB
	Options
	// TTL is how long the pointer waits for its first fetch: 24 hours by default, at most 30 days.
	TTL Duration `json:"ttl,omitempty" blank:"refused"`
	// Replace revokes and purges a machine of the same name first. The answer warns of each option that
	// machine had and this request leaves out.
	Replace bool `json:"replace,omitempty"`
	// NoCheck skips the checks of the config, but for its size and that it is no Kindling pointer. It is
	// not stored, and the same config is the same input with it and without it.
	NoCheck bool `json:"noCheck,omitempty"`
}

// CreateMachineResponse is the answer to a CreateMachineRequest.
type CreateMachineResponse struct {
	Machine Machine `json:"machine"`
	// Pointer goes into the machine's user data. It holds a token, so keep it out of logs.
	Pointer  string   `json:"pointer"`
	Warnings []string `json:"warnings,omitempty"`
}

// ApproveMachineRequest is the body of POST /v1/admin/machines/{name}/approve.
type ApproveMachineRequest struct {
	// KeyFingerprint, if set, must be the fingerprint of the key that checked in.
	KeyFingerprint string `json:"keyFingerprint,omitempty" blank:"refused"`
}

// DeleteMachineRequest is the query of DELETE /v1/admin/machines/{name}. The zero value deletes the
// machine in any state.
type DeleteMachineRequest struct {
	ID    string // if set, a machine with another ID is left alone
	State State  // if set, a machine in another state is left alone, unless it is revoked
}

// ReleaseInstancesResponse is the answer of DELETE /v1/admin/machines/{name}/instances.
type ReleaseInstancesResponse struct {
	Instances []string `json:"instances"`
}

// MachineFilter is the query of GET /v1/admin/machines. The zero value matches every machine.
type MachineFilter struct {
	States     []State
	Fleet      string
	Cluster    string
	InstanceID string
	Outcome    Outcome   // OutcomeNone matches machines that have reported none
	Since      time.Time // matches machines that were created at or after it
	HWID       string    // a whole hardware ID, in upper or lower case
}

// MachinePage is one page of a listing. It may be empty and still have a next one.
type MachinePage struct {
	Machines []Machine `json:"machines"`
	Next     string    `json:"next,omitempty"`
	Damaged  []string  `json:"damaged,omitempty"` // the names of the records that cannot be read
}

// Receipt is the evidence of what became of a machine's bundle.
type Receipt struct {
	Machine      Machine   `json:"machine"`
	Object       string    `json:"object"`       // the bundle's key in the object store
	ObjectAbsent bool      `json:"objectAbsent"` // whether no version of it was stored at CheckedAt
	CheckedAt    time.Time `json:"checkedAt"`
	// FleetObject is the key of the fleet's revision that the bundle came from, while that is stored.
	FleetObject string       `json:"fleetObject,omitempty"`
	Copies      []ConfigCopy `json:"copies"`
	// Replaced lists the earlier machines of this name that had fetched their bundle when they were replaced,
	// the latest first. It has at most 5, and ReplacedOmitted counts the older ones.
	Replaced        []ReplacedMachine `json:"replaced,omitempty"`
	ReplacedOmitted int               `json:"replacedOmitted,omitempty"`
}

// ReplacedMachine is a machine as it was when it was replaced. Its bundle was purged, and its copies remain.
type ReplacedMachine struct {
	ID         string       `json:"id"`
	FetchedAt  time.Time    `json:"fetchedAt"`
	PurgedAt   time.Time    `json:"purgedAt"`
	ReplacedAt time.Time    `json:"replacedAt"`
	Address    string       `json:"address,omitempty"`    // of its first fetch
	InstanceID string       `json:"instanceId,omitempty"` // set only if its check-in proved it
	HWID       string       `json:"hwid,omitempty"`       // its own word
	Hostname   string       `json:"hostname,omitempty"`   // its own word
	Copies     []ConfigCopy `json:"copies"`
}

// ConfigCopy is a place on the machine that still holds some of the config, as far as the service knows.
type ConfigCopy struct {
	Where string `json:"where"`
	What  string `json:"what"`
}
