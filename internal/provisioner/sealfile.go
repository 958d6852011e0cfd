package provisioner

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vincent-petithory/dataurl"
)

// This file reads one entry of storage.files as Ignition does. Each error continues a sentence about the entry.

// fileEntry is an entry of storage.files, in any spec.
type fileEntry struct {
	Filesystem  string // only in spec 2
	Path        string
	Overwrite   *bool
	Mode        *int
	User, Group account
	Append      json.RawMessage // a Boolean in spec 2, and a list in spec 3
	Contents    entryResource
}

type account struct {
	ID   *int
	Name string
}

// entryResource is something that Ignition reads from a URL.
type entryResource struct {
	Source       *string
	Compression  string
	Verification struct{ Hash string }
}

const (
	// Linux takes no longer path, and its file systems no longer name.
	maxPathBytes = 4000
	maxNameBytes = 255

	// lastSpecWithoutSpecialBits is the last spec under which Ignition drops setuid, setgid and the sticky bit.
	lastSpecWithoutSpecialBits = "3.5.0"
)

func (f fileEntry) cleanPath() string { return path.Join("/", f.Path) }

func (f fileEntry) appends() bool {
	return string(f.Append) == "true" || len(f.appendedResources()) > 0
}

func (f fileEntry) appendedResources() []entryResource {
	var resources []entryResource
	_ = json.Unmarshal(f.Append, &resources) // Anything but a list has none.
	return resources
}

// onlyTouches reports whether the entry has no contents, and leaves those of an existing file alone.
func (f fileEntry) onlyTouches(spec string) bool {
	return !isSpec2(spec) && f.Contents.Source == nil && !f.appends()
}

// seal returns the file that Ignition would have written. Its contents may have up to limit bytes.
func (f fileEntry) seal(spec string, limit int) (sealedFile, error) {
	switch {
	case f.appends():
		return sealedFile{}, errors.New("is appended to, and the agent writes only whole files: " +
			"give the whole file as its contents")
	case f.Contents.isRemote():
		return sealedFile{}, errors.New("is downloaded by Ignition, before the machine can prove anything: " +
			"put its contents inline")
	case isSpec2(spec) && f.Filesystem != "root":
		return sealedFile{}, errors.New("is on a file system that only Ignition mounts: " +
			"put it on the root file system, under the path that it has after the boot")
	case !isWritablePath(f.Path):
		return sealedFile{}, fmt.Errorf("has a path that cannot be written: "+
			"give it an absolute one of at most %d bytes, with at most %d in a name", maxPathBytes, maxNameBytes)
	case f.Mode != nil && (*f.Mode < 0 || *f.Mode > 0o7777):
		return sealedFile{}, errors.New("has an illegal mode: write it in decimal, as 384 for 0600")
	case !f.User.isValid() || !f.Group.isValid():
		return sealedFile{}, errors.New("has a user or a group that is neither an ID nor a plain name: give its ID")
	}
	contents, err := f.Contents.read(limit)
	if err != nil {
		return sealedFile{}, err
	}
	overwrites := isSpec2(spec)
	if f.Overwrite != nil {
		overwrites = *f.Overwrite
	}
	return sealedFile{f.cleanPath(), contents, f.mode(spec), f.owner(spec), overwrites}, nil
}

func isWritablePath(p string) bool {
	isTooLong := func(name string) bool { return len(name) > maxNameBytes }
	return path.IsAbs(p) && len(p) <= maxPathBytes && !strings.Contains(p, "\x00") &&
		!slices.ContainsFunc(strings.Split(p, "/"), isTooLong)
}

func (f fileEntry) mode(spec string) int {
	switch {
	case f.Mode == nil && isSpec2(spec):
		return 0
	case f.Mode == nil:
		return 0o644
	case IsSpecNewer(spec, lastSpecWithoutSpecialBits):
		return *f.Mode
	default:
		return *f.Mode & 0o777
	}
}

// owner returns USER or USER:GROUP. With no group, spec 3 leaves the one that a new file gets from its folder.
func (f fileEntry) owner(spec string) string {
	user, group := cmp.Or(f.User.idOrName(), "0"), f.Group.idOrName()
	if group == "" && !isSpec2(spec) {
		return user
	}
	return user + ":" + cmp.Or(group, "0")
}

func (a account) idOrName() string {
	if a.ID != nil {
		return strconv.Itoa(*a.ID)
	}
	return a.Name
}

// isValid reports whether chown would take the account for what it is.
func (a account) isValid() bool {
	if a.ID != nil {
		return *a.ID >= 0 && int64(*a.ID) < math.MaxUint32
	}
	isOdd := func(r rune) bool { return r > '~' || !isAlphanumeric(byte(r)) && !strings.ContainsRune("_.@$-", r) }
	return len(a.Name) <= maxNameBytes && !strings.HasPrefix(a.Name, "-") && !strings.ContainsFunc(a.Name, isOdd)
}

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

func (r entryResource) source() string {
	if r.Source == nil {
		return ""
	}
	return *r.Source
}

func (r entryResource) isRemote() bool {
	scheme, _, _ := strings.Cut(r.source(), ":")
	return r.source() != "" && !strings.EqualFold(scheme, "data")
}

// read returns an inline resource's contents, unpacked and verified. It drops the libraries' errors, which may
// quote the contents.
func (r entryResource) read(limit int) ([]byte, error) {
	if r.source() == "" {
		return nil, nil
	}
	errBadURL := errors.New("has a data URL that Ignition cannot read: encode its contents in base64")
	parsed, err := url.Parse(r.source())
	if err != nil {
		return nil, errBadURL
	}
	inline, err := dataurl.DecodeString(parsed.String())
	if err != nil {
		return nil, errBadURL
	}
	contents := inline.Data
	if r.Compression != "" {
		contents, err = gunzip(contents, limit+1)
		if err != nil || r.Compression != "gzip" {
			return nil, errors.New("names a compression, and is not whole gzip data: compress it again")
		}
	}
	if len(contents) > limit {
		return nil, fmt.Errorf("takes the unpacked files over the limit of %d MiB: "+
			"let the machine download large files", maxSealedBytes>>20)
	}
	if !hasHash(contents, r.Verification.Hash) {
		return nil, errors.New("does not match its verification hash: give the hash of the unpacked contents")
	}
	return contents, nil
}

// gunzip unpacks up to limit bytes. With an error it returns what came before the damage.
func gunzip(packed []byte, limit int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, int64(limit)))
}

// hasHash reports whether the contents have a hash in Ignition's form. Any contents have the empty hash.
func hasHash(contents []byte, hash string) bool {
	function, want, _ := strings.Cut(hash, "-")
	switch function {
	case "sha256":
		sum := sha256.Sum256(contents)
		return strings.EqualFold(hex.EncodeToString(sum[:]), want)
	case "sha512":
		sum := sha512.Sum512(contents)
		return strings.EqualFold(hex.EncodeToString(sum[:]), want)
	default:
		return hash == ""
	}
}
