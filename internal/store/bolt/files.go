package bolt

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// minSecretLen is the least length of the admin token and of the download key.
const minSecretLen = 32

// scratchFolder is the folder in which files are written before they get their names.
type scratchFolder string

// newScratchFolder makes the folder, or empties it, because a crash can leave a secret there.
func newScratchFolder(dir string) (scratchFolder, error) {
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	return scratchFolder(dir), nil
}

// writeFile makes a file appear whole or not at all, and returns when it is on disk.
func (s scratchFolder) writeFile(path string, data []byte) error {
	f, err := os.CreateTemp(string(s), "")
	if err != nil {
		return err
	}
	_, writeErr := f.Write(data)
	syncErr := syncAndClose(f)
	err = errors.Join(writeErr, syncErr)
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		removeErr := os.Remove(f.Name())
		return errors.Join(err, removeErr)
	}
	return syncDir(filepath.Dir(path))
}

// readOrCreateSecret returns the text in a file. If there is no file, it makes one with random text.
func (s scratchFolder) readOrCreateSecret(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte(rand.Text() + rand.Text() + "\n")
		err = s.writeFile(path, data)
	}
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(data))
	if len(secret) < minSecretLen {
		return "", fmt.Errorf("%s holds fewer than %d characters: delete it to get a new one", path, minSecretLen)
	}
	return secret, nil
}

// syncDir puts a folder's list of names on disk, so that a rename or a removal survives a crash.
func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a folder, and it journals renames
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return syncAndClose(f)
}

func syncAndClose(f *os.File) error {
	syncErr := f.Sync()
	closeErr := f.Close()
	return errors.Join(syncErr, closeErr)
}
