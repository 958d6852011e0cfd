package token_test

import (
	"reflect"
	"strings"
	"testing"

	"kindling/internal/token"
)

func TestSeedRingSurvivesRotation(t *testing.T) {
	ring, err := token.ParseRing([]byte(`{"format": 1, "seed": "` + seed.Secret + `"}`))
	if err != nil || ring.Current() != seed || !seed.CreatedAt().IsZero() {
		t.Fatalf("got %v, %v", ring, err)
	}
	next := newKey(t, start)
	got, err := token.ParseRing(append(ring, next).Encode())
	if err != nil || !reflect.DeepEqual(got, token.Ring{seed, next}) || got.Current() != next {
		t.Errorf("got %v, %v", got, err)
	}
	if !next.CreatedAt().Equal(start) {
		t.Errorf("the new key was created at %v", next.CreatedAt())
	}
}

func TestBadRingIsRefusedAndNotQuoted(t *testing.T) {
	for _, text := range []string{
		"", "ssss", `{"format": 1}`, `{"format": 1, "seed": "ssss"}`, `{"format": 2, "seed": "` + seed.Secret + `"}`,
		`{"format": 1, "keys": [{"id": "ssss", "secret": "` + seed.Secret + `"}]}`,
	} {
		if _, err := token.ParseRing([]byte(text)); err == nil || strings.Contains(err.Error(), "ssss") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
