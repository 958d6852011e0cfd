package bolt

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"kindling/internal/store"
)

// The buckets. An item keeps the row that it got when it was created. Records that are booting or
// due together were made together, so their rows share pages, where their names would scatter each
// commit over the whole tree.
var (
	namesBucket = []byte("names") // KIND/NAME: the row's number, in 8 bytes
	rowsBucket  = []byte("rows")  // the number: a line of JSON, the header, and then the item's data
	indexBucket = []byte("index") // keys only: due/KIND/TIME NAME, expires/TIME KIND/NAME, group/GROUP/NAME; a time is 8 bytes
)

const expiresIndex = "expires/"

func dueIndex(kind store.Kind) string { return "due/" + string(kind) + "/" }

func groupIndex(group string) string { return "group/" + group + "/" }

type header struct {
	Format  int64     `json:"format"`
	Version int64     `json:"version"`
	Due     time.Time `json:"due,omitzero"`
	Group   string    `json:"group,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Records is store.Records in a bbolt file. A write is on disk when it returns.
type Records struct{ db *bolt.DB }

// OpenRecords opens or makes the file, and locks it against other processes.
func OpenRecords(path string) (*Records, error) {
	// The wait covers a predecessor that was killed a moment ago. The list of free pages is rebuilt
	// here, and not written with every commit.
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: 2 * time.Second, FreelistType: bolt.FreelistMapType, NoFreelistSync: true})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("another `kindling serve` is using this folder: stop it, or choose another folder")
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	db.MaxBatchDelay = time.Millisecond // long enough for concurrent writers to share one sync
	if err := db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{namesBucket, rowsBucket, indexBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Records{db}, nil
}

// Close releases the file.
func (r *Records) Close() error { return r.db.Close() }

func itemKey(kind store.Kind, name string) []byte { return []byte(string(kind) + "/" + name) }

func timeKey(index string, at time.Time, name string) []byte {
	return append(binary.BigEndian.AppendUint64([]byte(index), uint64(at.UnixMilli())), name...)
}

// readRow returns the item of an entry in the names bucket.
func readRow(tx *bolt.Tx, key, row []byte) (store.Item, error) {
	if row == nil {
		return store.Item{}, store.ErrNotFound
	}
	kind, name, _ := bytes.Cut(key, []byte("/"))
	line, data, _ := bytes.Cut(tx.Bucket(rowsBucket).Get(row), []byte("\n"))
	var h header
	if err := json.Unmarshal(line, &h); err != nil {
		return store.Item{}, fmt.Errorf("item %s is damaged: %w", key, err)
	}
	return store.Item{
		Kind: store.Kind(kind), Name: string(name), Version: h.Version, Data: bytes.Clone(data), Due: h.Due, Group: h.Group, Expires: h.Expires,
	}, store.CheckFormat(h.Format)
}

func indexKeys(item store.Item) (keys [][]byte) {
	if !item.Due.IsZero() {
		keys = append(keys, timeKey(dueIndex(item.Kind), item.Due, item.Name))
	}
	if item.Group != "" {
		keys = append(keys, []byte(groupIndex(item.Group)+item.Name))
	}
	if !item.Expires.IsZero() {
		keys = append(keys, timeKey(expiresIndex, item.Expires, string(itemKey(item.Kind, item.Name))))
	}
	return keys
}

func get(tx *bolt.Tx, key []byte) (store.Item, error) {
	return readRow(tx, key, tx.Bucket(namesBucket).Get(key))
}

func unindex(tx *bolt.Tx, item store.Item) (err error) {
	for _, key := range indexKeys(item) {
		err = errors.Join(err, tx.Bucket(indexBucket).Delete(key))
	}
	return err
}

func remove(tx *bolt.Tx, item store.Item) error {
	names, key := tx.Bucket(namesBucket), itemKey(item.Kind, item.Name)
	return errors.Join(tx.Bucket(rowsBucket).Delete(names.Get(key)), names.Delete(key), unindex(tx, item))
}

func put(tx *bolt.Tx, item store.Item) error {
	names, rows, index, key := tx.Bucket(namesBucket), tx.Bucket(rowsBucket), tx.Bucket(indexBucket), itemKey(item.Kind, item.Name)
	// These two grow mostly at their ends, where an even split leaves pages half empty for good and the tree a level deeper.
	rows.FillPercent, index.FillPercent = 0.9, 0.9
	row := names.Get(key)
	if row == nil {
		number, err := rows.NextSequence()
		row = binary.BigEndian.AppendUint64(nil, number)
		if err := errors.Join(err, names.Put(key, row)); err != nil {
			return err
		}
	}
	line, err := json.Marshal(header{Format: store.Format, Version: item.Version, Due: item.Due, Group: item.Group, Expires: item.Expires})
	err = errors.Join(err, rows.Put(row, slices.Concat(line, []byte("\n"), item.Data)))
	for _, key := range indexKeys(item) {
		err = errors.Join(err, index.Put(key, nil))
	}
	return err
}

// Get implements store.Records.
func (r *Records) Get(_ context.Context, kind store.Kind, name string) (item store.Item, err error) {
	err = r.db.View(func(tx *bolt.Tx) error {
		item, err = get(tx, itemKey(kind, name))
		return err
	})
	return item, err
}

// Write implements store.Records.
func (r *Records) Write(ctx context.Context, item store.Item) error {
	return r.replace(ctx, item, func(stored int64) (int64, bool) { return item.Version, item.Version == stored+1 })
}

// Increment implements store.Records.
func (r *Records) Increment(ctx context.Context, kind store.Kind, name string, limit int64, expires time.Time) error {
	return r.replace(ctx, store.Item{Kind: kind, Name: name, Expires: expires}, func(count int64) (int64, bool) { return count + 1, count < limit })
}

// replace stores the item under the version that decide returns, if decide allows it.
func (r *Records) replace(ctx context.Context, item store.Item, decide func(stored int64) (int64, bool)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	allowed := false // not an error inside the batch, which would make bbolt run it again alone
	err := r.db.Batch(func(tx *bolt.Tx) error {
		old, err := get(tx, itemKey(item.Kind, item.Name))
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		next := item
		if next.Version, allowed = decide(old.Version); !allowed {
			return nil
		}
		return errors.Join(unindex(tx, old), put(tx, next))
	})
	if err == nil && !allowed {
		return store.ErrConflict
	}
	return err
}

// scan visits the keys of a bucket that have the prefix, from prefix+from on, while visit
// returns true. A name and a zero byte is the first key after that name.
func scan(tx *bolt.Tx, bucket []byte, prefix, from string, visit func(key, value []byte) bool) {
	cursor := tx.Bucket(bucket).Cursor()
	key, value := cursor.Seek([]byte(prefix + from))
	for bytes.HasPrefix(key, []byte(prefix)) && visit(key, value) {
		key, value = cursor.Next()
	}
}

// List implements store.Records.
func (r *Records) List(_ context.Context, kind store.Kind, q store.Query) (items []store.Item, next string, err error) {
	from := ""
	if q.Cursor != "" {
		after, ok := strings.CutPrefix(q.Cursor, ">"+q.Prefix)
		if !ok {
			return nil, "", store.ErrCursor
		}
		from = after + "\x00"
	}
	err = r.db.View(func(tx *bolt.Tx) (err error) {
		scan(tx, namesBucket, string(itemKey(kind, q.Prefix)), from, func(key, row []byte) bool {
			var item store.Item
			item, err = readRow(tx, key, row)
			items = append(items, item)
			return err == nil && len(items) < q.Limit
		})
		return err
	})
	if len(items) == q.Limit {
		next = ">" + items[len(items)-1].Name
	}
	return items, next, err
}

// reached returns the names in a time index that are not after now.
func reached(tx *bolt.Tx, index string, now time.Time) (names []string) {
	end := timeKey(index, now.Add(time.Millisecond), "")
	scan(tx, indexBucket, index, "", func(key, _ []byte) bool {
		if bytes.Compare(key, end) >= 0 {
			return false
		}
		names = append(names, string(key[len(end):]))
		return len(names) < store.MaxDue
	})
	return names
}

// Due implements store.Records.
func (r *Records) Due(_ context.Context, kind store.Kind, now time.Time) (names []string, err error) {
	err = r.db.View(func(tx *bolt.Tx) error {
		names = reached(tx, dueIndex(kind), now)
		return nil
	})
	return names, err
}

// Group implements store.Records.
func (r *Records) Group(_ context.Context, group, after string, limit int) (names []string, err error) {
	err = r.db.View(func(tx *bolt.Tx) error {
		scan(tx, indexBucket, groupIndex(group), after+"\x00", func(key, _ []byte) bool {
			names = append(names, string(key[len(groupIndex(group)):]))
			return len(names) < limit
		})
		return nil
	})
	return names, err
}

// DropExpired does what DynamoDB's time to live does.
func (r *Records) DropExpired(now time.Time) error {
	return r.db.Update(func(tx *bolt.Tx) error {
		for _, key := range reached(tx, expiresIndex, now) {
			item, err := get(tx, []byte(key))
			if err == nil {
				err = remove(tx, item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Records) empty() bool {
	var first []byte
	err := r.db.View(func(tx *bolt.Tx) error {
		first, _ = tx.Bucket(namesBucket).Cursor().First()
		return nil
	})
	return err == nil && first == nil
}
