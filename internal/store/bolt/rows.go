package bolt

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"iter"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"kindling/internal/store"
)

// The items are in three buckets. Items are stored by row number and not by name, and an item keeps the
// row that it got when it was created. Records that boot or fall due together were made together, so
// their rows share pages. In the order of their names, each commit would be scattered over the whole tree.
var (
	// namesBucket maps KIND/NAME to the item's row number, in 8 bytes.
	namesBucket = []byte("names")
	// rowsBucket maps a row number to a rowHeader in JSON, a newline, and the item's data.
	rowsBucket = []byte("rows")
	// indexBucket has keys with no values. index.go describes them.
	indexBucket = []byte("index")
)

// appendFillPercent is how full bbolt leaves a page that it splits, in the rows and the index. Those two
// grow mostly at their ends, where an even split would leave pages half empty for good and make the
// tree a level deeper.
const appendFillPercent = 0.9

type rowHeader struct {
	Format  int64     `json:"format"`
	Version int64     `json:"version"`
	Due     time.Time `json:"due,omitzero"`
	Group   string    `json:"group,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// damagedVersion is the version of an item whose header cannot be read. Such an item has no data, which is how
// the service knows that it is damaged, and a write of the next version replaces it.
const damagedVersion = 1 << 40

// itemKey returns an item's key in the names bucket.
func itemKey(kind store.Kind, name string) []byte { return []byte(string(kind) + "/" + name) }

func getItem(tx *bolt.Tx, key []byte) (store.Item, error) {
	row := tx.Bucket(namesBucket).Get(key)
	if row == nil {
		return store.Item{}, store.ErrNotFound
	}
	return readRow(tx, key, row)
}

// readRow returns the item for a key of the names bucket and its row number.
func readRow(tx *bolt.Tx, key, row []byte) (store.Item, error) {
	return decodeRow(key, tx.Bucket(rowsBucket).Get(row))
}

func decodeRow(key, row []byte) (store.Item, error) {
	kind, name, _ := bytes.Cut(key, []byte("/"))
	item := store.Item{Kind: store.Kind(kind), Name: string(name), Version: damagedVersion}
	line, data, _ := bytes.Cut(row, []byte("\n"))
	var header rowHeader
	if isWhole := json.Unmarshal(line, &header) == nil && header.Version > 0; !isWhole {
		return item, nil
	}
	item.Format, item.Version = header.Format, header.Version
	item.Due, item.Group, item.Expires = header.Due, header.Group, header.Expires
	item.Data = bytes.Clone(data) // bbolt's bytes last only as long as the transaction
	return item, store.CheckFormat(header.Format)
}

func encodeRow(item store.Item) ([]byte, error) {
	line, err := json.Marshal(rowHeader{
		Format: item.Format, Version: item.Version, Due: item.Due, Group: item.Group, Expires: item.Expires,
	})
	return slices.Concat(line, []byte("\n"), item.Data), err
}

// putItems stores and indexes the items, in place of their older versions.
func putItems(tx *bolt.Tx, items []store.Item) error {
	for _, item := range items {
		if err := putItem(tx, item); err != nil {
			return err
		}
	}
	return nil
}

func putItem(tx *bolt.Tx, item store.Item) error {
	key := itemKey(item.Kind, item.Name)
	if old, err := getItem(tx, key); err == nil {
		if err := removeFromIndex(tx, old); err != nil {
			return err
		}
	}
	rows := tx.Bucket(rowsBucket)
	rows.FillPercent = appendFillPercent
	number, err := findOrAssignRow(tx, key)
	if err != nil {
		return err
	}
	row, err := encodeRow(item)
	if err != nil {
		return err
	}
	if err := rows.Put(number, row); err != nil {
		return err
	}
	return addToIndex(tx, item)
}

func findOrAssignRow(tx *bolt.Tx, key []byte) ([]byte, error) {
	names := tx.Bucket(namesBucket)
	if row := names.Get(key); row != nil {
		return row, nil
	}
	number, err := tx.Bucket(rowsBucket).NextSequence()
	if err != nil {
		return nil, err
	}
	row := binary.BigEndian.AppendUint64(nil, number)
	if err := names.Put(key, row); err != nil {
		return nil, err
	}
	return row, nil
}

func deleteItem(tx *bolt.Tx, key []byte) error {
	item, err := getItem(tx, key)
	if err != nil {
		return err
	}
	names := tx.Bucket(namesBucket)
	if err := tx.Bucket(rowsBucket).Delete(names.Get(key)); err != nil {
		return err
	}
	if err := names.Delete(key); err != nil {
		return err
	}
	return removeFromIndex(tx, item)
}

// scan yields the keys of a bucket that have the prefix, with their values. It starts at prefix+from.
func scan(bucket *bolt.Bucket, prefix, from string) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		cursor := bucket.Cursor()
		key, value := cursor.Seek([]byte(prefix + from))
		for key != nil && bytes.HasPrefix(key, []byte(prefix)) {
			wantsMore := yield(key, value)
			if !wantsMore {
				return
			}
			key, value = cursor.Next()
		}
	}
}

// successor returns the first string that sorts after name.
func successor(name string) string { return name + "\x00" }
