package machine

import (
	"time"

	"kindling/internal/refusal"
)

// This file has what becomes of a check-in whose instance is not proven. None of it spends anything (rule 9).

const goesOnAsking = "; the machine goes on asking"

// RefuseProof notes in the timeline why a proof was refused, and returns the refusal. If the check-in secret
// no longer counts, it returns that refusal instead.
func (m *Machine) RefuseProof(t Trigger, reason refusal.Reason, detail string) error {
	m.ApplyDeadlines(t.At)
	if err := m.checkSecretUsable(); err != nil {
		return err
	}
	// A stale proof is sent again and again, and must leave room in the timeline for a final refusal.
	if reason != refusal.StaleProof || !m.HasEvent(EventCheckinRefused) {
		//mutant:refused-proof-is-only-noted
		m.addEvent(t, EventCheckinRefused, detail)
	}
	return refusal.New(reason, "%s", detail)
}

// DelayProof notes in the timeline why a proof cannot be judged now. It returns a refusal only if the check-in
// secret no longer counts, so that a revoked machine does not go on asking.
func (m *Machine) DelayProof(t Trigger, cause string) error {
	m.ApplyDeadlines(t.At)
	if err := m.checkSecretUsable(); err != nil {
		return err
	}
	m.addEventOnce(t, EventCheckinDelayed, cause+goesOnAsking)
	return nil
}

// WhyProofIsFutile returns why no check-in can get the machine anything any more, or "" if one still can.
func (m *Machine) WhyProofIsFutile(now time.Time) string {
	m.ApplyDeadlines(now)
	switch {
	case m.isRevokedOrTerminated():
		return m.deadTokenError().Error()
	case m.Sealed && m.Files.State == FilesWithheld:
		return "the sealed config was withheld: " + m.Files.Reason
	default:
		return ""
	}
}

// DescribeRequiredProof says what a check-in that has proven no instance lacks.
func (m *Machine) DescribeRequiredProof() string {
	if m.Trust != "" {
		return "the check-in must have a proof for the trust " + m.Trust
	}
	return "the check-in must be signed by an EC2 instance with the role " + m.RequiredRole + ", at /v1/checkin/aws"
}
