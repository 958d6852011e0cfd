package bolt

import (
	"path/filepath"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"kindling/internal/audit"
	"kindling/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTrail(t *testing.T, entries ...audit.Entry) *Trail {
	trail, err := OpenTrail(filepath.Join(t.TempDir(), "audit.db"))
	check(t, err)
	t.Cleanup(func() { check(t, trail.Close()) })
	for _, e := range entries {
		check(t, trail.Append(t.Context(), e))
	}
	return trail
}

func TestAnExpiredEntryIsDroppedWithItsIndexKeys(t *testing.T) {
	now := time.Now()
	// The retention was shortened between these two, so the older one outlasts the newer.
	trail := newTrail(t,
		audit.Entry{ID: "1", Expires: now.Add(time.Second)},
		audit.Entry{ID: "2", Expires: now, Secret: "key", Machine: "a", Fleet: "f"})
	check(t, trail.DropExpired(now))
	left, _, err := trail.Read(t.Context(), store.Span{After: "0", Before: "~"}, 10)
	if err != nil || len(left) != 1 || left[0].ID != "1" {
		t.Fatalf("left: %+v, %v", left, err)
	}
	check(t, trail.DropExpired(now.Add(time.Second)))
	check(t, trail.db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			if key, _ := bucket.Cursor().First(); key != nil {
				t.Errorf("%s still has %q", name, key)
			}
			return nil
		})
	}))
}

// The entries of the other secret cannot be decoded, so it shows if a read touches one.
func TestAQueryForOneSecretReadsNoOtherEntry(t *testing.T) {
	trail := newTrail(t,
		audit.Entry{ID: "1", Secret: "other"}, audit.Entry{ID: "2", Secret: "key"},
		audit.Entry{ID: "3", Secret: "other"})
	check(t, trail.db.Update(func(tx *bolt.Tx) error {
		check(t, tx.Bucket(entriesBucket).Put([]byte("1"), []byte("damaged")))
		return tx.Bucket(entriesBucket).Put([]byte("3"), []byte(`{"format":99}`))
	}))
	span := store.Span{Index: audit.Index{Field: audit.BySecret, Value: "key"}, After: "0", Before: "~"}
	entries, more, err := trail.Read(t.Context(), span, 10)
	if err != nil || more || len(entries) != 1 {
		t.Errorf("got %+v, %t, %v", entries, more, err)
	}
	entries, more, err = trail.Read(t.Context(), store.Span{After: "0", Before: "~"}, 1)
	if err != nil || !more || entries[0].ID != "1" || entries[0].Action != audit.Damaged {
		t.Errorf("in the place of the damaged entry: %+v, %t, %v", entries, more, err)
	}
	if _, _, err := trail.Read(t.Context(), store.Span{After: "2", Before: "~"}, 1); err == nil {
		t.Error("the entry of a later release was read without an error")
	}
}
