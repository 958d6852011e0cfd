package bolt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// secretFolder is store.Secrets in a folder: a secret's name is its path there. No link leads out.
type secretFolder string

func (secretFolder) CheckName(name string) error {
	if !store.IsSecretName(name) {
		return refusal.New(refusal.InvalidRequest, "a secret is named by its path inside the secrets folder, like join-token, in letters, digits and /_+=.@-")
	}
	return nil
}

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

// UseSecrets reads secret files from another folder than secrets/ in the data folder.
func (f *Folder) UseSecrets(dir string) error {
	secrets, err := os.Stat(dir)
	if err != nil {
		return err
	}
	data, err := filepath.Abs(f.Objects.dir)
	if err == nil {
		data, err = filepath.EvalSymlinks(data)
	}
	if err != nil {
		return err
	}
	var above []string
	for ; !slices.Contains(above, data); data = filepath.Dir(data) {
		above = append(above, data)
	}
	if !secrets.IsDir() || slices.ContainsFunc(above, func(dir string) bool {
		info, err := os.Stat(dir)
		return err == nil && os.SameFile(info, secrets)
	}) {
		return fmt.Errorf("%s must be a folder that does not hold the data folder, or the signing keys could be named as a secret", dir)
	}
	f.Secrets = secretFolder(dir)
	return nil
}
