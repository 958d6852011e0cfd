package machine

import (
	"slices"

	"kindling/internal/charset"
)

const (
	maxFailedSteps = 20
	maxStepName    = 128
	// stepAlphabet covers the names of cloud-init's modules and of systemd's units.
	stepAlphabet = charset.Alphanumeric + `:_.@\-`
)

// Outcome says how provisioning ended, in the machine's own word. It decides nothing.
type Outcome string

// The outcomes. OutcomeNone is for filters and counts: it is never reported or stored.
const (
	OutcomeOK     Outcome = "ok"
	OutcomeFailed Outcome = "failed"
	OutcomeNone   Outcome = "none"
)

// outcomeEvents has each outcome that a machine can report, with the event that notes it.
var outcomeEvents = map[Outcome]EventType{
	OutcomeOK:     EventProvisioned,
	OutcomeFailed: EventProvisioningFailed,
}

// Outcome returns the last outcome that the machine reported, or OutcomeNone.
func (m *Machine) Outcome() Outcome {
	if m.Reported == nil || m.Reported.Outcome == "" {
		return OutcomeNone
	}
	return m.Reported.Outcome
}

// noteOutcome adds an outcome to the timeline the first time that it is reported. The metrics count
// these events, so a machine that keeps changing its word is counted once under each outcome.
func (m *Machine) noteOutcome(t Trigger, outcome Outcome) {
	event, isOutcome := outcomeEvents[outcome]
	if isOutcome && !m.HasEvent(event) {
		m.addEvent(t, event, "")
	}
}

// validFailedSteps returns the valid names, of which only a failed outcome has any.
func validFailedSteps(given []string, outcome Outcome) (valid []string, allValid bool) {
	if outcome != OutcomeFailed {
		return nil, len(given) == 0
	}
	for _, name := range given {
		if name != "" && len(name) <= maxStepName && charset.Only(name, stepAlphabet) {
			valid = append(valid, name)
		}
	}
	valid = slices.Clip(valid[:min(len(valid), maxFailedSteps)])
	return valid, len(valid) == len(given)
}
