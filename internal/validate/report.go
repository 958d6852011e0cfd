package validate

import (
	"fmt"
	"regexp"
	"strings"
)

// maxMessages is how many errors are shown, and how many warnings.
const maxMessages = 20

// report collects errors and warnings, so that one upload shows every problem.
type report struct {
	prefix   string // It names the part that is being checked, such as "MIME part 2: ".
	errors   []string
	warnings []string
	// unchecked drops what fail and warn are given, for a user who has asked to skip the checks.
	unchecked bool
}

// fail adds an error. A config with any error is refused.
func (r *report) fail(format string, args ...any) {
	if !r.unchecked {
		r.failAlways(format, args...)
	}
}

// failAlways adds an error that the user cannot skip.
func (r *report) failAlways(format string, args ...any) {
	r.errors = r.appendMessage(r.errors, format, args...)
}

// warn adds a warning, which does not refuse the config.
func (r *report) warn(format string, args ...any) {
	if !r.unchecked {
		r.warnAlways(format, args...)
	}
}

// warnAlways adds a warning that the user cannot skip, such as one that says how the config was changed.
func (r *report) warnAlways(format string, args ...any) {
	r.warnings = r.appendMessage(r.warnings, format, args...)
}

// err returns the refusal that holds every error, or nil if there is none.
func (r *report) err() error {
	if len(r.errors) == 0 {
		return nil
	}
	return invalid("%s", strings.Join(r.errors, "\n"))
}

func (r *report) appendMessage(messages []string, format string, args ...any) []string {
	switch {
	case isFull(messages):
		return messages
	case len(messages) == maxMessages:
		return append(messages, "and more; only the first are shown")
	default:
		return append(messages, r.prefix+fmt.Sprintf(format, args...))
	}
}

// isFull reports whether a list already ends in the line that says that there are more.
func isFull(messages []string) bool { return len(messages) > maxMessages }

var (
	// quotedInput matches anything in quotes, except one punctuation mark such as ','.
	quotedInput = regexp.MustCompile("(?s) ?(\".*\"|`.*`|'.{2,}'|'[^[:punct:]]')")
	// trailingInput matches the end of a message, where libraries put the value that they refused.
	trailingInput = regexp.MustCompile(`(?s)(: |, got |\n).*`)
)

// withoutInput removes from a library's message whatever may be taken from the config, since that
// may be a secret.
func withoutInput(message string) string {
	message = quotedInput.ReplaceAllString(message, "")
	return trailingInput.ReplaceAllString(message, "")
}
