package fleet

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"kindling/internal/machine"
	"kindling/internal/refusal"
)

// RevisionPrefix starts the key of every revision in the object store.
const RevisionPrefix = "fleets/"

const (
	maxRevisions = 50
	// stagingTime is how long a staged revision waits for its apply to finish.
	stagingTime = 5 * time.Minute
	// inFlightTime covers a second hop that read the fleet just before a new revision took over.
	inFlightTime = time.Minute
	// owedTime is how much longer a sealed revision is kept, each time that a machine is found to be owed it.
	owedTime = 10 * time.Minute
)

// Revision is one config of a fleet. The record names it from before its object is written until
// after that is deleted, so a crash cannot leave a config that no record knows of.
type Revision struct {
	Number int    `json:"number"`
	ID     string `json:"id"`
	// InputDigest tells whether a repeated apply has the same config and options.
	InputDigest string             `json:"input"`
	Kind        machine.ConfigKind `json:"kind"`
	CreatedBy   string             `json:"createdBy"`
	CreatedAt   time.Time          `json:"createdAt"`
	// Sealed says that its machines need it after their fetch too, for as long as they wait.
	Sealed bool `json:"sealed,omitempty"`

	KeepUntil time.Time `json:"keepUntil,omitzero"` // zero for the current one
	Unwanted  bool      `json:"doomed,omitempty"`   // once it is true, the object may be deleted
}

// RevisionKey names a revision in the object store.
func (f *Fleet) RevisionKey(r Revision) string { return RevisionPrefix + f.Name + "/" + r.ID }

// CurrentRevision returns the revision that new machines get. Only an active fleet has one.
func (f *Fleet) CurrentRevision() *Revision { return f.WantedRevision(f.Revision) }

// WantedRevision returns the revision with the number, or nil if the fleet has given it up.
func (f *Fleet) WantedRevision(number int) *Revision {
	return f.findRevision(func(r Revision) bool { return r.Number == number && !r.Unwanted })
}

// RevisionWithID returns the revision, whether it is wanted or not, or nil if the record does not name it.
func (f *Fleet) RevisionWithID(id string) *Revision {
	return f.findRevision(func(r Revision) bool { return r.ID == id })
}

func (f *Fleet) findRevision(matches func(Revision) bool) *Revision {
	i := slices.IndexFunc(f.Revisions, matches)
	if i < 0 {
		return nil
	}
	return &f.Revisions[i]
}

// Stage numbers a revision whose object is about to be written, and adds it to the record. If the
// current or the newest revision has the same input, it returns that one instead.
func (f *Fleet) Stage(r Revision) (Revision, error) {
	if f.State() == Revoked {
		return r, f.CheckActive()
	}
	if err := f.checkPointerFits(r.Kind); err != nil {
		return r, err
	}
	if current := f.CurrentRevision(); current != nil && current.InputDigest == r.InputDigest {
		return *current, nil
	}
	r.KeepUntil = r.CreatedAt.Add(stagingTime)
	if newest := f.WantedRevision(f.LastRevision); newest != nil && newest.InputDigest == r.InputDigest {
		newest.KeepUntil = r.KeepUntil
		return *newest, nil
	}
	if len(f.Revisions) >= maxRevisions {
		return r, f.errTooManyRevisions()
	}
	f.LastRevision++
	r.Number = f.LastRevision
	f.Revisions = append(f.Revisions, r)
	return r, nil
}

func (f *Fleet) errTooManyRevisions() error {
	fix := "try again after " + f.DueAt().Format(time.RFC3339)
	if f.HasSealedRevision() {
		fix = "approve or revoke the machines that wait for a sealed config, and " + fix
	}
	return refusal.New(refusal.WrongState,
		"fleet %s has its limit of %d revisions that a boot may still need: %s", f.Name, maxRevisions, fix)
}

