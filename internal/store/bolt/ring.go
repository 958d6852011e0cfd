package bolt

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"kindling/internal/store"
	"kindling/internal/token"
)

// ringFile is store.Ring in a file. The lock on the database keeps other processes away from it.
type ringFile struct {
	path    string
	scratch scratchFolder
	mu      sync.Mutex
}

// Load implements store.Ring. The version is a hash of the file.
func (r *ringFile) Load(context.Context) (data []byte, version string, err error) {
	data, err = os.ReadFile(r.path)
	sum := sha256.Sum256(data)
	return data, hex.EncodeToString(sum[:]), err
}

// Swap implements store.Ring.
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
	return r.scratch.writeFile(r.path, data)
}

// checkOrCreate checks the stored ring. If there is none, it makes one, unless there are records whose
// pointers were signed with a ring that is lost.
func (r *ringFile) checkOrCreate(records *Records, now func() time.Time) error {
	data, err := os.ReadFile(r.path)
	if err == nil {
		_, err = token.ParseRing(data)
		return err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !records.isEmpty() {
		return errors.New("the key ring is missing, and a new one would break every pointer: " +
			"restore the file, or start with an empty folder")
	}
	key, err := token.NewKey(rand.Reader, now())
	if err != nil {
		return err
	}
	return r.scratch.writeFile(r.path, token.Ring{key}.Encode())
}
