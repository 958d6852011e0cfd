package bolt

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strconv"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// DownloadPath is the path under which `kindling serve` answers downloads, as S3 does for a stack.
const DownloadPath = "/v1/download/"

// URL implements store.Objects.
func (o *Objects) URL(_ context.Context, key string) (string, error) {
	expires := strconv.FormatInt(o.now().Add(store.URLLife).Unix(), 10)
	return o.publicURL + DownloadPath + key + "?expires=" + expires + "&signature=" + o.sign(key, expires), nil
}

func (o *Objects) sign(key, expires string) string {
	mac := hmac.New(sha256.New, []byte(o.downloadKey))
	mac.Write([]byte(expires + " " + key))
	return hex.EncodeToString(mac.Sum(nil))
}

// smallObject is the size up to which a download reads its object only once, into memory.
const smallObject = 64 << 10

// Download is an object that is open for reading.
type Download struct {
	Contents Contents
	// IsChecked is true if the contents are just what this process has stored. False may mean that it does not know.
	IsChecked bool
	file      *os.File // nil if the contents are in memory
}

// Contents can be read through once, and at any offset besides.
type Contents interface {
	io.Reader
	io.ReaderAt
	Size() int64
}

// Close releases the object's file.
func (d Download) Close() {
	if d.file != nil {
		_ = d.file.Close() // it was only read
	}
}

// OpenSigned opens the object that a download asks for, given the key and the query of its URL. It
// refuses a URL that this store did not sign, or that has expired.
func (o *Objects) OpenSigned(key string, query url.Values) (Download, error) {
	expires := query.Get("expires")
	if !hmac.Equal([]byte(query.Get("signature")), []byte(o.sign(key, expires))) {
		return Download{}, refusal.New(refusal.Unauthorized,
			"the download URL's signature is wrong: follow the redirect unchanged")
	}
	expiresAt, _ := strconv.ParseInt(expires, 10, 64) // it is signed, so it is a number
	if o.now().Unix() > expiresAt {
		return Download{}, refusal.New(refusal.Expired, "the download URL has expired: fetch the pointer again")
	}
	download, err := o.open(key)
	if errors.Is(err, fs.ErrNotExist) {
		return Download{}, refusal.New(refusal.Deleted, "the bundle has been purged")
	}
	return download, err
}

func (o *Objects) open(key string) (Download, error) {
	if data, isInSlot, err := o.readSlot(key); isInSlot {
		return o.inMemory(key, data), err
	}
	path, err := o.pathOf(key)
	if err != nil {
		return Download{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Download{}, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && size > smallObject {
		return Download{Contents: io.NewSectionReader(file, 0, size), file: file}, nil
	}
	defer file.Close()
	if err != nil {
		return Download{}, err
	}
	data := make([]byte, size)
	_, err = file.ReadAt(data, 0)
	return o.inMemory(key, data), err
}

func (o *Objects) inMemory(key string, data []byte) Download {
	return Download{Contents: bytes.NewReader(data), IsChecked: o.checksums.match(key, data)}
}