// checkPointerFits refuses a config that the fleet's existing pointer could not lead to.
func (f *Fleet) checkPointerFits(kind machine.ConfigKind) error {
	pointerFamily, configFamily := formatFamily(f.PointerKind), formatFamily(kind)
	if f.Revision == 0 || pointerFamily == configFamily {
		return nil
	}
	fix := "apply it under another name"
	if pointerFamily == machine.Raw {
		fix = "give `format: raw` again, or " + fix
	}
	return refusal.New(refusal.Exists,
		"the pointer of fleet %s is for %s, and this config is %s: %s", f.Name, pointerFamily, configFamily, fix)
}

// formatFamily returns the format with the major version of its spec, such as "ignition 3".
func formatFamily(kind machine.ConfigKind) string {
	major, _, _ := strings.Cut(kind.Spec, ".")
	return strings.TrimSpace(kind.Format + " " + major)
}

var errStagedTooLong = errors.New("the apply took too long, and its revision was given up")

// Promote makes a staged revision current. Call it once the revision's object is stored. Of two
// applies at once, the one that was staged last wins.
func (f *Fleet) Promote(id string, options Options, limit int, now time.Time) error {
	if f.State() == Revoked {
		return f.CheckActive()
	}
	r := f.RevisionWithID(id)
	if r == nil || r.Unwanted {
		return errStagedTooLong
	}
	if err := f.checkPointerFits(r.Kind); err != nil {
		return err
	}
	if r.Number < f.Revision {
		return nil
	}
	if old := f.CurrentRevision(); old != nil {
		old.KeepUntil = now.Add(time.Duration(f.Options.Window) + inFlightTime)
	}
	// The pointer may follow the config's kind only when it is new, or changes anyway.
	if f.Revision == 0 || !reflect.DeepEqual(f.Options.Network, options.Network) {
		f.PointerKind = r.Kind
	}
	r.KeepUntil = time.Time{}
	f.Revision = r.Number
	f.Options = options
	f.Limit = limit
	return nil
}

// DueAt returns when the sweep must look at the record, or zero if it never must.
func (f *Fleet) DueAt() time.Time {
	var due time.Time
	for _, r := range f.Revisions {
		due = earliest(due, r.KeepUntil)
	}
	return due
}

// HasSealedRevision reports whether the record names one.
func (f *Fleet) HasSealedRevision() bool {
	return slices.ContainsFunc(f.Revisions, func(r Revision) bool { return r.Sealed })
}

// OwedSearch is how far the sweep has come in reading the fleet's machines, for the revisions that they are owed.
// It is stored only if one sweep could not read them all.
type OwedSearch struct {
	Began  time.Time    `json:"began"`
	Cursor string       `json:"cursor"`
	Owed   map[int]bool `json:"owed"` // by the revision's number
}

// HasOldSealedRevision reports whether GiveUpOldRevisions has to be told which revisions are owed.
func (f *Fleet) HasOldSealedRevision(now time.Time) bool {
	return slices.ContainsFunc(f.Revisions, func(r Revision) bool { return r.Sealed && r.isOld(now) })
}

func (r Revision) isOld(now time.Time) bool { return !r.Unwanted && hasPassed(r.KeepUntil, now) }

// GiveUpOldRevisions marks as unwanted the revisions that no boot can need any more. It keeps for a while
// longer those whose numbers are in owed.
func (f *Fleet) GiveUpOldRevisions(now time.Time, owed map[int]bool) {
	for i, r := range f.Revisions {
		if !r.isOld(now) {
			continue
		}
		//mutant:owed-revision-is-kept
		if owed[r.Number] {
			f.Revisions[i].KeepUntil = now.Add(owedTime)
		} else {
			f.Revisions[i].Unwanted = true
		}
	}
}

// ForgetRevision removes a revision from the record. Call it only after the store has confirmed the
// delete of its object.
func (f *Fleet) ForgetRevision(id string) {
	f.Revisions = slices.DeleteFunc(f.Revisions, func(r Revision) bool { return r.ID == id })
}
