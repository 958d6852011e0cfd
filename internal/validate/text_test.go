package validate_test

import (
	"fmt"
	"testing"

	"kindling/internal/refusal"
	"kindling/internal/validate"
)

func TestDecodeText(t *testing.T) {
	for _, c := range []struct{ name, input, want string }{
		{"empty", "", ""},
		{"UTF-8", "aé", "aé"},
		{"UTF-8 with a mark", "\xef\xbb\xbfaé", "aé"},
		{"UTF-8 that holds U+FFFD", "a\ufffd", "a\ufffd"},
		{"little-endian UTF-16", "\xff\xfea\x00\xe9\x00", "aé"},
		{"big-endian UTF-16", "\xfe\xff\x00a\x00\xe9", "aé"},
		{"UTF-16 that holds U+FFFD", "\xff\xfea\x00\xfd\xff", "a\ufffd"},
		{"UTF-16 with an odd last byte", "\xff\xfea\x00b", "a\ufffd"},
		{"UTF-16 with half a surrogate pair", "\xff\xfe\x00\xd8a\x00", "\ufffda"},
	} {
		got, err := validate.DecodeText([]byte(c.input))
		if err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestWhatIsNotUTF8IsRefused(t *testing.T) {
	for _, c := range []struct {
		name, input string
		line        int
	}{
		{"Latin-1", "#!/bin/sh\n\xe9\n", 2},
		{"Latin-1 after a UTF-8 mark", "\xef\xbb\xbf#!/bin/sh\n\xe9\n", 2},
		{"little-endian UTF-16 with no mark", "#\x00!\x00", 1},
		{"big-endian UTF-16 with no mark", "\x00#\x00!", 1},
		{"little-endian UTF-32", "\xff\xfe\x00\x00{\x00\x00\x00", 1},
		{"big-endian UTF-32", "\x00\x00\xfe\xff\x00\x00\x00{", 1},
	} {
		want := fmt.Sprintf("line %d is not UTF-8 text: save the file as UTF-8", c.line)
		got, err := validate.DecodeText([]byte(c.input))
		if err == nil || err.Error() != want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, want)
		}
		refuses(t, refusal.InvalidConfig, []verdict{{c.name, c.input, want}})
	}
}

func TestWarningNamesTheEncodingThatWasRemoved(t *testing.T) {
	const text = script + "echo é\ufffd\n"
	for input, removed := range map[string]string{"\ufeff" + text: "byte-order mark", utf16(text): "UTF-16 encoding"} {
		want := "removed the file's " + removed + "; the machine gets plain UTF-8"
		got, err := validate.ValidateLiteral([]byte(input), "")
		if err != nil || string(got.Data) != text || len(got.Warnings) != 1 || got.Warnings[0] != want {
			t.Errorf("%s: got %q, %q, %v", removed, got.Data, got.Warnings, err)
		}
	}
}
