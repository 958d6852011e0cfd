package bolt

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"kindling/internal/store"
)

// Objects is store.Objects in a folder, with the signed URLs that S3 would give. An object is a file under its key, or
// is in a slot.
type Objects struct {
	dir         string
	scratch     scratchFolder
	publicURL   string
	downloadKey string
	now         func() time.Time
	folderLocks [256]sync.Mutex
	listings    listings
	checksums   checksums
	slots       *slots
}

func (o *Objects) pathOf(key string) (string, error) {
	if !fs.ValidPath(key) {
		return "", fmt.Errorf("%q is not an object key", key)
	}
	return filepath.Join(o.dir, filepath.FromSlash(key)), nil
}

// folderLock returns the lock of the folder that holds the object. Put makes that folder and Delete
// removes it once it is empty, so they must not run in it at the same time. It guards the object's slot too.
func (o *Objects) folderLock(key string) *sync.Mutex {
	hash := crc32.ChecksumIEEE([]byte(path.Dir(key)))
	return &o.folderLocks[hash%uint32(len(o.folderLocks))]
}

// changeFile runs a change of the object's file or slot, under the lock of its folder.
func (o *Objects) changeFile(key string, change func(file string) error) error {
	file, err := o.pathOf(key)
	if err != nil {
		return err
	}
	lock := o.folderLock(key)
	lock.Lock()
	defer lock.Unlock()
	return change(file)
}

// Put implements store.Objects.
func (o *Objects) Put(ctx context.Context, key string, data []byte) error {
	return o.changeFile(key, func(file string) error { return o.put(key, file, data, store.IsShortLived(ctx)) })
}

func (o *Objects) put(key, file string, data []byte, isShortLived bool) error {
	if found, isInSlot := o.slots.find(key); isInSlot && !found.isSpoiled {
		return nil
	}
	if err := o.slots.delete(key); err != nil {
		return err
	}
	// If the file is there, the Put that wrote it may have failed before its syncs.
	if _, err := os.Stat(file); err == nil {
		folder := filepath.Dir(file)
		return errors.Join(syncDir(folder), syncDir(filepath.Dir(folder)))
	}
	o.checksums.remember(key, data)
	if isShortLived {
		if hasRoom, err := o.slots.put(key, data); hasRoom {
			return err
		}
	}
	return o.writeFile(file, data)
}

func (o *Objects) writeFile(file string, data []byte) error {
	folder := filepath.Dir(file)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := o.scratch.writeFile(file, data); err != nil {
		removeIfEmpty(folder)
		return err
	}
	return syncDir(filepath.Dir(folder))
}

// readSlot reports false for an object that is in none.
func (o *Objects) readSlot(key string) (data []byte, isInSlot bool, err error) {
	lock := o.folderLock(key)
	lock.Lock()
	defer lock.Unlock()
	return o.slots.read(key)
}

// close gives each object in a slot a file of its own, where an earlier release finds it too.
func (o *Objects) close() error {
	var moves errgroup.Group
	moves.SetLimit(64)
	for _, key := range o.slots.keysAfter("", "") {
		moves.Go(func() error {
			return o.changeFile(key, func(file string) error { return o.moveToFile(key, file) })
		})
	}
	return errors.Join(moves.Wait(), o.slots.file.Close())
}

func (o *Objects) moveToFile(key, file string) error {
	data, isInSlot, err := o.slots.read(key)
	if err != nil || !isInSlot {
		return err
	}
	if err := o.writeFile(file, data); err != nil {
		return err
	}
	return o.slots.delete(key)
}

func removeIfEmpty(folder string) {
	_ = os.Remove(folder) // it fails if the folder holds a file
}

// Get implements store.Objects.
func (o *Objects) Get(_ context.Context, key string) ([]byte, error) {
	if data, isInSlot, err := o.readSlot(key); isInSlot {
		return data, err
	}
	data, err := fs.ReadFile(os.DirFS(o.dir), key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, store.ErrNotFound
	}
	return data, err
}

// Delete implements store.Objects.
func (o *Objects) Delete(_ context.Context, key string) error {
	return o.changeFile(key, func(file string) error { return o.delete(key, file) })
}

func (o *Objects) delete(key, file string) error {
	o.checksums.forget(key)
	if err := o.slots.delete(key); err != nil {
		return err
	}
	err := os.Remove(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	folder := filepath.Dir(file)
	err = syncDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The folder of one machine or fleet goes with its last object. A top folder, like machines/, stays.
	if strings.Count(key, "/") > 1 {
		removeIfEmpty(folder)
	}
	return nil
}
