package bolt

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"kindling/internal/store"
)

// cursorPrefix starts every cursor. The last name of the page before follows it.
const cursorPrefix = ">"

// Records is store.Records in a bbolt file and its journal. A write is on disk when it returns. rows.go and
// index.go say how the file is laid out.
type Records struct {
	db *bolt.DB

	// turn is full while somebody writes. Only they use journal and mustCommit, or change journaled.
	turn       chan struct{}
	journal    *journal
	mustCommit bool        // whether the journal can take no frame until the database has been committed
	hasFailed  atomic.Bool // whether the last write did not reach the disk

	mu        sync.Mutex
	waiting   []*pendingWrite
	journaled []store.Item // those that are not in the database yet, in the order of their first writes
	positions map[itemID]int
}

type itemID struct {
	kind store.Kind
	name string
}

// Get implements store.Records.
func (r *Records) Get(_ context.Context, kind store.Kind, name string) (store.Item, error) {
	return r.get(itemID{kind, name})
}

func (r *Records) get(id itemID) (item store.Item, err error) {
	r.mu.Lock()
	position, isJournaled := r.positions[id]
	if isJournaled {
		item = r.journaled[position]
	}
	r.mu.Unlock()
	if isJournaled {
		return item, store.CheckFormat(item.Format)
	}
	err = r.db.View(func(tx *bolt.Tx) error {
		item, err = getItem(tx, itemKey(id.kind, id.name))
		return err
	})
	return item, err
}

// Write implements store.Records.
func (r *Records) Write(ctx context.Context, item store.Item) error {
	return r.writeNextVersion(ctx, item, func(stored int64) bool { return item.Version == stored+1 })
}

// Increment implements store.Records.
func (r *Records) Increment(ctx context.Context, kind store.Kind, name string, limit int64, expires time.Time) error {
	counter := store.Item{Kind: kind, Name: name, Format: store.FirstFormat, Expires: expires}
	return r.writeNextVersion(ctx, counter, func(count int64) bool { return count < limit })
}

// List implements store.Records.
func (r *Records) List(_ context.Context, kind store.Kind, q store.Query) (items []store.Item, next string, err error) {
	from := ""
	if q.Cursor != "" {
		after, ok := strings.CutPrefix(q.Cursor, cursorPrefix+q.Prefix)
		if !ok {
			return nil, "", store.ErrCursor
		}
		from = successor(after)
	}
	prefix := string(itemKey(kind, q.Prefix))
	err = r.viewAll(func(tx *bolt.Tx) error {
		for key, row := range scan(tx.Bucket(namesBucket), prefix, from) {
			item, err := readRow(tx, key, row)
			if err != nil {
				return err
			}
			items = append(items, item)
			if len(items) >= q.Limit {
				break
			}
		}
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	if len(items) == q.Limit {
		next = cursorPrefix + items[len(items)-1].Name
	}
	return items, next, nil
}

// Due implements store.Records.
func (r *Records) Due(_ context.Context, kind store.Kind, now time.Time) (names []string, err error) {
	err = r.viewAll(func(tx *bolt.Tx) error {
		names = namesUpTo(tx, duePrefix(kind), now)
		return nil
	})
	return names, err
}

// Group implements store.Records.
func (r *Records) Group(_ context.Context, group, after string, limit int) (names []string, err error) {
	err = r.viewAll(func(tx *bolt.Tx) error {
		names = namesInGroup(tx, group, after, limit)
		return nil
	})
	return names, err
}

// DropExpired deletes the items whose Expires has come, as DynamoDB's time to live does. One call
// deletes at most store.MaxDue of them.
func (r *Records) DropExpired(now time.Time) error {
	r.takeTurn()
	defer r.endTurn()
	return r.commit(func(tx *bolt.Tx) error {
		for _, key := range namesUpTo(tx, expiresPrefix, now) {
			if err := deleteItem(tx, []byte(key)); err != nil {
				return err
			}
		}
		return nil
	})
}

// IsWritable reports whether the last write reached the disk.
func (r *Records) IsWritable() bool { return !r.hasFailed.Load() }

// isEmpty reports false if the database cannot be read.
func (r *Records) isEmpty() bool {
	var first []byte
	err := r.viewAll(func(tx *bolt.Tx) error {
		first, _ = tx.Bucket(namesBucket).Cursor().First()
		return nil
	})
	return err == nil && first == nil
}
