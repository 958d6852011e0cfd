package fleet

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

// RevisionPrefix starts the key of every revision's object.
const RevisionPrefix = "fleets/"

const (
	maxRevisions = 50
	// stagingTime is how long a revision waits for the apply that named it to finish.
	stagingTime = 5 * time.Minute
	// inFlight covers a second hop that read the fleet just before a new revision took over.
	inFlight = time.Minute
)

// Revision is one config of a fleet. It is named in the record before its object is written and
// until that is deleted, so no crash can leave a config that nothing answers for.
type Revision struct {
	Number    int              `json:"number"`
	ID        string           `json:"id"`
	Input     string           `json:"input"` // salted digest of the config and its options
	Kind      provisioner.Kind `json:"kind"`
	CreatedBy string           `json:"createdBy"`
	CreatedAt time.Time        `json:"createdAt"`

	KeepUntil time.Time `json:"keepUntil,omitzero"` // zero for the current one
	Doomed    bool      `json:"doomed,omitempty"`   // once true, its object may be gone
}

// RevisionKey names a revision in the object store.
func (f *Fleet) RevisionKey(r Revision) string { return RevisionPrefix + f.Name + "/" + r.ID }

// ParseRevisionKey is the inverse of RevisionKey.
func ParseRevisionKey(key string) (name, id string, ok bool) {
	return machine.ParseObjectKey(RevisionPrefix, key)
}

func (f *Fleet) find(match func(Revision) bool) *Revision {
	if i := slices.IndexFunc(f.Revisions, func(r Revision) bool { return !r.Doomed && match(r) }); i >= 0 {
		return &f.Revisions[i]
	}
	return nil
}

// Numbered returns a revision that is still kept, or nil.
func (f *Fleet) Numbered(number int) *Revision {
	return f.find(func(r Revision) bool { return r.Number == number })
}

// Current returns the revision that new machines get. Only an active fleet has one.
func (f *Fleet) Current() *Revision { return f.Numbered(f.Revision) }

// Wants reports whether the fleet still needs the revision with the ID.
func (f *Fleet) Wants(id string) bool {
	return f.find(func(r Revision) bool { return r.ID == id }) != nil
}

// Stage names a revision whose object is about to be written. If the newest or the current one has
// the same input, that is returned instead.
func (f *Fleet) Stage(r Revision) (Revision, error) {
	if !f.RevokedAt.IsZero() {
		return r, f.CheckActive()
	}
	if err := f.checkKind(r.Kind); err != nil {
		return r, err
	}
	if current := f.Current(); current != nil && current.Input == r.Input {
		return *current, nil
	}
	r.KeepUntil = r.CreatedAt.Add(stagingTime)
	if staged := f.Numbered(f.LastRevision); staged != nil && staged.Input == r.Input {
		staged.KeepUntil = r.KeepUntil
		return *staged, nil
	}
	if len(f.Revisions) >= maxRevisions {
		return r, refusal.New(refusal.WrongState, "fleet %s has its limit of %d revisions that a boot may still need: try again after %s",
			f.Name, maxRevisions, f.Due().Format(time.RFC3339))
	}
	f.LastRevision++
	r.Number = f.LastRevision
	f.Revisions = append(f.Revisions, r)
	return r, nil
}

func (f *Fleet) checkKind(kind provisioner.Kind) error {
	family := func(k provisioner.Kind) string {
		major, _, _ := strings.Cut(k.Spec, ".")
		return strings.TrimSpace(k.Format + " " + major)
	}
	if f.Revision != 0 && family(kind) != family(f.PointerKind) {
		return refusal.New(refusal.Exists, "the pointer of fleet %s is for %s, and this config is %s: apply it under another name",
			f.Name, family(f.PointerKind), family(kind))
	}
	return nil
}

var errStagingLapsed = errors.New("the apply took too long, and its revision was given up")

// Promote makes a revision current once its object is stored. Of two applies at once, the one
// that was staged last wins.
func (f *Fleet) Promote(id string, options api.FleetOptions, limit int, now time.Time) error {
	if !f.RevokedAt.IsZero() {
		return f.CheckActive()
	}
	r := f.find(func(r Revision) bool { return r.ID == id })
	if r == nil {
		return errStagingLapsed
	}
	if err := f.checkKind(r.Kind); err != nil || r.Number < f.Revision {
		return err
	}
	if old := f.Current(); old != nil {
		old.KeepUntil = now.Add(time.Duration(f.Options.Window) + inFlight)
	}
	if f.Revision == 0 || !reflect.DeepEqual(f.Options.Network, options.Network) {
		f.PointerKind = r.Kind
	}
	f.Revision, f.Options, f.Limit, r.KeepUntil = r.Number, options, limit, time.Time{}
	return nil
}

// Due is when the sweep must look at the record, or zero if never.
func (f *Fleet) Due() (due time.Time) {
	for _, r := range f.Revisions {
		due = earliest(due, r.KeepUntil)
	}
	return due
}

// Lapse dooms the revisions that no boot can need any more.
func (f *Fleet) Lapse(now time.Time) {
	for i, r := range f.Revisions {
		f.Revisions[i].Doomed = r.Doomed || !open(r.KeepUntil, now)
	}
}

// Purged forgets a revision. Call it only after the store confirmed the delete.
func (f *Fleet) Purged(id string) {
	f.Revisions = slices.DeleteFunc(f.Revisions, func(r Revision) bool { return r.ID == id })
}
