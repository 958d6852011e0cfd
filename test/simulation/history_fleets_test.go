package simulation

import (
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/token"
)

// fleetHistory follows one fleet ID from its first write on, and outlasts its record.
type fleetHistory struct {
	stored         *fleet.Fleet // the last version that was written
	removed        bool         // it was deleted or replaced
	lastStoredAt   time.Time
	endedAt        time.Time // when it was first stored as revoked
	highestLimit   int
	machinesByHour map[time.Time]int // how many were created in each
}

type revisionID struct {
	fleetID string
	number  int
}

func (f *fleetHistory) isRevokedOrRemoved() bool { return f.removed || !f.stored.RevokedAt.IsZero() }

func (f *fleetHistory) hasGeneration(number int) bool {
	return slices.ContainsFunc(f.stored.Generations, func(g fleet.Generation) bool { return g.Number == number })
}

// mustAccept reports whether a pointer or a ticket of the generation must work now.
func (f *fleetHistory) mustAccept(generation int, kind token.Kind) bool {
	if f.isRevokedOrRemoved() {
		return false
	}
	return slices.ContainsFunc(f.stored.Generations, func(g fleet.Generation) bool {
		until := g.PointerUntil
		if kind == token.Ticket {
			until = g.TicketsUntil
		}
		return g.Number == generation && (until.IsZero() || serviceNow().Before(until))
	})
}

func (w *world) fleetByID(id string) *fleetHistory {
	for _, f := range w.fleets {
		if f.stored.ID == id {
			return f
		}
	}
	return nil
}

// fleetWritten checks one write and adds it to the history. The record is nil for a tombstone.
func (w *world) fleetWritten(name string, record *fleet.Fleet) {
	for _, old := range w.fleets {
		if old.stored.Name == name && (record == nil || record.ID != old.stored.ID) {
			old.removed = true
		}
	}
	if record == nil {
		w.logf("    = fleet %s is a tombstone", name)
		return
	}

	w.logf("    = fleet %s is %s at revision %d of %d kept, generation %d",
		record.ID, record.State(), record.Revision, len(record.Revisions), record.CurrentGeneration().Number)
	f := w.fleetByID(record.ID)
	if f == nil {
		f = &fleetHistory{stored: record, machinesByHour: map[time.Time]int{}}
		w.fleets = append(w.fleets, f)
	}
	w.require(!f.isRevokedOrRemoved() || !record.RevokedAt.IsZero(), spentStaysSpent,
		"fleet %s had ended, and is back", record.ID)
	f.stored = record
	f.lastStoredAt = time.Now()
	if f.endedAt.IsZero() && !record.RevokedAt.IsZero() {
		f.endedAt = time.Now()
	}
	f.highestLimit = max(f.highestLimit, record.Limit)
	for _, r := range record.Revisions {
		w.revisionKeys[revisionID{record.ID, r.Number}] = record.RevisionKey(r)
	}
	w.checkRetiredKeys()
}
