package cli

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"kindling/api"
	"kindling/internal/agent"
	"kindling/internal/charset"
	"kindling/internal/machine"
)

// replaceUnprintable replaces each character that a terminal would obey or hide. Much of what is
// printed comes from machines, which must not be able to control an operator's terminal.
func replaceUnprintable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return unicode.ReplacementChar
	}, text)
}

// formatTime writes a time in UTC. For a nil or zero time it returns "".
func formatTime(t *time.Time) string {
	if t == nil || t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// formatCount writes a number with its noun, as in "1 fleet", "2 fleets" or "2 latches".
func formatCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if strings.HasSuffix(noun, "ch") {
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func formatStateCounts(counts map[api.State]int) string {
	var parts []string
	for _, state := range api.States() {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

func formatConfigKind(kind machine.ConfigKind) string {
	if kind.MIME {
		return kind.Format + " MIME"
	}
	return strings.TrimSpace(kind.Format + " " + kind.Spec)
}

func shellQuoteIfNeeded(text string) string {
	if charset.Only(text, charset.Alphanumeric+"/:._-+=,@") {
		return text
	}
	return agent.ShellQuote(text)
}
