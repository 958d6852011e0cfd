package api

import "time"

// EventType says what happened to a machine.
type EventType string

// The types of event.
const (
	EventCreated        EventType = "created"
	EventFetched        EventType = "fetched"
	EventCheckedIn      EventType = "checked-in"
	EventApproved       EventType = "approved"
	EventPurged         EventType = "purged"
	EventExpired        EventType = "expired"
	EventDelivered      EventType = "delivered"
	EventRevoked        EventType = "revoked"
	EventReplayRefused  EventType = "replay-refused"
	EventConflict       EventType = "conflict"
	EventCheckinRefused EventType = "checkin-refused"
	EventCheckinDelayed EventType = "checkin-delayed"
	EventTerminated     EventType = "terminated"
	EventAttestationKey EventType = "attestation-key"
	EventFilesReleased  EventType = "files-released"
	EventFilesDelayed   EventType = "files-delayed"
	EventFilesDelivered EventType = "files-delivered"
	EventFilesWithheld  EventType = "files-withheld"
	EventFilesRefreshed EventType = "files-refreshed"
	EventFilesFailed    EventType = "files-failed"
	EventRefreshRefused EventType = "refresh-refused"
	EventScrubbed       EventType = "scrubbed"
	EventRestored       EventType = "restored"

	EventProvisioned        EventType = "provisioned"
	EventProvisioningFailed EventType = "provisioning-failed"
	EventHardwareChanged    EventType = "hardware-changed"
)

// Event is one line of a machine's timeline. A timeline keeps only the first few events of each type,
// or the last few of EventFilesRefreshed, EventFilesFailed and EventRefreshRefused.
type Event struct {
	At      time.Time `json:"at"`
	Type    EventType `json:"type"`
	Address string    `json:"address,omitempty"` // where the request came from
	By      string    `json:"by,omitempty"`      // the caller's proven identity
	Detail  string    `json:"detail,omitempty"`
}
