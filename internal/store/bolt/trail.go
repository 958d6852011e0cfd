package bolt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"

	"kindling/internal/audit"
	"kindling/internal/store"
)

// The trail's file has two buckets. entriesBucket maps an entry's ID to its stored form, and indexBucket has
// these keys:
//
//	FIELD/LENGTH/VALUE/ID   for each indexed field that is set; the length keeps a/b from matching a
//	expires/TIME ID         as in index.go
var entriesBucket = []byte("entries")

// Trail is store.Trail in a bbolt file of its own. A write is on disk when it returns.
type Trail struct{ db *bolt.DB }

// OpenTrail opens or makes the file, and locks it against other processes.
func OpenTrail(path string) (*Trail, error) {
	db, err := openDatabase(path)
	if cause, isDamaged := errors.AsType[damage](err); isDamaged {
		return nil, fmt.Errorf("%s cannot be used: %w; put a copy in its place, or move it away to begin a new trail",
			path, cause.error)
	}
	if err != nil {
		return nil, err
	}
	db.MaxBatchDelay = time.Millisecond // long enough for concurrent writers to share one sync
	err = db.Update(func(tx *bolt.Tx) error {
		_, entriesErr := tx.CreateBucketIfNotExists(entriesBucket)
		_, indexErr := tx.CreateBucketIfNotExists(indexBucket)
		return errors.Join(entriesErr, indexErr)
	})
	if err != nil {
		closeErr := db.Close()
		return nil, errors.Join(err, closeErr)
	}
	return &Trail{db}, nil
}

// Close releases the file.
func (t *Trail) Close() error { return t.db.Close() }

// Append implements store.Trail.
func (t *Trail) Append(ctx context.Context, e audit.Entry) error {
	return t.put(ctx, e, func(old audit.Entry) bool { return old.ID == "" })
}

// Finish implements store.Trail.
func (t *Trail) Finish(ctx context.Context, e audit.Entry) error {
	return t.put(ctx, e, func(old audit.Entry) bool { return old.Result == audit.Unknown })
}

// put passes mayReplace the zero Entry if nothing has the ID.
func (t *Trail) put(ctx context.Context, e audit.Entry, mayReplace func(old audit.Entry) bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	data, err := audit.Encode(e)
	if err != nil {
		return err
	}
	return t.db.Batch(func(tx *bolt.Tx) error {
		if bytes.Equal(data, tx.Bucket(entriesBucket).Get([]byte(e.ID))) {
			return nil
		}
		old, err := getEntry(tx, e.ID)
		if err != nil {
			return err
		}
		if !mayReplace(old) {
			return store.ErrConflict
		}
		if err := deleteEntry(tx, old); err != nil {
			return err
		}
		return putEntry(tx, e, data)
	})
}

// Read implements store.Trail.
func (t *Trail) Read(_ context.Context, span store.Span, limit int) (entries []audit.Entry, more bool, err error) {
	bucket, prefix := entriesBucket, ""
	if span.Index != (audit.Index{}) {
		bucket, prefix = indexBucket, indexPrefix(span.Index)
	}
	err = t.db.View(func(tx *bolt.Tx) error {
		for key := range scan(tx.Bucket(bucket), prefix, successor(span.After)) {
			id := string(key[len(prefix):])
			if id >= span.Before {
				break
			}
			if len(entries) == limit {
				more = true
				break
			}
			e, err := audit.Decode(id, tx.Bucket(entriesBucket).Get([]byte(id)))
			if err != nil {
				return err
			}
			entries = append(entries, e)
		}
		return nil
	})
	return entries, more, err
}

// DropExpired deletes the entries whose Expires has come, as DynamoDB's time to live does. One call deletes
// at most store.MaxDue of them.
func (t *Trail) DropExpired(now time.Time) error {
	return t.db.Update(func(tx *bolt.Tx) error {
		for _, id := range namesUpTo(tx, expiresPrefix, now) {
			e, err := getEntry(tx, id)
			if err != nil {
				return err
			}
			if err := deleteEntry(tx, e); err != nil {
				return err
			}
		}
		return nil
	})
}

func indexPrefix(index audit.Index) string {
	return fmt.Sprintf("%s/%d/%s/", index.Field, len(index.Value), index.Value)
}

func entryIndexKeys(e audit.Entry) [][]byte {
	keys := [][]byte{timeKey(expiresPrefix, e.Expires, e.ID)}
	for _, index := range e.Indexes() {
		keys = append(keys, []byte(indexPrefix(index)+e.ID))
	}
	return keys
}

// getEntry returns the zero Entry if nothing has the ID.
func getEntry(tx *bolt.Tx, id string) (audit.Entry, error) {
	data := tx.Bucket(entriesBucket).Get([]byte(id))
	if data == nil {
		return audit.Entry{}, nil
	}
	return audit.Decode(id, data)
}

func putEntry(tx *bolt.Tx, e audit.Entry, data []byte) error {
	for _, key := range entryIndexKeys(e) {
		if err := tx.Bucket(indexBucket).Put(key, nil); err != nil {
			return err
		}
	}
	entries := tx.Bucket(entriesBucket)
	entries.FillPercent = appendFillPercent
	return entries.Put([]byte(e.ID), data)
}

// deleteEntry does nothing for the zero Entry.
func deleteEntry(tx *bolt.Tx, e audit.Entry) error {
	if e.ID == "" {
		return nil
	}
	keys := entryIndexKeys(e)
	if e.Action == audit.Damaged {
		keys = keysEndingIn(tx.Bucket(indexBucket), e.ID)
	}
	for _, key := range keys {
		if err := tx.Bucket(indexBucket).Delete(key); err != nil {
			return err
		}
	}
	return tx.Bucket(entriesBucket).Delete([]byte(e.ID))
}

// keysEndingIn reads the whole bucket.
func keysEndingIn(bucket *bolt.Bucket, suffix string) (keys [][]byte) {
	for key := range scan(bucket, "", "") {
		if bytes.HasSuffix(key, []byte(suffix)) {
			keys = append(keys, bytes.Clone(key))
		}
	}
	return keys
}
