package validate

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const utf8ByteOrderMark = "\ufeff"

// ErrNotUTF8 is what an error of DecodeText wraps.
var ErrNotUTF8 = errors.New("not UTF-8 text: save the file as UTF-8")

// DecodeText returns the text of a file as UTF-8 with no byte-order mark. The file must be UTF-8,
// or UTF-16 that begins with a mark. For any other file, the error names the line and the fix.
func DecodeText(data []byte) ([]byte, error) {
	text, err := decodeByMark(data)
	if err != nil {
		return nil, err
	}
	if err := checkUTF8(text); err != nil {
		return nil, err
	}
	return text, nil
}

// decodeByMark removes a byte-order mark, and converts the rest to UTF-8 if the mark is UTF-16's.
// Other bytes pass through untouched. A UTF-8 decoder in place of Nop would turn invalid bytes into
// U+FFFD, and checkUTF8 could not refuse them.
func decodeByMark(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// checkUTF8 refuses invalid UTF-8. It refuses NUL too, which is valid but marks a file as UTF-16,
// UTF-32 or binary.
func checkUTF8(text []byte) error {
	for offset := 0; offset < len(text); {
		c, size := utf8.DecodeRune(text[offset:])
		if c == 0 || (c == utf8.RuneError && size == 1) {
			return fmt.Errorf("line %d is %w", lineAt(text, offset), ErrNotUTF8)
		}
		offset += size
	}
	return nil
}

// lineAt returns the number of the line that holds the byte at offset. The first line is 1.
func lineAt(text []byte, offset int) int {
	offset = min(max(offset, 0), len(text))
	return 1 + bytes.Count(text[:offset], []byte("\n"))
}
