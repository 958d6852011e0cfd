// Package machine is the state machine of one machine, and the form in which it is stored. It does
// no I/O and reads no clock.
//
// A transition may change the record and still return a refusal, as when it notes a replay in the
// timeline. Every transition can be applied again after a write whose outcome is unknown.
//
// The JSON of these types is stored, and that of Options is hashed too. So a field is never renamed
// or moved, and a new one is left out when it is unset. The golden files in test/compat check that.
package machine

import (
	"slices"
	"time"
)

// State is where a machine is in its life.
type State string

// The states. docs/design.md has the diagram.
const (
	Pending    State = "pending"
	Booting    State = "booting"
	Unapproved State = "unapproved"
	Registered State = "registered"
	Delivered  State = "delivered"
	Expired    State = "expired"
	Revoked    State = "revoked"
	Terminated State = "terminated"
)

// The TTL is how long a pointer waits for its first fetch, and the window is how long it works after
// that. The bucket's lifecycle rule in template.yaml must outlast MaxTTL plus MaxWindow.
const (
	DefaultTTL    = 24 * time.Hour
	MaxTTL        = 30 * 24 * time.Hour
	DefaultWindow = 30 * time.Minute
	MaxWindow     = 24 * time.Hour
)

// Machine is the stored record. It holds no token, no key and no part of the config.
type Machine struct {
	Name  string `json:"name"`
	ID    string `json:"id"`
	State State  `json:"state"`

	Format       string `json:"format"`
	Spec         string `json:"spec,omitempty"`
	Endpoint     string `json:"endpoint"` // the service's address, as the pointer and the bundle have it
	SigningKeyID string `json:"keyId"`    // of the key that signs this machine's tokens
	// InputDigest tells whether a repeated create has the same config and options.
	InputDigest string `json:"input,omitempty"`
	BundleHash  string `json:"bundleHash"`

	Origin        FleetOrigin `json:"origin,omitzero"`
	NeedsApproval bool        `json:"needsApproval,omitempty"`
	Cluster       string      `json:"cluster,omitempty"`
	RequiredRole  string      `json:"role,omitempty"`
	Trust         string      `json:"trust,omitempty"`
	Sealed        bool        `json:"sealed,omitempty"` // whether a sealed config is released with the files
	Files         SecretFiles `json:"files,omitzero"`

	RefreshSecrets bool           `json:"refreshSecrets,omitempty"`
	StatusInterval StatusInterval `json:"statusInterval,omitempty"`

	Window time.Duration `json:"window"`
	// Deadline is the end of the TTL until the first fetch, and the end of the window after it.
	Deadline time.Time `json:"deadline"`

	CreatedBy   string    `json:"createdBy"`
	CreatedAt   time.Time `json:"createdAt"`
	FetchedAt   time.Time `json:"fetchedAt,omitzero"`
	CheckedInAt time.Time `json:"checkedInAt,omitzero"`
	UnwantedAt  time.Time `json:"spentAt,omitzero"` // when the record stopped wanting its bundle
	PurgedAt    time.Time `json:"purgedAt,omitzero"`

	// HWID is the hardware ID that came with a fetch. It is the machine's own word.
	HWID string `json:"hwid,omitempty"`

	MachineKeyHash string          `json:"keyHash,omitempty"`
	KeyIsHeld      bool            `json:"keyHeld,omitempty"` // from a restore until an operator's approval
	InstanceID     string          `json:"instanceId,omitempty"`
	AttestationKey *AttestationKey `json:"attestationKey,omitempty"`

	Reported      *ReportedStatus   `json:"reported,omitempty"`
	StatusChanges int               `json:"changes,omitempty"` // in the minute of the last report
	Scrub         map[string]string `json:"scrub,omitempty"`   // the outcome for each target

	// TTL and OtherOptions serve only to tell what a replace drops. TTL is zero for the default, and in a fleet.
	TTL          time.Duration `json:"ttl,omitempty"`
	OtherOptions []string      `json:"otherOptions,omitempty"`
	Replacement  Replacement   `json:"replacement,omitzero"`

	Timeline []Event `json:"timeline"`
}

