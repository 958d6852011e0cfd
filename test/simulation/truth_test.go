package simulation

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/token"
)

// truth is what the stores have held. It judges by stored fields, and calls none of the
// transitions or predicates that are under test.
type truth struct {
	lives     []*life
	byKey     map[string]*life     // by the bundle's key
	byName    map[string]*life     // the one that has the name now
	deletedAt map[string]time.Time // of a name's last tombstone

	fleets    []*fleetLife
	revisions map[string]string // the object's key, by fleet ID and number
	configs   map[string][]byte // of every revision that was written, by the object's key
	tickets   map[string]*life  // what each has made or been redirected to

	contents map[string]*content // the objects that exist
	deleted  map[string]bool     // keys that a delete has reached
	keys     token.Ring
	everyKey map[string]token.Key // retired ones too

	releases map[string]int      // how often an operator opened an instance's latch
	served   map[string][]string // the machine keys that got files, by instance
}

// life is one machine ID, from its first write on.
type life struct {
	*machine.Machine           // as last stored
	bornAt           time.Time // when it was first stored
	spentAt          time.Time // when it was first stored as not wanting its bundle
	cutOff           bool      // its second hop was under way when an operator ended its ticket
	removed          bool
	rehashed         bool      // a second release has changed its hash
	inTime           bool      // it checked in within its window
	registeredAt     time.Time // when that state was stored
	confirmedAt      time.Time // when a confirmation of its files was acknowledged
}

type fleetLife struct {
	*fleet.Fleet // as last stored
	removed      bool
	maxLimit     int
	made         map[time.Time]int // machines, by hour
}

type content struct {
	data []byte
	hash string // filled in on demand
	late bool   // it landed after a delete of its key
}

func newTruth() truth {
	return truth{
		byKey: map[string]*life{}, byName: map[string]*life{}, deletedAt: map[string]time.Time{},
		revisions: map[string]string{}, configs: map[string][]byte{}, tickets: map[string]*life{},
		everyKey: map[string]token.Key{},
		contents: map[string]*content{}, deleted: map[string]bool{}, releases: map[string]int{}, served: map[string][]string{},
	}
}

func waiting(m *machine.Machine) bool {
	return m.State == machine.Pending || m.State == machine.Booting
}

func (l *life) wanted() bool { return l.spentAt.IsZero() }

// usable reports whether its token must still work.
func (l *life) usable() bool { return l.wanted() && now().Before(l.Deadline) }

func (l *life) ended() bool {
	return l.removed || l.State == machine.Revoked || l.State == machine.Terminated
}

func (l *life) spend() {
	if l.wanted() {
		l.spentAt = time.Now()
	}
}

// owedFiles reports whether a check-in with its key must get files, now or after an approval.
func (l *life) owedFiles() bool {
	fresh := l.registeredAt.IsZero() || time.Since(l.registeredAt) < machine.ReleaseTime-operatorBudget
	return len(l.Files.List) > 0 && l.inTime && !l.ended() && l.Files.State != machine.FilesDelivered && fresh
}

// needsKey reports whether retiring its key must be refused. That spares neither a check-in that is
// late or repeated with no files owed, nor a machine whose ticket an operator had just ended.
func (l *life) needsKey() bool { return (l.usable() || l.owedFiles()) && !l.cutOff }

func (w *world) machineWritten(name string, m *machine.Machine, deletedAt time.Time) {
	if old := w.byName[name]; old != nil && (m == nil || m.ID != old.ID) {
		old.removed = true
		old.spend()
		if m != nil {
			w.seen[replaced]++
		}
	}
	if m == nil {
		w.logf("    = %s is a tombstone", name)
		w.byName[name], w.deletedAt[name] = nil, deletedAt
		return
	}
	key := m.BundleKey()
	w.logf("    = %s is %s until %.3f, files %q, purged %t", key, m.State, m.Deadline.Sub(w.start).Seconds(), m.Files.State, !m.PurgedAt.IsZero())
	l := w.byKey[key]
	if l == nil {
		l = w.born(m)
	}
	w.require(l.wanted() || !waiting(m), spentToken, "%s was spent, and is %s again", key, m.State)
	if l.wanted() && (m.State == machine.Expired || m.State == machine.Delivered) {
		w.seen[expired]++
		w.require(!l.usable(), neverLockedOut, "%s was expired before its deadline", key)
	}
	if l.CheckedInAt.IsZero() && !m.CheckedInAt.IsZero() {
		if l.inTime = l.wanted() && m.CheckedInAt.Before(l.Deadline); !l.inTime {
			w.seen[lateCheckin]++
		}
	}
	if m.State == machine.Registered && l.registeredAt.IsZero() {
		l.registeredAt = time.Now()
	}
	if m.State == machine.Terminated {
		w.seen[terminated]++
	}
	if !m.PurgedAt.IsZero() {
		w.require(w.deleted[key] && !waiting(m), trueReceipt, "%s is %s and stamped as purged, and deleted is %t", key, m.State, w.deleted[key])
	}
	if !waiting(m) {
		l.spend()
	}
	l.rehashed = l.rehashed || l.BundleHash != m.BundleHash
	l.Machine, w.byName[name] = m, l
	w.checkKeys()
}

