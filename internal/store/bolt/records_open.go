package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"

	bolt "go.etcd.io/bbolt"

	"kindling/internal/store"
)

// This file opens and closes the records. It refuses a database that may lack a write.

var (
	stateBucket = []byte("state")
	// inUseKey is in stateBucket from the start to a clean stop, which is when the journal may hold writes.
	inUseKey = []byte("in-use")
)

// openRecords locks the database and reads its journal. It changes neither: start does that.
func openRecords(path, journalPath string) (*Records, error) {
	db, err := openDatabase(path)
	if err != nil {
		return nil, err
	}
	r := &Records{db: db, turn: make(chan struct{}, 1), positions: map[itemID]int{}}
	if err := r.recallJournal(journalPath); err != nil {
		_ = db.Close()
		return nil, err
	}
	return r, nil
}

func (r *Records) recallJournal(path string) error {
	frames, err := readJournal(path, lastTransaction(r.db))
	if errors.Is(err, fs.ErrNotExist) && r.wasInUse() {
		return damage{fmt.Errorf("it was not closed, and its journal, %s, is missing", path)}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, isFileError := errors.AsType[*fs.PathError](err); isFileError {
		return err
	}
	if err != nil && !errors.Is(err, errOlderThanJournal) && !r.wasInUse() {
		return fmt.Errorf("%s was closed with every write in it, but %w: remove the journal and start again",
			r.db.Path(), err)
	}
	if err != nil {
		return damage{err}
	}
	for _, frame := range frames {
		items, err := decodeFrame(frame)
		if err != nil {
			return err
		}
		r.remember(items)
	}
	return nil
}

func (r *Records) wasInUse() (inUse bool) {
	_ = r.db.View(func(tx *bolt.Tx) error { // it fails only for a database that is closed
		state := tx.Bucket(stateBucket)
		inUse = state != nil && state.Get(inUseKey) != nil
		return nil
	})
	return inUse
}

// start makes the records ready for use.
func (r *Records) start(journalPath string, scratch scratchFolder) (err error) {
	transaction := lastTransaction(r.db)
	if _, statErr := os.Stat(journalPath); errors.Is(statErr, fs.ErrNotExist) {
		r.journal, err = createJournal(journalPath, transaction, scratch)
	} else {
		r.journal, err = openJournal(journalPath, transaction)
	}
	if err != nil {
		return err
	}
	// This commit also keeps the journal's frames from being overwritten before they are in the database.
	return r.commit(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{namesBucket, rowsBucket, indexBucket, stateBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return tx.Bucket(stateBucket).Put(inUseKey, []byte("yes"))
	})
}

// Close leaves every write in the database itself, where an earlier release finds it too.
func (r *Records) Close() error {
	r.takeTurn()
	defer r.endTurn()
	if r.journal == nil {
		return r.db.Close()
	}
	commitErr := r.commit(func(tx *bolt.Tx) error {
		if state := tx.Bucket(stateBucket); state != nil {
			return state.Delete(inUseKey)
		}
		return nil
	})
	r.mustCommit = true
	return errors.Join(commitErr, r.journal.file.Close(), r.db.Close())
}

// ReadItems reads a copy of a records' database, without its journal. An error ends the listing.
func ReadItems(path string) iter.Seq2[store.Item, error] {
	return func(yield func(store.Item, error) bool) {
		db, err := openToRead(path)
		if err != nil {
			yield(store.Item{}, err)
			return
		}
		defer db.Close()
		err = db.View(func(tx *bolt.Tx) error {
			if tx.Bucket(namesBucket) == nil || tx.Bucket(rowsBucket) == nil {
				return errors.New("it is a database, but not of Kindling's records")
			}
			for key, row := range scan(tx.Bucket(namesBucket), "", "") {
				item, err := readRow(tx, key, row)
				if err != nil || !yield(item, nil) {
					return err
				}
			}
			return nil
		})
		if err != nil {
			yield(store.Item{}, err)
		}
	}
}
