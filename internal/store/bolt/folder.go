// Package bolt keeps Kindling's stores in one folder, for `kindling serve`: the records in a bbolt
// database, and the objects, the key ring and the secrets in files.
package bolt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/store"
	"kindling/internal/token"
)

// Folder is an open data folder.
type Folder struct {
	Records    *Records
	Objects    *Objects
	Ring       store.Ring
	Secrets    store.Secrets
	AdminToken string
}

// AdminTokenFile is the name of the file in a data folder that holds the admin token.
const AdminTokenFile = "admin-token"

// Open opens a data folder, making whatever is missing. Machines reach it at publicURL.
func Open(dir, publicURL string, now func() time.Time) (*Folder, error) {
	objects := filepath.Join(dir, "objects")
	for _, prefix := range []string{machine.BundlePrefix, fleet.RevisionPrefix} {
		if err := os.MkdirAll(filepath.Join(objects, prefix), 0o700); err != nil {
			return nil, err
		}
	}
	records, err := OpenRecords(filepath.Join(dir, "kindling.db"))
	if err != nil {
		return nil, err
	}
	f := &Folder{Records: records, Objects: &Objects{dir: objects, publicURL: publicURL, now: now}}
	if err := f.openFiles(dir); err != nil {
		return nil, errors.Join(err, records.Close())
	}
	return f, nil
}

func (f *Folder) openFiles(dir string) error {
	tmp, err := newScratch(filepath.Join(dir, ".kindling-tmp"))
	if err != nil {
		return err
	}
	ring := &ringFile{path: filepath.Join(dir, "keyring.json"), scratch: tmp}
	if err := f.ensureRing(ring); err != nil {
		return fmt.Errorf("%s: %w", ring.path, err)
	}
	secrets := filepath.Join(dir, "secrets")
	if err := os.MkdirAll(secrets, 0o700); err != nil {
		return err
	}
	f.Ring, f.Objects.scratch, f.Secrets = ring, tmp, secretFolder(secrets)
	if f.Objects.secret, err = tmp.secret(filepath.Join(dir, "download-key")); err != nil {
		return err
	}
	if f.AdminToken, err = tmp.secret(filepath.Join(dir, AdminTokenFile)); err != nil {
		return err
	}
	return syncDir(f.Objects.dir)
}

func (f *Folder) ensureRing(ring *ringFile) error {
	data, _, err := ring.Load(context.Background())
	if err == nil {
		_, err = token.ParseRing(data)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !f.Records.empty() {
		return errors.New("the key ring is missing, and a new one would break every pointer: restore the file, or start with an empty folder")
	}
	key, err := token.NewKey(rand.Reader, f.Objects.now())
	if err != nil {
		return err
	}
	return ring.scratch.write(ring.path, token.Ring{key}.Encode())
}

// Close releases the folder.
func (f *Folder) Close() error { return f.Records.Close() }