func (w *world) born(m *machine.Machine) *life {
	l := &life{Machine: m, bornAt: time.Now()}
	w.lives, w.byKey[m.BundleKey()] = append(w.lives, l), l
	if !w.deletedAt[m.Name].IsZero() {
		w.seen[recreated]++
	}
	if f := w.fleetByID(m.Origin.FleetID); f != nil {
		w.ticketLeadsTo(m.Name, m.Origin.TicketAt, l)
		l.cutOff = f.ended() || !slices.ContainsFunc(f.Generations, func(g fleet.Generation) bool { return g.Number == m.Origin.Generation })
		hour := m.CreatedAt.Truncate(time.Hour)
		f.made[hour]++
		w.require(f.made[hour] <= f.maxLimit, limitHolds, "%d machines in one hour, with a limit of %d", f.made[hour], f.maxLimit)
	}
	return l
}

func ticketID(name string, issued time.Time) string { return fmt.Sprint(name, " ", issued.UnixMilli()) }

func (w *world) ticketLeadsTo(name string, issued time.Time, l *life) {
	id := ticketID(name, issued)
	w.require(w.tickets[id] == nil || w.tickets[id] == l, oneRecord, "the ticket %s has led to a second record, %s", id, l.ID)
	w.tickets[id] = l
}

func (w *world) fleetByID(id string) *fleetLife {
	if i := slices.IndexFunc(w.fleets, func(f *fleetLife) bool { return f.ID == id }); i >= 0 {
		return w.fleets[i]
	}
	return nil
}

func (w *world) fleetWritten(name string, f *fleet.Fleet) {
	for _, old := range w.fleets {
		old.removed = old.removed || old.Name == name && (f == nil || f.ID != old.ID)
	}
	if f == nil {
		w.logf("    = fleet %s is a tombstone", name)
		return
	}
	w.logf("    = fleet %s is %s at revision %d of %d kept, generation %d", f.ID, f.State(), f.Revision, len(f.Revisions), f.CurrentGeneration().Number)
	l := w.fleetByID(f.ID)
	if l == nil {
		l = &fleetLife{Fleet: f, made: map[time.Time]int{}}
		w.fleets = append(w.fleets, l)
	}
	w.require(!l.ended() || !f.RevokedAt.IsZero(), spentToken, "fleet %s had ended, and is back", f.ID)
	l.Fleet, l.maxLimit = f, max(l.maxLimit, f.Limit)
	for _, r := range f.Revisions {
		w.revisions[fmt.Sprint(f.ID, "/", r.Number)] = f.RevisionKey(r)
	}
	w.checkKeys()
}

func (f *fleetLife) ended() bool { return f.removed || !f.RevokedAt.IsZero() }

// admits reports whether a pointer or a ticket of the generation must work now.
func (f *fleetLife) admits(generation int, kind token.Kind) bool {
	return !f.ended() && slices.ContainsFunc(f.Generations, func(g fleet.Generation) bool {
		until := g.PointerUntil
		if kind == token.Ticket {
			until = g.TicketsUntil
		}
		return g.Number == generation && (until.IsZero() || now().Before(until))
	})
}

func (w *world) objectWritten(key string, data []byte) {
	w.contents[key] = &content{data: data, late: w.deleted[key]}
	if w.deleted[key] {
		w.seen[putAfterPurge]++
	}
	if strings.HasPrefix(key, fleet.RevisionPrefix) {
		_, w.configs[key], _ = bytes.Cut(data, []byte("\n"))
	}
}

func (c *content) sum() string {
	if c.hash == "" {
		c.hash = provisioner.Hash(c.data)
	}
	return c.hash
}

func hashOf(machineKey string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(machineKey))) }

func (w *world) ringWritten(keys token.Ring) {
	if len(keys) < len(w.keys) {
		w.seen[keyRetired]++
	}
	w.keys = keys
	for _, key := range keys {
		w.everyKey[key.ID] = key
	}
	w.checkKeys()
}

func (w *world) retired(keyID string) bool {
	return !slices.ContainsFunc(w.keys, func(key token.Key) bool { return key.ID == keyID })
}

func (w *world) checkKeys() {
	for _, l := range w.lives {
		if w.retired(l.KeyID) {
			w.require(!l.needsKey(), keyUnneeded, "%s is %s and needs key %s", l.BundleKey(), l.State, l.KeyID)
		}
	}
	for _, f := range w.fleets {
		for _, g := range f.Generations {
			if w.retired(g.KeyID) {
				w.require(!f.admits(g.Number, token.Ticket), keyUnneeded, "generation %d of fleet %s needs key %s", g.Number, f.ID, g.KeyID)
			}
		}
	}
}

// checkRest runs when every deadline has passed and every event and sweep has been handled.
func (w *world) checkRest() {
	for _, l := range w.lives {
		key := l.BundleKey()
		w.require(w.contents[key] == nil || l.PurgedAt.IsZero(), trueReceipt, "%s is stamped as purged, and exists", key)
		w.require(w.contents[key] == nil, nothingRemains, "%s exists", key)
		w.require(l.removed || !l.PurgedAt.IsZero(), nothingRemains, "%s is %s and has no receipt", key, l.State)
	}
	wanted := 0
	for _, f := range w.fleets {
		if !f.ended() && f.Revision != 0 {
			wanted++
			key := w.revisions[fmt.Sprint(f.ID, "/", f.Revision)]
			w.require(w.contents[key] != nil, neverLockedOut, "the current revision %s is gone", key)
		}
	}
	w.require(len(w.contents) == wanted, nothingRemains, "%d objects exist, for %d active fleets", len(w.contents), wanted)
}
