package machine

import (
	"slices"
	"time"

	"kindling/internal/refusal"
)

// errKeyIsHeld is a 401, after which the agent backs off and comes back by itself.
var errKeyIsHeld = refusal.New(refusal.Unauthorized,
	"this machine's record was restored from a backup, and its key counts again once an operator approves it")

// Restore makes a record from a backup safe to store, whatever has become of the machine since. It may have used its
// pointer, had its secret files, or been revoked. So no token of it works again, nothing more is released, and the key
// of a registered machine counts only after an approval.
func (m *Machine) Restore(t Trigger) {
	m.addRecentEvent(t, EventRestored, "")
	switch {
	case m.isRevokedOrTerminated():
	case m.State == Registered || m.KeyIsHeld:
		m.State = Unapproved
		m.KeyIsHeld = true
		m.withholdFiles(t.At, "the record was restored from a backup")
	default:
		m.moveTo(Revoked, t, EventRevoked, "restored from a backup, since which its pointer may have been spent")
	}
}

// MayHaveMissed reports whether a restore may have undone a revocation of that time. An approval does not settle it,
// since it can come before the end of a restore that was interrupted.
func (m *Machine) MayHaveMissed(at time.Time) bool {
	isLaterRestore := func(e Event) bool { return e.Type == EventRestored && e.At.After(at) }
	return !m.isRevokedOrTerminated() && (m.KeyIsHeld || slices.ContainsFunc(m.Timeline, isLaterRestore))
}
