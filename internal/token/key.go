package token

import (
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"time"
)

const (
	keyIDLen      = 12 // in hex digits
	idRandomBytes = 2
	secretBytes   = 32
)

// Key is one signing key.
type Key struct {
	// ID is the time of creation in 8 hex digits, then 4 random ones. The time lets a Cache
	// tell a key that it has not seen yet from one that never existed.
	ID     string `json:"id"`
	Secret string `json:"secret"`
}

// NewKey makes a key.
func NewKey(random io.Reader, now time.Time) (Key, error) {
	var drawn [idRandomBytes + secretBytes]byte
	if _, err := io.ReadFull(random, drawn[:]); err != nil {
		return Key{}, fmt.Errorf("making a key: %w", err)
	}
	return Key{
		ID:     fmt.Sprintf("%08x%x", now.Unix(), drawn[:idRandomBytes]),
		Secret: hex.EncodeToString(drawn[idRandomBytes:]),
	}, nil
}

// CreatedAt returns the time in the key's ID. It is zero for the seed key, which the stack generated.
func (k Key) CreatedAt() time.Time {
	createdAt, _ := parseKeyID(k.ID)
	return createdAt
}

func parseKeyID(id string) (createdAt time.Time, isWellFormed bool) {
	number, err := strconv.ParseUint(id, 16, 4*keyIDLen)
	if err != nil {
		return time.Time{}, false
	}
	seconds := int64(number >> (8 * idRandomBytes))
	if seconds != 0 {
		createdAt = time.Unix(seconds, 0).UTC()
	}
	return createdAt, len(id) == keyIDLen
}
