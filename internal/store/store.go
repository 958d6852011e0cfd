// Package store says what Kindling needs from a database, an object store, and the homes of its key
// ring and of secrets. The packages below it are the implementations, and storetest is their contract.
//
// A store knows none of Kindling's rules. It only compares versions.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"kindling/internal/charset"
	"kindling/internal/refusal"
)

// An item is written in the oldest format that can hold it. So an earlier release goes on reading all that it
// understands, and refuses a record whose safeguards it would overlook.
const (
	FirstFormat = 1
	// TrustFormat is for what has a trust or a seal.
	TrustFormat = 2
	// RawFleetFormat is for a raw fleet. An earlier release would give its machines a ticket in place of their config.
	RawFleetFormat = 3
	// SecretsFormat is for what has a secret file with an attribute or a placeholder, or refreshes its files.
	SecretsFormat = 4

	newestFormat = SecretsFormat
)

// URLLife is how long a download URL works.
const URLLife = time.Minute

var (
	// ErrNotFound means that nothing is stored under the name.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a write's condition did not hold.
	ErrConflict = errors.New("changed by another writer")
	// ErrCursor means that the store did not issue the cursor.
	ErrCursor = refusal.New(refusal.InvalidRequest,
		"the cursor is not valid: pass the previous page's next, unchanged")
)

// Kind separates the namespaces of items.
type Kind string

// Item is one stored record.
type Item struct {
	Kind    Kind
	Name    string
	Format  int64
	Version int64 // 1 for the first write, then one more for each
	Data    []byte

	Due     time.Time // if set, Records.Due names the item from then on
	Group   string    // if set, Records.Group names the item
	Expires time.Time // if set, the store may drop the item at any later time
}

// Query selects one page. Pages come in an order of the store's choosing and may be short
// or empty; only an empty next cursor ends a listing.
type Query struct {
	Prefix string
	Cursor string
	Limit  int
}

// Records holds versioned items.
//
// Get and List see every write that has returned. Due and Group read indexes that may lag, so a
// caller re-reads what they name. After any error, ErrConflict included, a write may or may not have been
// stored: the caller reads again and decides again.
type Records interface {
	Get(ctx context.Context, kind Kind, name string) (Item, error)
	// Write creates the item if its Version is 1 and nothing has its name, and otherwise
	// replaces it if the stored version is one less. There is no unconditional write.
	Write(ctx context.Context, item Item) error
	// Increment adds one to a counter, or returns ErrConflict if it has reached the limit, which is
	// at least 1. A counter is an item with no data, and its Version is the count.
	Increment(ctx context.Context, kind Kind, name string, limit int64, expires time.Time) error
	List(ctx context.Context, kind Kind, q Query) (items []Item, next string, err error)
	Due(ctx context.Context, kind Kind, now time.Time) (names []string, err error)
	// Group returns the group's next names after the one given, in order: fewer than limit only at the end.
	Group(ctx context.Context, group, after string, limit int) (names []string, err error)
}

// MaxDue bounds one answer of Records.Due. The rest waits for the next sweep.
const MaxDue = 20_000

// Objects holds bundles and fleets' revisions. Every call sees every earlier one, except that
// the later pages of a listing may lack what was put after its first.
type Objects interface {
	// Put stores the object unless the key has one already, which is a success too.
	Put(ctx context.Context, key string, data []byte) error
	// Get returns the object, or an error if there is none. That is ErrNotFound, if the store can tell.
	Get(ctx context.Context, key string) ([]byte, error)
	// Delete removes the object in all its versions. Deleting nothing is a success.
	Delete(ctx context.Context, key string) error
	// List names the keys of which any version is left.
	List(ctx context.Context, q Query) (keys []string, next string, err error)
	// URL lets anyone read the object for URLLife. It makes no call.
	URL(ctx context.Context, key string) (string, error)
}

type shortLivedKey struct{}

// WithShortLife tells a Put that its object will be deleted within minutes. A store may then keep it in another way,
// which is just as durable.
func WithShortLife(ctx context.Context) context.Context {
	return context.WithValue(ctx, shortLivedKey{}, true)
}

// IsShortLived reports whether the context comes from WithShortLife.
func IsShortLived(ctx context.Context) bool { return ctx.Value(shortLivedKey{}) != nil }

// Ring holds the encoded key ring.
type Ring interface {
	Load(ctx context.Context) (data []byte, version string, err error)
	// Swap replaces the given version, or returns ErrConflict.
	Swap(ctx context.Context, version string, data []byte) error
}

// MaxSecret is the largest secret, as in Secrets Manager.
const MaxSecret = 64 << 10

// TrialSecret is the name, after any prefix, of a secret that every service has. It protects nothing:
// `kindling doctor` takes it as a secret file.
const TrialSecret = "kindling-doctor"

// Secrets holds the values of secret files. It caches nothing, so a rotation counts at once.
type Secrets interface {
	// CheckName refuses a name that no machine may be given. It makes no call.
	CheckName(name string) error
	// Read returns the current value with its version, or ErrNotFound.
	Read(ctx context.Context, name string) (Secret, error)
	// Version returns the current version, or ErrNotFound. No value leaves the store.
	Version(ctx context.Context, name string) (string, error)
	// Exists reports whether Read would find the secret. It reads no value.
	Exists(ctx context.Context, name string) (bool, error)
}

// Secret is one version of a secret.
type Secret struct {
	Value []byte
	// Version changes when the value does, and tells nothing about it. IsSecretVersion has its form.
	Version string
}

// EmptyVersion is the version of every secret that has no bytes.
const EmptyVersion = "empty"

// IsSecretVersion reports whether text has the form of a version: 1 to 64 letters, digits, - and _.
func IsSecretVersion(text string) bool {
	return text != "" && len(text) <= 64 && charset.Only(text, charset.Alphanumeric+"-_")
}

// IsSecretName reports whether a name is both a relative path and valid in Secrets Manager.
func IsSecretName(name string) bool {
	return len(name) <= 256 && name != "." && fs.ValidPath(name) &&
		charset.Only(name, charset.Alphanumeric+"/_+=.@-")
}

// BucketSettings reads how a bucket is set up, for the doctor.
type BucketSettings interface {
	Versioned(ctx context.Context) (bool, error)
	Expiries(ctx context.Context) ([]Expiry, error)
}

// Expiry is a lifecycle rule that is in force.
type Expiry struct {
	Prefix     string
	Days       int  // after which a current object can no longer be read; 0 for never
	Noncurrent bool // whether it removes old versions
	Partial    bool // whether it leaves some objects, or their archives, behind
}

// Lister is a function that returns one page of a listing, and the cursor of the next.
type Lister[T any] func(context.Context, Query) (page []T, next string, err error)

// EachPage follows a listing to its end, or to the first error.
func EachPage[T any](ctx context.Context, q Query, list Lister[T], visit func([]T) error) error {
	for {
		page, next, err := list(ctx, q)
		if err != nil {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		if next == "" {
			return nil
		}
		q.Cursor = next
	}
}

// Exists reports whether any version of the object is stored.
func Exists(ctx context.Context, objects Objects, key string) (bool, error) {
	found := false
	err := EachPage(ctx, Query{Prefix: key, Limit: 100}, objects.List, func(keys []string) error {
		found = found || slices.Contains(keys, key)
		return nil
	})
	return found, err
}

// CheckFormat refuses an item that a later release wrote, which this one might damage.
func CheckFormat(format int64) error {
	if format > newestFormat {
		return fmt.Errorf("an item has format %d and this build reads up to %d: upgrade Kindling",
			format, newestFormat)
	}
	return nil
}
