package bolt

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"kindling/internal/store"
)

// scratch is the folder in which files are written before they get their names. It is emptied at
// start, because a crash can leave a secret there.
type scratch string

func newScratch(dir string) (scratch, error) {
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return scratch(dir), os.Mkdir(dir, 0o700)
}

// write makes a file appear whole or not at all, and returns when it is on disk.
func (s scratch) write(path string, data []byte) error {
	f, err := os.CreateTemp(string(s), "")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return syncDir(filepath.Dir(path))
}

// secret returns the text in a file, first making it at random if there is none.
func (s scratch) secret(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte(rand.Text() + rand.Text() + "\n")
		err = s.write(path, data)
	}
	text := strings.TrimSpace(string(data))
	if err == nil && len(text) < 32 {
		err = errors.New(path + " holds fewer than 32 characters: delete it to get a new one")
	}
	return text, err
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder, and journals renames
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// ringFile is store.Ring in a file. The lock on the database keeps other processes away from it.
type ringFile struct {
	path    string
	scratch scratch
	mu      sync.Mutex
}

func (r *ringFile) Load(context.Context) (data []byte, version string, err error) {
	data, err = os.ReadFile(r.path)
	sum := sha256.Sum256(data)
	return data, hex.EncodeToString(sum[:]), err
}

func (r *ringFile) Swap(ctx context.Context, version string, data []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, current, err := r.Load(ctx)
	if err != nil {
		return err
	}
	if current != version {
		return store.ErrConflict
	}
	return r.scratch.write(r.path, data)
}
