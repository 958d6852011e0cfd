package validate

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Inside brackets, PyYAML ends a key at a colon that touches a comma or a bracket, as in {a:[b]}. Go's
// parser needs a space after that colon. Outside brackets both take the colon as text, so a space must
// not be added there. This file finds out which colons are inside brackets, with a trial parse.

// colonMark begins the label that a colon gets for the trial parse. Unicode assigns no character to it.
const colonMark = "\ufdd1"

var tightColon = regexp.MustCompile(`:[,\[\]{}]`)

// labelTightColons writes colonMark and the colon's offset after each colon that touches a comma or a
// bracket. Inside brackets, a value ends with that label. Anywhere else, the text goes on after it.
func labelTightColons(text string) string {
	var labelled strings.Builder
	copiedUpTo := 0
	for _, match := range tightColon.FindAllStringIndex(text, maxValues) {
		colon := match[0]
		labelled.WriteString(text[copiedUpTo:colon+1] + colonMark + strconv.Itoa(colon))
		copiedUpTo = colon + 1
		if next := text[colon+1]; next == '[' || next == '{' {
			labelled.WriteString(",") // Without it, Go's parser would stop at this bracket.
		}
	}
	labelled.WriteString(text[copiedUpTo:])
	return labelled.String()
}

// findLabelledColons adds to offsets each colon whose label ends a value of the trial parse.
func findLabelledColons(node *yaml.Node, offsets map[int]bool) {
	for _, child := range node.Content {
		findLabelledColons(child, offsets)
	}
	mark := strings.LastIndex(node.Value, colonMark)
	if mark < 0 {
		return
	}
	if offset, err := strconv.Atoi(node.Value[mark+len(colonMark):]); err == nil {
		offsets[offset] = true
	}
}

// addSpacesAfter returns the text with a space after the byte at each of the offsets.
func addSpacesAfter(text string, offsets map[int]bool) string {
	var spaced strings.Builder
	for i := range len(text) {
		spaced.WriteByte(text[i])
		if offsets[i] {
			spaced.WriteByte(' ')
		}
	}
	return spaced.String()
}

// spaceColonsInBrackets returns the text with a space after each colon at which only PyYAML ends a key.
// If the trial parse fails, it returns the labelled text, so that the caller meets the same mistake.
func spaceColonsInBrackets(text string) string {
	if !tightColon.MatchString(text) {
		return text
	}
	labelled := labelTightColons(text)
	var trial yaml.Node
	if err := yaml.Unmarshal([]byte(labelled), &trial); err != nil {
		return labelled
	}
	offsets := map[int]bool{}
	findLabelledColons(&trial, offsets)
	return addSpacesAfter(text, offsets)
}
