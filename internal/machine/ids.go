package machine

import (
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"kindling/internal/charset"
	"kindling/internal/naming"
)

const (
	// IDBytes is the size of a record's random ID, which is written in hex.
	IDBytes = 16
	// KeyBytes is the size of a machine key, which is written in hex.
	KeyBytes = 32
	// BundlePrefix starts the key of every bundle in the object store.
	BundlePrefix = "machines/"
)

// IsKey reports whether text has the form of a machine key.
func IsKey(text string) bool { return isHex(text, KeyBytes) }

func isHex(text string, size int) bool {
	return len(text) == 2*size && charset.Only(text, charset.Hex)
}

// BundleKey names the machine's bundle in the object store.
func (m *Machine) BundleKey() string { return BundlePrefix + m.Name + "/" + m.ID }

// ParseObjectKey returns the name and the ID in a key that is the prefix followed by NAME/ID.
func ParseObjectKey(prefix, key string) (name, id string, ok bool) {
	rest, hasPrefix := strings.CutPrefix(key, prefix)
	name, id, _ = strings.Cut(rest, "/")
	return name, id, hasPrefix && naming.IsValid(name) && isHex(id, IDBytes)
}

// NewID makes the ID of a record: a machine's, a fleet's or a revision's.
func NewID(random io.Reader) (string, error) {
	var id [IDBytes]byte
	if _, err := io.ReadFull(random, id[:]); err != nil {
		return "", fmt.Errorf("making an ID: %w", err)
	}
	return hex.EncodeToString(id[:]), nil
}
