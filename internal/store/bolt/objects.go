package bolt

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// DownloadPath is where `serve` stands in for S3.
const DownloadPath = "/v1/download/"

// Objects is store.Objects in a folder, with the signed URLs that S3 would give.
type Objects struct {
	dir       string
	scratch   scratch
	publicURL string
	secret    string
	now       func() time.Time
	locks     [256]sync.Mutex
}

// lock takes the lock of an object's folder, which comes and goes with its files.
func (o *Objects) lock(key string) (file string, unlock func(), err error) {
	if !fs.ValidPath(key) {
		return "", nil, fmt.Errorf("%q is not an object key", key)
	}
	mu := &o.locks[crc32.ChecksumIEEE([]byte(path.Dir(key)))%uint32(len(o.locks))]
	mu.Lock()
	return filepath.Join(o.dir, filepath.FromSlash(key)), mu.Unlock, nil
}

// Put implements store.Objects.
func (o *Objects) Put(_ context.Context, key string, data []byte) error {
	file, unlock, err := o.lock(key)
	if err != nil {
		return err
	}
	defer unlock()
	folder := filepath.Dir(file)
	if _, err := os.Stat(file); err == nil {
		return errors.Join(syncDir(folder), syncDir(filepath.Dir(folder))) // its writer may have failed to
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := o.scratch.write(file, data); err != nil {
		_ = os.Remove(folder) // only if it is empty
		return err
	}
	return syncDir(filepath.Dir(folder))
}

// Get implements store.Objects.
func (o *Objects) Get(_ context.Context, key string) ([]byte, error) {
	return fs.ReadFile(os.DirFS(o.dir), key)
}

// Delete implements store.Objects.
func (o *Objects) Delete(_ context.Context, key string) error {
	file, unlock, err := o.lock(key)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	folder := filepath.Dir(file)
	if err := syncDir(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.Count(key, "/") > 1 {
		_ = os.Remove(folder) // only if it is empty
	}
	return nil
}

// List implements store.Objects.
func (o *Objects) List(_ context.Context, q store.Query) (keys []string, next string, err error) {
	err = fs.WalkDir(os.DirFS(o.dir), path.Dir(q.Prefix), func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(key, q.Prefix) && key > q.Cursor {
			keys = append(keys, key)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	slices.Sort(keys)
	if len(keys) > q.Limit {
		keys, next = keys[:q.Limit], keys[q.Limit-1]
	}
	return keys, next, err
}

// URL implements store.Objects.
func (o *Objects) URL(_ context.Context, key string) (string, error) {
	expires := strconv.FormatInt(o.now().Add(store.URLLife).Unix(), 10)
	return o.publicURL + DownloadPath + key + "?expires=" + expires + "&signature=" + o.sign(key, expires), nil
}

func (o *Objects) sign(key, expires string) string {
	mac := hmac.New(sha256.New, []byte(o.secret))
	mac.Write([]byte(expires + " " + key))
	return hex.EncodeToString(mac.Sum(nil))
}

// OpenSigned opens the object of a URL that the method URL made, given its key and its query.
func (o *Objects) OpenSigned(key string, query url.Values) (fs.File, error) {
	expires := query.Get("expires")
	if !hmac.Equal([]byte(query.Get("signature")), []byte(o.sign(key, expires))) {
		return nil, refusal.New(refusal.Unauthorized,
			"the download URL's signature is wrong: follow the redirect unchanged")
	}
	expiresAt, _ := strconv.ParseInt(expires, 10, 64) // it is signed, so it is a number
	if o.now().Unix() > expiresAt {
		return nil, refusal.New(refusal.Expired, "the download URL has expired: fetch the pointer again")
	}
	f, err := os.DirFS(o.dir).Open(key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refusal.New(refusal.Deleted, "the bundle has been purged")
	}
	return f, err
}
