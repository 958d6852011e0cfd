package machine

import (
	"slices"
	"time"
)

// EventType says what happened to a machine. The values are public: scripts match on them.
type EventType string

// The events of a timeline.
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
	EventScrubbed       EventType = "scrubbed"

	EventProvisioned        EventType = "provisioned"
	EventProvisioningFailed EventType = "provisioning-failed"
	EventHardwareChanged    EventType = "hardware-changed"
)

// MaxEventsPerType bounds the timeline. Each type has its own bound, so that a flood of one type can
// neither push out another nor go on causing writes.
const MaxEventsPerType = 8

// Event is one line of a timeline.
type Event struct {
	At      time.Time `json:"at"`
	Type    EventType `json:"type"`
	Address string    `json:"address,omitempty"`
	By      string    `json:"by,omitempty"`
	Detail  string    `json:"detail,omitempty"`
}

// HasEvent reports whether the timeline has an event of the type.
func (m *Machine) HasEvent(eventType EventType) bool {
	return slices.ContainsFunc(m.Timeline, func(e Event) bool { return e.Type == eventType })
}

// addEventOnce is addEvent for a cause that may last, and that the timeline needs only once.
func (m *Machine) addEventOnce(t Trigger, eventType EventType, detail string) {
	if !slices.ContainsFunc(m.Timeline, func(e Event) bool { return e.Type == eventType && e.Detail == detail }) {
		m.addEvent(t, eventType, detail)
	}
}

// addEvent adds to the timeline, unless the type is at its bound. It also leaves out an event that is
// there already, which happens when a transition is applied again after a lost reply.
func (m *Machine) addEvent(t Trigger, eventType EventType, detail string) {
	count := 0
	for _, e := range m.Timeline {
		if e.Type != eventType {
			continue
		}
		if e.At.Equal(t.At) && e.Address == t.Address && e.Detail == detail {
			return
		}
		count++
	}
	if count < MaxEventsPerType {
		m.Timeline = append(m.Timeline, Event{At: t.At, Type: eventType, Address: t.Address, By: t.By, Detail: detail})
	}
}
