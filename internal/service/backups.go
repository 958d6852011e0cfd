package service

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/store"
)

// Backups copies the records out, and puts them back. A backup holds no config and nothing that signs or is a
// credential, and no named token, which a restore would bring back to life. backups_restore.go has the restore.
type Backups struct {
	ring       *keyRing
	machines   *machineRecords
	fleets     *fleetRecords
	trusts     store.Table[Trust]
	latches    store.Table[Latch]
	clusters   store.Table[Cluster]
	heartbeats store.Table[heartbeat]
	trail      *Trail
	clock      clock
	workers    workers
}

// SavedRecord is one record of a backup. Data is what an item holds.
type SavedRecord struct {
	Kind   store.Kind
	Name   string
	Format int64
	Data   []byte
}

// damagedLatch stands for the data of a latch that cannot be read. It is saved and restored as damaged, since a latch
// that was left out would be open.
const damagedLatch = "{}"

// savedKind is one kind of record that a backup holds.
type savedKind struct {
	name    store.Kind
	read    func(context.Context, store.Query) (store.Page[SavedRecord], error)
	restore func(context.Context, restoration, SavedRecord) (isRestored bool, err error)
}

// kinds has the latches last, so that a backup has the latch of every machine that it shows as checked in.
func (s *Backups) kinds() []savedKind {
	return []savedKind{
		newSavedKind(s.trusts, func(t *Trust) string { return t.Name }, restoreTrust),
		newSavedKind(s.clusters, func(c *Cluster) string { return c.Name }, nil),
		newSavedKind(s.fleets.Table, nameAndForgetConfigs, restoreFleet),
		newSavedKind(s.machines.Table, func(m *machine.Machine) string { return m.Name }, restoreMachine),
		newSavedKind(s.latches, func(l *Latch) string { return l.Instance }, nil),
	}
}

// nameAndForgetConfigs drops the revisions, whose digests would let a reader of the backup test a guess at a config.
func nameAndForgetConfigs(f *fleet.Fleet) string {
	f.ForgetConfigs()
	return f.Name
}

// newSavedKind calls prepare for each record that is saved, which returns its name. Unless it is nil, it calls
// makeSafe for each that is restored.
func newSavedKind[T any](t store.Table[T], prepare func(*T) string, makeSafe func(*T, restoration)) savedKind {
	save := func(record *T) SavedRecord {
		saved := SavedRecord{Kind: t.Kind, Name: prepare(record), Format: store.FirstFormat}
		if t.Format != nil {
			saved.Format = t.Format(record)
		}
		saved.Data, _ = json.Marshal(store.Slot[T]{Record: record}) // it was decoded a moment ago
		return saved
	}
	return savedKind{
		name: t.Kind,
		read: func(ctx context.Context, q store.Query) (store.Page[SavedRecord], error) {
			page, err := t.Page(ctx, q)
			return store.ConvertPage(page, save), err
		},
		restore: func(ctx context.Context, r restoration, saved SavedRecord) (bool, error) {
			return restoreRecord(ctx, t, saved, func(record *T) {
				if makeSafe != nil {
					makeSafe(record, r)
				}
			})
		},
	}
}

// Now returns the time by which the audit trail goes.
func (s *Backups) Now() time.Time { return s.clock.now() }

// Read returns one page of a backup. Its Damaged has the kind, a space and the name of each such record.
func (s *Backups) Read(ctx context.Context, cursor string) (store.Page[SavedRecord], error) {
	// An empty table must not pass for a service that has no machines.
	if err := s.machines.pairing.check(ctx); err != nil {
		return store.Page[SavedRecord]{}, err
	}
	kinds := s.kinds()
	name, cursorInKind, _ := strings.Cut(cursor, " ")
	i := slices.IndexFunc(kinds, func(k savedKind) bool { return cursor == "" || string(k.name) == name })
	if i < 0 {
		return store.Page[SavedRecord]{}, store.ErrCursor
	}
	page, err := kinds[i].read(ctx, store.Query{Cursor: cursorInKind, Limit: store.ScanPage})
	for j, damaged := range page.Damaged {
		page.Damaged[j] = string(kinds[i].name) + " " + damaged
		if kinds[i].name == latchKind {
			shut := SavedRecord{Kind: latchKind, Name: damaged, Format: store.FirstFormat, Data: []byte(damagedLatch)}
			page.Records = append(page.Records, shut)
		}
	}
	if page.Next != "" {
		page.Next = string(kinds[i].name) + " " + page.Next
	} else if i+1 < len(kinds) {
		page.Next = string(kinds[i+1].name) + " "
	}
	noteDetail(ctx, "%s records: %d", kinds[i].name, len(page.Records))
	return page, err
}
