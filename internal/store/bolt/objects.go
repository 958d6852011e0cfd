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

)

// Objects is store.Objects in a folder, with the signed URLs that S3 would give.
type Objects struct {
	dir         string
	scratch     scratchFolder
	publicURL   string
	downloadKey string
	now         func() time.Time
	folderLocks [256]sync.Mutex
	listings    listings
}

func (o *Objects) pathOf(key string) (string, error) {
	if !fs.ValidPath(key) {
		return "", fmt.Errorf("%q is not an object key", key)
	}
	return filepath.Join(o.dir, filepath.FromSlash(key)), nil
}

// folderLock returns the lock of the folder that holds the object. Put makes that folder and Delete
// removes it once it is empty, so they must not run in it at the same time.
func (o *Objects) folderLock(key string) *sync.Mutex {
	hash := crc32.ChecksumIEEE([]byte(path.Dir(key)))
	return &o.folderLocks[hash%uint32(len(o.folderLocks))]
}

// Put implements store.Objects.
func (o *Objects) Put(_ context.Context, key string, data []byte) error {
	file, err := o.pathOf(key)
	if err != nil {
		return err
	}
	lock := o.folderLock(key)
	lock.Lock()
	defer lock.Unlock()

	folder := filepath.Dir(file)
	parent := filepath.Dir(folder)
	if _, err := os.Stat(file); err == nil {
		// The object is there, but the Put that wrote it may have failed before it synced the folders.
		folderErr := syncDir(folder)
		parentErr := syncDir(parent)
		return errors.Join(folderErr, parentErr)
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := o.scratch.writeFile(file, data); err != nil {
		removeIfEmpty(folder)
		return err
	}
	return syncDir(parent)
}

func removeIfEmpty(folder string) {
	_ = os.Remove(folder) // it fails if the folder holds a file
}

// Get implements store.Objects.
func (o *Objects) Get(_ context.Context, key string) ([]byte, error) {
	return fs.ReadFile(os.DirFS(o.dir), key)
}

// Delete implements store.Objects.
func (o *Objects) Delete(_ context.Context, key string) error {
	file, err := o.pathOf(key)
	if err != nil {
		return err
	}
	lock := o.folderLock(key)
	lock.Lock()
	defer lock.Unlock()

	err = os.Remove(file)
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
