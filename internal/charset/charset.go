// Package charset checks which characters a text has.
package charset

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Alphabets. Checking a lower-cased copy against Lower is no substitute for Alphanumeric: the
// Kelvin sign lower-cases to k.
const (
	Digits       = "0123456789"
	Hex          = Digits + "abcdef"
	Lower        = "abcdefghijklmnopqrstuvwxyz"
	Letters      = Lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	Alphanumeric = Letters + Digits
)

// Only reports whether text has no character outside the alphabet.
func Only(text, alphabet string) bool { return strings.TrimLeft(text, alphabet) == "" }

// IsPrintable reports whether text is UTF-8 in which every character is visible or a plain space.
func IsPrintable(text string) bool {
	isHidden := func(c rune) bool { return !unicode.IsPrint(c) }
	return utf8.ValidString(text) && !strings.ContainsFunc(text, isHidden)
}
