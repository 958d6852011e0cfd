package token_test

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"kindling/internal/token"
)

var (
	start  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	seed   = token.Key{ID: "000000000000", Secret: strings.Repeat("s", 32)}
	claims = token.Claims{Kind: token.Boot, Machine: "web-1", ID: "0123abcd"}
)

func newKey(t *testing.T, now time.Time) token.Key {
	t.Helper()
	key, err := token.NewKey(rand.Reader, now)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func verify(text string, key token.Key) (token.Claims, error) {
	unverified, err := token.Parse(text)
	if err != nil {
		return token.Claims{}, err
	}
	return unverified.Verify(key)
}

func TestRoundTrip(t *testing.T) {
	for _, kind := range []token.Kind{token.Boot, token.Checkin} {
		want := claims
		want.Kind = kind
		if got, err := verify(seed.Sign(want), seed); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestEveryTamperingIsInvalid(t *testing.T) {
	text := seed.Sign(claims)
	forged := []string{
		text + "=", text + ".", text + "\n", " " + text, text + strings.Repeat("a", 2000),
		strings.Replace(text, ".boot.", ".checkin.", 1),
		token.Key{ID: seed.ID, Secret: strings.Repeat("t", 32)}.Sign(claims),
	}
	for i := range len(text) {
		forged = append(forged, text[:i], text[:i]+text[i+1:])
		for c := range 256 {
			if byte(c) != text[i] {
				forged = append(forged, text[:i]+string([]byte{byte(c)})+text[i+1:])
			}
		}
	}
	for _, text := range forged {
		if got, err := verify(text, seed); !errors.Is(err, token.ErrInvalid) || got != (token.Claims{}) {
			t.Fatalf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestDigestDependsOnKeyAndSplit(t *testing.T) {
	a, b := []byte("a"), []byte("b")
	got := seed.Digest(a, b)
	if got != seed.Digest(a, b) {
		t.Error("the same key and parts gave another digest")
	}
	for change, digest := range map[string]string{
		"split": seed.Digest([]byte("ab")),
		"order": seed.Digest(b, a),
		"key":   newKey(t, start).Digest(a, b),
	} {
		if digest == got {
			t.Errorf("another %s gave the same digest", change)
		}
	}
}

func FuzzVerify(f *testing.F) {
	honest := seed.Sign(claims)
	for _, text := range []string{honest, "", "kdl1....", "kdl1.boot.ffffffffffff.e30.", honest[:len(honest)-1]} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _, err := newFixture().cache.Verify(t.Context(), text)
		if (err == nil) != (text == honest) {
			t.Errorf("%q: got %v", text, err)
		}
	})
}
