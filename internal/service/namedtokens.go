package service

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"io"
	"strings"
	"time"

	"kindling/internal/naming"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// NamedTokenPrefix starts every named token. The token's name follows, then an underscore, and then its random part.
const NamedTokenPrefix = "kdla_"

const (
	maxNamedTokens   = 1000
	namedTokenRandom = 32 // bytes, which is why a plain hash is safe to store
)

// The roles of named tokens.
const (
	RoleOperator = "operator"
	RoleViewer   = "viewer"
)

// NamedToken is the stored record of one operator's or viewer's credential.
type NamedToken struct {
	Name      string    `json:"name"`
	Role      string    `json:"role"`
	Hash      string    `json:"hash"`
	CreatedAt time.Time `json:"createdAt"`
}

// Identity returns the name under which the token's holder is logged and recorded.
func (t *NamedToken) Identity() string { return "token:" + t.Name }

func newNamedTokenTable(records store.Records) store.Table[NamedToken] {
	isWhole := func(name string, t *NamedToken) bool { return t.Name == name && t.Role != "" }
	return store.Table[NamedToken]{Records: records, Kind: "token", IsWhole: isWhole}
}

// NamedTokens does for `kindling serve` what IAM does for a stack: it tells operators apart.
type NamedTokens struct {
	table  store.Table[NamedToken]
	clock  clock
	random io.Reader
}

// Create returns a new record and its token, which cannot be had again.
func (s *NamedTokens) Create(ctx context.Context, name, role string) (*NamedToken, string, error) {
	if role != RoleOperator && role != RoleViewer {
		return nil, "", refusal.New(refusal.InvalidRequest, "`role` is %s or %s", RoleOperator, RoleViewer)
	}
	noteDetail(ctx, "role %s", role)
	if err := s.checkRoom(ctx); err != nil {
		return nil, "", err
	}
	random := make([]byte, namedTokenRandom)
	if _, err := io.ReadFull(s.random, random); err != nil {
		return nil, "", err
	}
	text := NamedTokenPrefix + name + "_" + hex.EncodeToString(random)
	created := &NamedToken{Name: name, Role: role, Hash: hashNamedToken(text), CreatedAt: s.clock.now()}
	_, err := s.table.Update(ctx, name, func(slot *store.Slot[NamedToken]) error {
		// A record with this hash is from a write of this call whose reply was lost.
		if slot.Record != nil && slot.Record.Hash != created.Hash {
			return refusal.New(refusal.Exists, "the token %s exists, and cannot be shown again: "+
				"choose another name, or first run `kindling token revoke %[1]s`", name)
		}
		slot.Record = created
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	return created, text, nil
}

func (s *NamedTokens) checkRoom(ctx context.Context) error {
	count := 0
	if err := s.table.Each(ctx, "", func(*NamedToken) { count++ }); err != nil {
		return err
	}
	if count >= maxNamedTokens {
		return refusal.New(refusal.TooLarge,
			"there are %d named tokens, which is the limit: revoke one that `kindling token list` shows", count)
	}
	return nil
}

// List returns a page of the records.
func (s *NamedTokens) List(ctx context.Context, q store.Query) (store.Page[*NamedToken], error) {
	return s.table.Page(ctx, q)
}

// Revoke deletes a record, and returns it as it last was.
func (s *NamedTokens) Revoke(ctx context.Context, name string) (*NamedToken, error) {
	var revoked *NamedToken
	_, err := s.table.Update(ctx, name, func(slot *store.Slot[NamedToken]) error {
		if slot.Record != nil {
			revoked = slot.Record
			noteDetail(ctx, "role %s", revoked.Role)
			slot.Delete(s.clock.now())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if revoked == nil {
		return nil, refusal.New(refusal.NotFound,
			"there is no token %s: `kindling token list` shows those that work", name)
	}
	return revoked, nil
}

// Authenticate returns the record of a token, or nil if the text is none that works. It reads the record each
// time, so that a revocation counts from the next request.
func (s *NamedTokens) Authenticate(ctx context.Context, text string) (*NamedToken, error) {
	rest, hasPrefix := strings.CutPrefix(text, NamedTokenPrefix)
	name, _, _ := strings.Cut(rest, "_")
	if !hasPrefix || !naming.IsValid(name) {
		return nil, nil
	}
	stored, err := s.table.Find(ctx, name)
	if err != nil || stored == nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare([]byte(stored.Hash), []byte(hashNamedToken(text))) != 1 {
		return nil, nil
	}
	return stored, nil
}

func hashNamedToken(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