// FleetOrigin is the fleet that a machine came from. It is zero for a machine that was created alone.
type FleetOrigin struct {
	Fleet      string    `json:"fleet"`
	FleetID    string    `json:"fleetId"`
	Revision   int       `json:"revision"`
	Generation int       `json:"generation"`
	TicketAt   time.Time `json:"ticketAt"` // when the ticket that made the record was issued
}

// Trigger says what set a transition off: a request, or a deadline.
type Trigger struct {
	At      time.Time
	Address string // where a request came from; it is shown, and decides nothing
	By      string // the caller's proven identity, if any
}

// New makes a pending machine that waits ttl for its first fetch. The caller adds the endpoint, the
// signing key and the bundle's hash.
func New(name, id string, kind ConfigKind, options Options, ttl time.Duration, t Trigger) *Machine {
	m := &Machine{
		Name: name, ID: id, State: Pending,
		Format: kind.Format, Spec: kind.Spec,
		NeedsApproval: options.Approve,
		Cluster:       options.Cluster,
		RequiredRole:  options.RequireRole,
		Trust:         options.Trust,
		OtherOptions:  options.otherOptions(),
		Window:        time.Duration(options.Window),
		Deadline:      t.At.Add(ttl),
		CreatedBy:     t.By,
		CreatedAt:     t.At,
		Scrub:         map[string]string{},

		RefreshSecrets: options.RefreshSecrets,
		StatusInterval: options.StatusInterval,
	}
	if len(options.SecretFiles) > 0 {
		m.Files = SecretFiles{List: options.SecretFiles, State: FilesOwed}
	}
	for _, target := range options.Scrub {
		m.Scrub[target] = ScrubPending
	}
	m.addEvent(t, EventCreated, "")
	return m
}

// IsWhole reports whether a stored record has what every record has.
func (m *Machine) IsWhole() bool {
	states := []State{Pending, Booting, Unapproved, Registered, Delivered, Expired, Revoked, Terminated}
	return m.ID != "" && slices.Contains(states, m.State)
}

// HasAgent reports whether the machine's bundle holds the agent and a check-in secret.
func (m *Machine) HasAgent() bool { return HasAgent(m.Format) }

// RequiresProof reports whether a check-in must prove its instance.
func (m *Machine) RequiresProof() bool { return m.RequiredRole != "" || m.Trust != "" }

// WantsBundle reports whether the pointer still works, so that the bundle must stay stored. Once it
// is false it stays false.
func (m *Machine) WantsBundle() bool { return m.State == Pending || m.State == Booting }

// IsPurged reports whether the store has confirmed the delete of the bundle.
func (m *Machine) IsPurged() bool { return !m.PurgedAt.IsZero() }

// HasFetched reports whether the pointer has been used.
func (m *Machine) HasFetched() bool { return !m.FetchedAt.IsZero() }

// HasCheckedIn reports whether a check-in has been accepted.
func (m *Machine) HasCheckedIn() bool { return !m.CheckedInAt.IsZero() }

// isRevokedOrTerminated is true in the two states in which no credential of the machine counts.
func (m *Machine) isRevokedOrTerminated() bool { return m.State == Revoked || m.State == Terminated }

// DueAt returns when the sweep must look at the record, or zero if it never must.
func (m *Machine) DueAt() time.Time {
	if m.WantsBundle() {
		return m.Deadline
	}
	// Rule 5: the record stays due until its purge has succeeded.
	//mutant:due-until-purged
	if !m.IsPurged() {
		return m.UnwantedAt
	}
	return time.Time{}
}

// IsWaiting reports whether an honest machine may still fetch or check in. Until then the record needs its
// signing key, its trust and its sealed config. Once it is false it stays false. Call ApplyDeadlines first.
func (m *Machine) IsWaiting() bool {
	//mutant:waits-for-approval
	isStillOwed := m.Files.State == FilesOwed && (m.State == Unapproved || m.Sealed)
	return m.WantsBundle() || isStillOwed || m.Files.State == FilesReleased
}

// DirectoryCluster returns the cluster in whose directory the machine is listed, or "" if there is none.
func (m *Machine) DirectoryCluster() string {
	if m.State != Registered {
		return ""
	}
	return m.Cluster
}
