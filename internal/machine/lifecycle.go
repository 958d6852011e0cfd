package machine

import (
	"time"

	"kindling/internal/refusal"
)

// ApplyDeadlines makes the changes that are overdue at now: it ends the pointer, and the claim to
// the secret files and the sealed config. Every transition that decides by the state begins with it, so that no answer
// depends on whether the sweep has run.
func (m *Machine) ApplyDeadlines(now time.Time) {
	m.applyPointerDeadline(now)
	m.withholdFilesIfUnconfirmed(now)
	m.withholdSealedConfigIfUnclaimed(now)
}

func (m *Machine) applyPointerDeadline(now time.Time) {
	if !m.WantsBundle() || now.Before(m.Deadline) {
		return
	}
	deadline := Trigger{At: m.Deadline}
	switch {
	case m.State == Pending:
		m.moveTo(Expired, deadline, EventExpired, "nothing fetched the bundle within the TTL")
	case m.HasAgent():
		m.moveTo(Expired, deadline, EventExpired, "fetched, but no check-in within the window")
	default:
		m.moveTo(Delivered, deadline, EventDelivered, "the window ended")
	}
}

// Fetch lets a machine have its bundle, and starts the window if this is the first time. It does not
// spend the token, because healthy machines retry and reboot. The detail goes into the timeline.
func (m *Machine) Fetch(t Trigger, detail string) error {
	m.ApplyDeadlines(t.At)
	if !m.WantsBundle() {
		err := m.deadTokenError()
		m.addEvent(t, EventReplayRefused, err.Error())
		return err
	}
	if m.State == Pending {
		m.State = Booting
		m.FetchedAt = t.At
		m.Deadline = t.At.Add(m.Window)
	}
	m.addEvent(t, EventFetched, detail)
	return nil
}

// Revoke ends the machine's tokens and its machine key, in any state.
func (m *Machine) Revoke(t Trigger) {
	m.ApplyDeadlines(t.At)
	if m.State != Revoked {
		m.moveTo(Revoked, t, EventRevoked, "")
	}
}

// Terminate notes that EC2 has terminated an instance, if that is the one which checked in.
func (m *Machine) Terminate(t Trigger, instance string) {
	m.ApplyDeadlines(t.At)
	if m.InstanceID == instance && !m.isRevokedOrTerminated() {
		m.moveTo(Terminated, t, EventTerminated, instance)
	}
}

// MarkPurged notes that the bundle is deleted. Call it only after the store has confirmed the delete.
func (m *Machine) MarkPurged(now time.Time) {
	if !m.IsPurged() {
		m.PurgedAt = now
		m.addEvent(Trigger{At: now}, EventPurged, "")
	}
}

// moveTo changes to one of the states after Booting, in none of which the bundle is wanted.
func (m *Machine) moveTo(state State, t Trigger, event EventType, detail string) {
	if m.WantsBundle() {
		m.UnwantedAt = t.At
	}
	m.State = state
	m.addEvent(t, event, detail)
	if m.isRevokedOrTerminated() {
		m.withholdFiles(t.At, "the machine was "+string(state))
	}
}

// deadTokenError says why the tokens of a record that no longer wants its bundle are refused.
func (m *Machine) deadTokenError() error {
	inFleet := m.Origin.Fleet != ""
	advice := "make a new one with `replace`"
	if inFleet {
		advice = "to boot the same hwid again, run `kindling machine delete " + m.Name + "`"
	}
	switch {
	case m.State == Revoked:
		return refusal.New(refusal.Revoked, "an operator revoked this machine")
	case m.State == Expired, m.State == Delivered:
		return refusal.New(refusal.Expired, "the pointer expired at %s: %s", m.UnwantedAt.Format(time.RFC3339), advice)
	case m.State == Terminated:
		return refusal.New(refusal.Spent, "this machine checked in, and its instance has been terminated: %s", advice)
	case inFleet:
		return refusal.New(refusal.Spent, "this machine of the fleet has checked in already: %s", advice)
	default:
		return refusal.New(refusal.Spent,
			"a check-in has spent this pointer; it boots one machine once, so use a fleet for many")
	}
}
