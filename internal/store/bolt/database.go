package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// This file opens a bbolt file. bbolt trusts what it maps, and ends the process on a damaged page.

// lockTimeout allows for a process that was killed a moment ago, and still holds the lock.
const lockTimeout = 2 * time.Second

var errLocked = errors.New("another `kindling serve` is using this folder: stop it, or choose another folder")

// damage is why a database must not be used.
type damage struct{ error }

// openDatabase opens or makes the file, and locks it against other processes.
func openDatabase(path string) (*bolt.DB, error) {
	if !isMissingOrEmpty(path) {
		db, err := openToRead(path)
		if err != nil {
			return nil, err
		}
		if err := db.Close(); err != nil {
			return nil, err
		}
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		Timeout: lockTimeout,
		// The list of free pages is rebuilt now, so that no commit has to write it.
		NoFreelistSync: true,
		FreelistType:   bolt.FreelistMapType,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errLocked
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return db, nil
}

func isMissingOrEmpty(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
}

// openToRead changes nothing, and returns a damage unless every page can be read.
func openToRead(path string) (*bolt.DB, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errLocked
	}
	if _, isFileError := errors.AsType[*fs.PathError](err); isFileError {
		return nil, err
	}
	if err != nil {
		return nil, damage{fmt.Errorf("it is cut short, or is not a database (%w)", err)}
	}
	if err := db.View(checkPages); err != nil {
		_ = db.Close()
		return nil, damage{err}
	}
	return db, nil
}

var errDamagedPage = errors.New("one of its pages is damaged")

func checkPages(tx *bolt.Tx) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamagedPage
		}
	}()
	info, err := os.Stat(tx.DB().Path())
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size())
	}
	return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error { return checkBucket(bucket) })
}

// checkBucket wants the keys in order, and each of them found by a search.
func checkBucket(bucket *bolt.Bucket) error {
	var last []byte
	search := bucket.Cursor()
	return bucket.ForEach(func(key, _ []byte) error {
		found, _ := search.Seek(key)
		if bytes.Compare(last, key) >= 0 || !bytes.Equal(found, key) {
			return errDamagedPage
		}
		last = key
		return nil
	})
}
