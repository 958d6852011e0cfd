package api

// Outcome says how a machine's provisioning ended, in the machine's own word. It decides nothing.
type Outcome string

// The outcomes.
const (
	OutcomeOK     Outcome = "ok"
	OutcomeFailed Outcome = "failed"
	// OutcomeNone stands for a machine that has reported no outcome, in a filter and in a count. A
	// Status leaves its outcome empty instead.
	OutcomeNone Outcome = "none"
)

// Outcomes returns every outcome that a filter or a count can name.
func Outcomes() []Outcome { return []Outcome{OutcomeOK, OutcomeFailed, OutcomeNone} }

// Outcome returns how the machine says that its provisioning ended, or OutcomeNone if it has not said.
func (m Machine) Outcome() Outcome {
	if m.Reported == nil || m.Reported.Outcome == "" {
		return OutcomeNone
	}
	return m.Reported.Outcome
}
