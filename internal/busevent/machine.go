package busevent

import (
	"time"

	"kindling/api"
	"kindling/internal/machine"
)

// The first line of each of these types in a timeline is a change of state, an outcome, or news of the files.
var (
	stateAfter = map[machine.EventType]machine.State{
		machine.EventCreated:    machine.Pending,
		machine.EventFetched:    machine.Booting,
		machine.EventCheckedIn:  machine.Registered,
		machine.EventApproved:   machine.Registered,
		machine.EventDelivered:  machine.Delivered,
		machine.EventExpired:    machine.Expired,
		machine.EventRevoked:    machine.Revoked,
		machine.EventTerminated: machine.Terminated,
	}
	outcomes = map[machine.EventType]api.Outcome{
		machine.EventProvisioned:        api.OutcomeOK,
		machine.EventProvisioningFailed: api.OutcomeFailed,
	}
	filesNews = map[machine.EventType]api.SecretFilesNews{
		machine.EventFilesDelayed:   api.SecretFilesDelayed,
		machine.EventFilesDelivered: api.SecretFilesDelivered,
		machine.EventFilesWithheld:  api.SecretFilesWithheld,
	}
)

// recurringNews has the types of which every new line is news.
var recurringNews = map[machine.EventType]api.SecretFilesNews{
	machine.EventFilesRefreshed: api.SecretFilesRefreshed,
	machine.EventFilesFailed:    api.SecretFilesFailed,
	machine.EventRefreshRefused: api.SecretFilesRefreshRefused,
}

func machineEvents(before, after *machine.Machine, at time.Time) []api.BusEvent {
	switch {
	case before == nil && after == nil:
		return nil
	case after == nil:
		return []api.BusEvent{machineDeleted(before, at)}
	case before == nil && after.HasEvent(machine.EventRestored):
		h := history{subject: machineSubject(after)} // its past was published when it happened
		h.moveTo(api.MachineStateChange, string(after.State), at)
		return h.events
	case before == nil:
		return machineChanged(&machine.Machine{}, after, at)
	case before.ID == after.ID:
		return machineChanged(before, after, at)
	default:
		return machineReplaced(before, after, at)
	}
}

func machineDeleted(m *machine.Machine, at time.Time) api.BusEvent {
	h := history{subject: machineSubject(m), state: string(m.State)}
	h.moveTo(api.MachineStateChange, api.BusEventDeleted, at)
	return h.events[0]
}

func machineReplaced(old, m *machine.Machine, at time.Time) []api.BusEvent {
	deleted := machineDeleted(old, m.CreatedAt)
	deleted.ReplacedBy = m.ID
	events := machineChanged(&machine.Machine{}, m, at)
	if len(events) > 0 {
		events[0].Replaces = old.ID
	}
	return append([]api.BusEvent{deleted}, events...)
}

// machineChanged follows the timeline, because one write can hold several transitions, such as an expiry and then
// a late check-in. It reads only the first line of each type, which the timeline's bound never drops. No machine
// makes the same transition twice.
func machineChanged(before, after *machine.Machine, at time.Time) []api.BusEvent {
	h := history{subject: machineSubject(after), state: string(before.State)}
	seen := map[machine.EventType]bool{}
	for _, line := range before.Timeline {
		seen[line.Type] = true
	}
	for _, line := range after.Timeline {
		if !seen[line.Type] {
			h.addLine(after, line)
		}
		seen[line.Type] = true
	}
	// The record has the last word, so a transition with no line of a known type is published too.
	h.moveTo(api.MachineStateChange, string(after.State), at)
	h.addRecurringNews(before, after, at)
	return h.events
}

// addRecurringNews adds each kind of news once, even if the write has two lines of it, since their IDs would be equal.
func (h *history) addRecurringNews(before, after *machine.Machine, at time.Time) {
	isAdded := map[api.SecretFilesNews]bool{}
	for _, line := range after.EventsSince(before.Timeline) {
		if news := recurringNews[line.Type]; news != "" && !isAdded[news] {
			h.addFilesNews(news, line.At)
			isAdded[news] = true
		}
	}
	if before.Files.Failures.Any() && !after.Files.Failures.Any() {
		h.addFilesNews(api.SecretFilesRecovered, at)
	}
}

func (h *history) addFilesNews(news api.SecretFilesNews, at time.Time) {
	e := h.add(api.MachineSecretFiles, at)
	e.SecretFiles = news
}

func (h *history) addLine(m *machine.Machine, line machine.Event) {
	switch {
	case line.Type == machine.EventCheckedIn && m.NeedsApproval:
		h.moveTo(api.MachineStateChange, string(machine.Unapproved), line.At)
	case stateAfter[line.Type] != "":
		h.moveTo(api.MachineStateChange, string(stateAfter[line.Type]), line.At)
	case outcomes[line.Type] != "":
		e := h.add(api.MachineOutcome, line.At)
		e.Outcome = outcomes[line.Type]
	case filesNews[line.Type] != "":
		h.addFilesNews(filesNews[line.Type], line.At)
	}
}

func machineSubject(m *machine.Machine) api.BusEvent {
	return api.BusEvent{
		Machine:    m.Name,
		MachineID:  m.ID,
		Cluster:    m.Cluster,
		InstanceID: m.InstanceID,
		Fleet:      m.Origin.Fleet,
		FleetID:    m.Origin.FleetID,
		Revision:   m.Origin.Revision,
		Generation: m.Origin.Generation,
	}
}
