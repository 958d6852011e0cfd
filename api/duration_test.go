package api_test

import (
	"testing"
	"time"

	"kindling/api"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0":     0,
		"90s":   90 * time.Second,
		"1h30m": 90 * time.Minute,
		"7d":    168 * time.Hour,
		"1d12h": 36 * time.Hour,
	} {
		var got, again api.Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || time.Duration(got) != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
		if err := again.UnmarshalText([]byte(got.String())); err != nil || again != got {
			t.Errorf("%s came back as %s, %v", got, again, err)
		}
	}
	for _, text := range []string{"", "d", "7", "-1h", "1d-1h", "1.5d", "1d1d", "1h1d", "65536d", "65535d2562047h"} {
		if new(api.Duration).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
