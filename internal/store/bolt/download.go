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

// Object is an object that is open for reading.
type Object interface {
	io.ReadSeekCloser
	io.ReaderAt
}

type copyOfSlot struct{ *bytes.Reader }

func (copyOfSlot) Close() error { return nil }

// OpenSigned opens the object that a download asks for, given the key and the query of its URL. It
// refuses a URL that this store did not sign, or that has expired.
func (o *Objects) OpenSigned(key string, query url.Values) (Object, error) {
	expires := query.Get("expires")
	if !hmac.Equal([]byte(query.Get("signature")), []byte(o.sign(key, expires))) {
		return nil, refusal.New(refusal.Unauthorized,
			"the download URL's signature is wrong: follow the redirect unchanged")
	}
	expiresAt, _ := strconv.ParseInt(expires, 10, 64) // it is signed, so it is a number
	if o.now().Unix() > expiresAt {
		return nil, refusal.New(refusal.Expired, "the download URL has expired: fetch the pointer again")
	}
	path, err := o.pathOf(key)
	if err != nil {
		return nil, err
	}
	if data, isInSlot, err := o.readSlot(key); isInSlot {
		return copyOfSlot{bytes.NewReader(data)}, err
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refusal.New(refusal.Deleted, "the bundle has been purged")
	}
	return f, err
}
