package machine

import (
	"reflect"
	"slices"
	"time"

	"kindling/internal/refusal"
)

// maxStatusChanges is how often in a minute a machine may change its status.
const maxStatusChanges = 20

// The places in which the agent can clear the config's copies.
const (
	ScrubFilesystem = "filesystem"
	ScrubGuestinfo  = "guestinfo"
)

// ScrubPlaces lists them all.
var ScrubPlaces = []string{ScrubFilesystem, ScrubGuestinfo}

// The outcomes of a scrub.
const (
	ScrubPending = "pending" // the agent has not reported yet
	ScrubDone    = "done"
	ScrubAbsent  = "absent" // the machine has no such place
	ScrubFailed  = "failed"
)

var reportableScrubOutcomes = []string{ScrubDone, ScrubAbsent, ScrubFailed}

// ReportedStatus is a status with the time at which the service received it.
type ReportedStatus struct {
	Status
	At time.Time `json:"lastSeenAt"`
}

// Report is what the agent sends after its check-in. Its status replaces the last one whole.
type Report struct {
	Status       Status
	FilesWritten bool
	Scrubbed     map[string]string // the outcome for each place
}

// AcceptReport stores a report from a machine whose key has been authenticated.
func (m *Machine) AcceptReport(t Trigger, r Report) error {
	m.ApplyDeadlines(t.At)
	status, err := r.Status.validFields()
	if err != nil {
		return err
	}
	for place, outcome := range r.Scrubbed {
		if m.Scrub[place] == "" || !slices.Contains(reportableScrubOutcomes, outcome) {
			return refusal.New(refusal.InvalidRequest,
				"scrubbed maps a place that `scrub` named to one of %v", reportableScrubOutcomes)
		}
	}
	if r.FilesWritten {
		m.confirmFiles(t)
	}
	for _, place := range ScrubPlaces {
		m.recordScrub(t, place, r.Scrubbed[place])
	}
	return m.recordStatus(t.At, status)
}

// recordScrub takes the first outcome, and after that only a success that follows a failure. So a
// machine cannot cause writes without end.
func (m *Machine) recordScrub(t Trigger, place, outcome string) {
	isFirst := m.Scrub[place] == ScrubPending && outcome != ""
	isRepair := m.Scrub[place] == ScrubFailed && outcome == ScrubDone
	if isFirst || isRepair {
		m.Scrub[place] = outcome
		m.addEvent(t, EventScrubbed, place+": "+outcome)
	}
}

// recordStatus stores an unchanged status once a minute, and a changed one up to maxStatusChanges times.
func (m *Machine) recordStatus(now time.Time, status Status) error {
	last := m.Reported
	sameMinute := last != nil && last.At.Truncate(time.Minute).Equal(now.Truncate(time.Minute))
	if sameMinute && reflect.DeepEqual(last.Status, status) {
		return nil
	}
	if !sameMinute {
		m.StatusChanges = 0
	}
	if m.StatusChanges >= maxStatusChanges {
		return refusal.New(refusal.OverLimit,
			"the status has changed %d times in this minute: report less often", maxStatusChanges)
	}
	m.Reported = &ReportedStatus{Status: status, At: now}
	m.StatusChanges++
	return nil
}
