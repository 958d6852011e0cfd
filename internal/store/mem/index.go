package mem

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/btree"

	"kindling/internal/store"
)

const (
	treeDegree   = 16
	cursorPrefix = "from:"
)

// entry is one name in an index. The set is a kind or a group, and only the due index gives a time.
type entry struct {
	set  string
	at   time.Time
	name string
}

func (e entry) less(other entry) bool {
	order := cmp.Or(strings.Compare(e.set, other.set), e.at.Compare(other.at), strings.Compare(e.name, other.name))
	return order < 0
}

// index orders names within sets, by time and then by name. Its owner does the locking.
type index struct{ tree *btree.BTreeG[entry] }

func (x *index) add(e entry) {
	if x.tree == nil {
		x.tree = btree.NewG(treeDegree, entry.less)
	}
	x.tree.ReplaceOrInsert(e)
}

func (x *index) remove(e entry) {
	if x.tree != nil {
		x.tree.Delete(e)
	}
}

// scan returns up to limit names in order, starting at from. It stops at the end of from's set, and at
// the first entry that does not match.
func (x *index) scan(from entry, limit int, matches func(entry) bool) (names []string) {
	if x.tree == nil {
		return nil
	}
	x.tree.AscendGreaterOrEqual(from, func(e entry) bool {
		if len(names) >= limit || e.set != from.set || !matches(e) {
			return false
		}
		names = append(names, e.name)
		return true
	})
	return names
}

// page returns one page of a set's names. A cursor holds the first name of the next page.
func (x *index) page(set string, q store.Query) (names []string, next string, err error) {
	from, isOurs := strings.CutPrefix(q.Cursor, cursorPrefix)
	if !isOurs && q.Cursor != "" {
		return nil, "", store.ErrCursor
	}
	start := entry{set: set, name: max(from, q.Prefix)}
	hasPrefix := func(e entry) bool { return strings.HasPrefix(e.name, q.Prefix) }
	names = x.scan(start, q.Limit+1, hasPrefix)
	if len(names) > q.Limit {
		return names[:q.Limit], cursorPrefix + names[q.Limit], nil
	}
	return names, "", nil
}

// successor returns the first string that sorts after name.
func successor(name string) string { return name + "\x00" }
