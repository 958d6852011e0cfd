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
	EventFilesRefreshed EventType = "files-refreshed"
	EventFilesFailed    EventType = "files-failed"
	EventRefreshRefused EventType = "refresh-refused"
	EventScrubbed       EventType = "scrubbed"
	EventRestored       EventType = "restored"

	EventProvisioned        EventType = "provisioned"
	EventProvisioningFailed EventType = "provisioning-failed"
	EventHardwareChanged    EventType = "hardware-changed"
)

// MaxEventsPerType bounds the timeline. Each type has its own bound, so that a flood of one type can
// neither push out another nor go on causing writes.
const MaxEventsPerType = 8

// MaxRecentEvents takes its place for the types that recur for as long as a machine runs. Of those the timeline
// keeps the last ones, and fewer, because every report pays for the record's size.
const MaxRecentEvents = 4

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

// addRecentEvent adds to the timeline, and drops the oldest event of the type if that is at its bound. The caller
// must bound how often it is called.
func (m *Machine) addRecentEvent(t Trigger, eventType EventType, detail string) {
	m.addEvent(t, eventType, detail)
	var positions []int
	for i, e := range m.Timeline {
		if e.Type == eventType {
			positions = append(positions, i)
		}
	}
	if len(positions) > MaxRecentEvents {
		m.Timeline = slices.Delete(m.Timeline, positions[0], positions[0]+1)
	}
}

// EventsSince returns the events that an earlier copy of the timeline lacks.
func (m *Machine) EventsSince(earlier []Event) []Event {
	return slices.DeleteFunc(slices.Clone(m.Timeline), func(e Event) bool { return slices.Contains(earlier, e) })
}
