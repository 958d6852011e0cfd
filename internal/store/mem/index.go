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

type entry struct {
	set  string
	at   time.Time
	name string
}

func (e entry) less(other entry) bool {
	return cmp.Or(strings.Compare(e.set, other.set), e.at.Compare(other.at), strings.Compare(e.name, other.name)) < 0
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

// scan returns up to limit names of from's set, starting at from, for as long as while holds.
func (x *index) scan(from entry, limit int, while func(entry) bool) (names []string) {
	if x.tree == nil {
		return nil
	}
	x.tree.AscendGreaterOrEqual(from, func(e entry) bool {
		if len(names) >= limit || e.set != from.set || !while(e) {
			return false
		}
		names = append(names, e.name)
		return true
	})
	return names
}

func (x *index) page(set string, q store.Query) (names []string, next string, err error) {
	from, issued := strings.CutPrefix(q.Cursor, cursorPrefix)
	if !issued && q.Cursor != "" {
		return nil, "", store.ErrCursor
	}
	names = x.scan(entry{set: set, name: max(from, q.Prefix)}, q.Limit+1, func(e entry) bool { return strings.HasPrefix(e.name, q.Prefix) })
	if len(names) > q.Limit {
		return names[:q.Limit], cursorPrefix + names[q.Limit], nil
	}
	return names, "", nil
}

// successor returns the first string that sorts after name.
func successor(name string) string { return name + "\x00" }
