// Package bolt keeps Kindling's stores in one folder, for `kindling serve`: the records and the audit
// trail in bbolt databases, and the objects, the key ring and the secrets in files. The folder holds:
//
//	kindling.db      the records
//	kindling.journal the latest writes of records
//	audit.db         the audit trail
//	objects/         the bundles and the fleets' revisions, each under its key or in objects/slots
//	keyring.json     the key ring
//	secrets/         the values of secret files
//	kindling-doctor  the value of the doctor's trial secret
//	admin-token      the admin token
//	download-key     the key that signs download URLs
//	version-key      the key from which the versions of secrets are made
//	.kindling-tmp/   files that are being written
package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"kindling/internal/store"
)

// Folder is an open data folder.
type Folder struct {
	Records    *Records
	Trail      *Trail
	Objects    *Objects
	Ring       store.Ring
	Secrets    store.Secrets
	AdminToken string

	dir        string
	versionKey string
}

// The names of files in a data folder.
const (
	AdminTokenFile = "admin-token"
	RecordsFile    = "kindling.db"
	journalFile    = "kindling.journal"
	slotsFile      = "slots" // in objects/
)

// Open opens a data folder, making whatever is missing. Machines reach it at publicURL.
func Open(dir, publicURL string, now func() time.Time) (*Folder, error) {
	f := &Folder{Objects: &Objects{dir: filepath.Join(dir, "objects"), publicURL: publicURL, now: now}, dir: dir}
	err := f.openRecords()
	if cause, isDamaged := errors.AsType[damage](err); isDamaged {
		return nil, fmt.Errorf("%s cannot be used: %w. Nothing was deleted. Put the right file back, or move %s, %s "+
			"and objects out of the folder, start again, and restore a backup (see `kindling restore --help`)",
			filepath.Join(dir, RecordsFile), cause.error, RecordsFile, journalFile)
	}
	if err != nil {
		return nil, err
	}
	f.Trail, err = OpenTrail(filepath.Join(dir, "audit.db"))
	if err != nil {
		closeErr := f.Records.Close()
		return nil, errors.Join(err, closeErr)
	}
	if err := f.openFiles(dir); err != nil {
		closeErr := f.Close()
		return nil, errors.Join(err, closeErr)
	}
	return f, nil
}

// openRecords refuses to go on with no records where there were some, since every object would then be deleted.
func (f *Folder) openRecords() (err error) {
	path, journalPath := filepath.Join(f.dir, RecordsFile), filepath.Join(f.dir, journalFile)
	hasObjects, err := f.Objects.prepare()
	if err != nil {
		return err
	}
	if isMissingOrEmpty(path) && (hasObjects || !isMissingOrEmpty(journalPath)) {
		return damage{errors.New("it is missing or empty, in a folder that has been in use")}
	}
	f.Records, err = openRecords(path, journalPath)
	if err != nil {
		return err
	}
	// The database's lock keeps a second process from emptying the scratch folder of the first.
	f.Objects.scratch, err = newScratchFolder(filepath.Join(f.dir, ".kindling-tmp"))
	if err == nil {
		err = f.Records.start(journalPath, f.Objects.scratch)
	}
	if err == nil && hasObjects && f.Records.isEmpty() {
		err = damage{errors.New("it has no record, and the folder holds configs")}
	}
	if err != nil {
		_ = f.Records.Close()
	}
	return err
}

// openFiles sets up all that is not in a database.
func (f *Folder) openFiles(dir string) (err error) {
	f.Objects.slots, err = openSlots(filepath.Join(f.Objects.dir, slotsFile))
	if err != nil {
		return err
	}
	scratch := f.Objects.scratch
	ring := &ringFile{path: filepath.Join(dir, "keyring.json"), scratch: scratch}
	if err := ring.checkOrCreate(f.Records, f.Objects.now); err != nil {
		return fmt.Errorf("%s: %w", ring.path, err)
	}
	f.Ring = ring

	secrets := filepath.Join(dir, "secrets")
	if err := os.MkdirAll(secrets, 0o700); err != nil {
		return err
	}
	_, err = scratch.readOrCreateSecret(filepath.Join(dir, store.TrialSecret))
	if err != nil {
		return err
	}
	f.versionKey, err = scratch.readOrCreateSecret(filepath.Join(dir, "version-key"))
	if err != nil {
		return err
	}
	f.Secrets = secretFolder{dir: secrets, dataDir: dir, versionKey: f.versionKey}

	f.Objects.downloadKey, err = scratch.readOrCreateSecret(filepath.Join(dir, "download-key"))
	if err != nil {
		return err
	}
	f.AdminToken, err = scratch.readOrCreateSecret(filepath.Join(dir, AdminTokenFile))
	if err != nil {
		return err
	}
	// A new database's name must be on disk too.
	return errors.Join(syncDir(dir), syncDir(f.Objects.dir))
}

// CheckRingIsWritable writes a file beside the key ring, as a change of the ring would, and removes it.
func (f *Folder) CheckRingIsWritable(context.Context) error {
	probe := filepath.Join(f.dir, ".kindling-probe")
	if err := f.Objects.scratch.writeFile(probe, []byte("kindling doctor\n")); err != nil {
		return err
	}
	if err := os.Remove(probe); !errors.Is(err, fs.ErrNotExist) { // two doctors may run at once
		return err
	}
	return nil
}

// Close releases the folder.
func (f *Folder) Close() (err error) {
	if f.Objects.slots != nil {
		err = f.Objects.close()
	}
	return errors.Join(err, f.Trail.Close(), f.Records.Close())
}
