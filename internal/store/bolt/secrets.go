package bolt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// secretFolder is store.Secrets in a folder: a secret's name is its path there. A symbolic link that
// leads out of the folder is not followed.
type secretFolder string

// CheckName implements store.Secrets.
func (secretFolder) CheckName(name string) error {
	if !store.IsSecretName(name) {
		return refusal.New(refusal.InvalidRequest,
			"a secret is named by its path inside the secrets folder, like join-token, in letters, digits and /_+=.@-")
	}
	return nil
}

// Read implements store.Secrets.
func (dir secretFolder) Read(_ context.Context, name string) ([]byte, error) {
	f, err := os.OpenInRoot(string(dir), filepath.FromSlash(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, store.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, store.MaxSecret+1))
	if len(data) > store.MaxSecret {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", store.MaxSecret)
	}
	return data, err
}

// withTrialSecret adds store.TrialSecret to a folder of secrets. That one is kept in the data folder,
// because the folder of secrets is the operator's and may be read-only.
type withTrialSecret struct {
	secretFolder
	dataDir string
}

// Read implements store.Secrets.
func (s withTrialSecret) Read(ctx context.Context, name string) ([]byte, error) {
	if name == store.TrialSecret {
		return secretFolder(s.dataDir).Read(ctx, name)
	}
	return s.secretFolder.Read(ctx, name)
}

// UseSecrets makes the secrets come from dir, and not from secrets/ in the data folder.
func (f *Folder) UseSecrets(dir string) error {
	secrets, err := os.Stat(dir)
	if err != nil {
		return err
	}
	holdsData, err := isAtOrAbove(secrets, f.Objects.dir)
	if err != nil {
		return err
	}
	if !secrets.IsDir() || holdsData {
		return fmt.Errorf("%s must be a folder that does not hold the data folder, "+
			"or the signing keys could be named as a secret", dir)
	}
	f.Secrets = withTrialSecret{secretFolder(dir), f.dir}
	return nil
}

// isAtOrAbove reports whether folder is path itself or one of the folders that hold it. It compares
// files and not their names, so that a link cannot hide the answer.
func isAtOrAbove(folder fs.FileInfo, path string) (bool, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return false, err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return false, err
	}
	for {
		info, err := os.Stat(path)
		if err == nil && os.SameFile(info, folder) {
			return true, nil
		}
		parent := filepath.Dir(path)
		if parent == path {
			return false, nil
		}
		path = parent
	}
}
