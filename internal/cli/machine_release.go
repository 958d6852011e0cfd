package cli

import (
	"slices"

	"kindling/api"
)

// checkinRelease is what a machine gets at its check-in and not in its bundle: its secret files, its
// sealed config, or both. They share one state, which is empty for a machine that has neither.
type checkinRelease struct {
	what   string // as in "its secret files"
	verb   string // "was" or "were", to go with what
	state  api.FileState
	reason string // why it was withheld
}

func releaseOf(m api.Machine) checkinRelease {
	switch {
	case m.Sealed != nil && m.SecretFiles != nil:
		return checkinRelease{"sealed config and secret files", "were", m.Sealed.State, m.Sealed.Reason}
	case m.Sealed != nil:
		return checkinRelease{"sealed config", "was", m.Sealed.State, m.Sealed.Reason}
	case m.SecretFiles != nil:
		return checkinRelease{"secret files", "were", m.SecretFiles.State, m.SecretFiles.Reason}
	default:
		return checkinRelease{}
	}
}

// isComplete reports whether the machine has confirmed all that it was owed.
func (r checkinRelease) isComplete() bool { return r.state == "" || r.state == api.FilesDelivered }

// whyReleaseIsDelayed returns "" if the machine is not waiting for a release, or if the service knows no cause.
func whyReleaseIsDelayed(m api.Machine) string {
	if releaseOf(m).state != api.FilesReleased {
		return ""
	}
	return lastDetailOf(m, api.EventFilesDelayed)
}

// lastDetailOf returns the detail of the latest event of the type, or "" if there is none.
func lastDetailOf(m api.Machine, eventType api.EventType) string {
	for _, e := range slices.Backward(m.Timeline) {
		if e.Type == eventType {
			return e.Detail
		}
	}
	return ""
}

// formatSealedDelivery returns "" for a machine that has no sealed config.
func formatSealedDelivery(sealed *api.SealedDelivery) string {
	switch {
	case sealed == nil:
		return ""
	case sealed.State == api.FilesReleased:
		return "released, and not yet confirmed; the release ends at " + formatTime(&sealed.Until)
	case sealed.Reason != "":
		return string(sealed.State) + ": " + sealed.Reason
	default:
		return string(sealed.State)
	}
}
