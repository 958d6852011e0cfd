package validate

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"
)

// checkJSON reports whether data is valid JSON within the limits. It runs before Ignition's validator,
// which has no limits of its own and builds a tree of the whole document.
func checkJSON(data []byte, r *report) bool {
	if offset, found := findJSONOverLimit(data); found {
		r.fail("line %d: the JSON is over the limit of %d levels or %d values: simplify it",
			lineAt(data, offset), maxDepth, maxValues)
		return false
	}
	err := json.Unmarshal(data, &struct{}{})
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		r.fail("line %d: %s", lineAt(data, int(syntaxErr.Offset)-1), describeJSONError(data, syntaxErr))
		return false
	}
	return true
}

// findJSONOverLimit returns the offset at which data first passes maxDepth or maxValues.
func findJSONOverLimit(data []byte) (offset int, found bool) {
	var depth, values int
	var inString, escaped bool
	for i, c := range data {
		switch {
		case escaped:
			escaped = false
		case c == '"':
			inString = !inString
		case inString:
			escaped = c == '\\'
		case c == '{' || c == '[':
			depth++
			values++
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		}
		if depth > maxDepth || values > maxValues {
			return i, true
		}
	}
	return 0, false
}

var leadingZero = regexp.MustCompile(`^[\s:]0\d$`)

// describeJSONError says what is wrong and, for the common mistakes, how to fix it.
func describeJSONError(data []byte, err *json.SyntaxError) string {
	// The error's offset is one past the byte that the parser refused.
	refusedAt := max(err.Offset-1, 0)
	refused := data[refusedAt]
	followsComma := bytes.HasSuffix(bytes.TrimSpace(data[:refusedAt]), []byte(","))
	lastThreeBytes := data[max(err.Offset-3, 0):err.Offset]
	switch {
	case strings.Contains(err.Error(), "unexpected end"):
		return "the JSON is cut off: check that the whole file was written"
	case strings.Contains(err.Error(), "after top-level value"):
		return "there is more text after the end of the JSON: remove it"
	case refused == '/' || refused == '#':
		return "JSON has no comments: remove this one"
	case followsComma && (refused == '}' || refused == ']'):
		return "JSON allows no comma before a closing bracket: remove it"
	case leadingZero.Match(lastThreeBytes):
		return "a JSON number cannot begin with 0: write a mode in decimal, as 420 for 0644"
	case refused >= utf8.RuneSelf:
		return "a typographic quote, no-break space or other non-ASCII character stands outside a string: retype it"
	default:
		return "the JSON is not valid: " + withoutInput(err.Error())
	}
}
