package bolt

import (
	"bytes"
	"encoding/binary"
	"time"

	bolt "go.etcd.io/bbolt"

	"kindling/internal/store"
)

// The index bucket holds three indexes, each under its own prefix:
//
//	due/KIND/TIME NAME
//	expires/TIME KIND/NAME
//	group/GROUP/NAME
//
// TIME is Unix milliseconds in 8 big-endian bytes, so keys sort by it. The space after it is not stored.

const expiresPrefix = "expires/"

func duePrefix(kind store.Kind) string { return "due/" + string(kind) + "/" }

func groupPrefix(group string) string { return "group/" + group + "/" }

func timeKey(prefix string, at time.Time, name string) []byte {
	key := binary.BigEndian.AppendUint64([]byte(prefix), uint64(at.UnixMilli()))
	return append(key, name...)
}

func indexKeys(item store.Item) (keys [][]byte) {
	if !item.Due.IsZero() {
		keys = append(keys, timeKey(duePrefix(item.Kind), item.Due, item.Name))
	}
	if item.Group != "" {
		keys = append(keys, []byte(groupPrefix(item.Group)+item.Name))
	}
	if !item.Expires.IsZero() {
		keys = append(keys, timeKey(expiresPrefix, item.Expires, string(itemKey(item.Kind, item.Name))))
	}
	return keys
}

func addToIndex(tx *bolt.Tx, item store.Item) error {
	index := tx.Bucket(indexBucket)
	index.FillPercent = appendFillPercent
	for _, key := range indexKeys(item) {
		if err := index.Put(key, nil); err != nil {
			return err
		}
	}
	return nil
}

func removeFromIndex(tx *bolt.Tx, item store.Item) error {
	keys := indexKeys(item)
	if item.Version == damagedVersion {
		keys = searchIndex(tx, item)
	}
	for _, key := range keys {
		if err := tx.Bucket(indexBucket).Delete(key); err != nil {
			return err
		}
	}
	return nil
}

// searchIndex reads the whole index for the keys of an item that has lost its header. A group's key does not say its
// item's kind, so those stay: whoever reads a group reads each of its items anyway.
func searchIndex(tx *bolt.Tx, item store.Item) (keys [][]byte) {
	for prefix, name := range map[string]string{
		duePrefix(item.Kind): item.Name, expiresPrefix: string(itemKey(item.Kind, item.Name)),
	} {
		nameOffset := len(timeKey(prefix, time.Time{}, ""))
		for key := range scan(tx.Bucket(indexBucket), prefix, "") {
			if string(key[nameOffset:]) == name {
				keys = append(keys, bytes.Clone(key))
			}
		}
	}
	return keys
}

// namesUpTo returns the names in a time index whose times are not after now, and at most MaxDue of them.
func namesUpTo(tx *bolt.Tx, prefix string, now time.Time) (names []string) {
	end := timeKey(prefix, now.Add(time.Millisecond), "")
	nameOffset := len(end)
	for key := range scan(tx.Bucket(indexBucket), prefix, "") {
		if bytes.Compare(key, end) >= 0 {
			break
		}
		names = append(names, string(key[nameOffset:]))
		if len(names) >= store.MaxDue {
			break
		}
	}
	return names
}

func namesInGroup(tx *bolt.Tx, group, after string, limit int) (names []string) {
	prefix := groupPrefix(group)
	for key := range scan(tx.Bucket(indexBucket), prefix, successor(after)) {
		names = append(names, string(key[len(prefix):]))
		if len(names) >= limit {
			break
		}
	}
	return names
}
