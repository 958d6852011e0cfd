package validate

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// This file says which values PyYAML can turn into the type that their tag names, or that it guesses.

// pythonUnicodeTag is known to cloud-init 22.4, and not to 25.1.
const pythonUnicodeTag = "!!python/unicode"

// knownTags are the tags that cloud-init's loader knows.
var knownTags = []string{
	"!", "!!null", "!!bool", "!!int", "!!float", "!!binary", "!!timestamp", "!!omap", "!!pairs", "!!set",
	"!!str", "!!seq", "!!map", "!!merge", pythonUnicodeTag,
}

const pythonFloat = `\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)\s*`

// These match a value in lower case. A number is matched without its underscores.
var (
	yamlBool  = regexp.MustCompile(`^(yes|no|true|false|on|off)$`)
	yamlInt   = regexp.MustCompile(`^[-+]?(0b[01]+|0x[0-9a-f]+|0o?[0-7]*|[1-9]\d*(:[-+]?\d+)*|[-+ ]+\d+)\s*$`)
	yamlFloat = regexp.MustCompile(`^[-+]?(\.inf|\.nan|` + pythonFloat + `(:` + pythonFloat + `)*)$`)
	// numberWithNoDigit matches what PyYAML guesses to be a number and then cannot read, such as 0x_.
	numberWithNoDigit = regexp.MustCompile(`^[-+]?0[bx]_+$`)
)

// fitsTag reports whether PyYAML can read a node as the type that its tag names.
func fitsTag(node *yaml.Node) bool {
	switch node.Tag {
	case "!!map", "!!set":
		return node.Kind == yaml.MappingNode
	case "!!seq":
		return node.Kind == yaml.SequenceNode
	case "!!omap", "!!pairs":
		return node.Kind == yaml.SequenceNode && !slices.ContainsFunc(node.Content, isNotOnePair)
	default:
		text := defaultValue(node)
		return text.Kind == yaml.ScalarNode && textFitsTag(text.Value, node.Tag)
	}
}

// defaultValue returns the value of a mapping's key "=", which PyYAML reads where a tag asks for a single value.
// It returns any other node as it is.
func defaultValue(node *yaml.Node) *yaml.Node {
	for pair := range slices.Chunk(node.Content, 2) {
		if node.Kind == yaml.MappingNode && pair[0].Value == "=" && isUnquotedScalar(pair[0]) {
			return resolveAlias(pair[1])
		}
	}
	return node
}

// isListOfPairs reports whether PyYAML reads a node as pairs, whose keys need not be plain text.
func isListOfPairs(node *yaml.Node) bool { return node.Tag == "!!omap" || node.Tag == "!!pairs" }

func isNotOnePair(node *yaml.Node) bool {
	node = resolveAlias(node)
	return node.Kind != yaml.MappingNode || len(node.Content) != 2
}

func textFitsTag(text, tag string) bool {
	number := strings.ToLower(strings.ReplaceAll(text, "_", ""))
	switch tag {
	case "!!bool":
		return yamlBool.MatchString(strings.ToLower(text))
	case "!!int":
		return yamlInt.MatchString(number)
	case "!!float":
		return yamlFloat.MatchString(number)
	case "!!timestamp":
		return taggedDate.MatchString(text) && !isImpossibleDate(taggedDate, text)
	case "!!binary":
		return pythonDecodesBase64(strings.ReplaceAll(text, tabMark, "\t"))
	default:
		return true
	}
}

const base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// pythonDecodesBase64 reports whether Python decodes a text without an error. It skips ASCII characters
// that are not base64, stops at the first padding that completes a group, and insists on whole groups.
func pythonDecodesBase64(text string) bool {
	if !isASCII([]byte(text)) {
		return false
	}
	inGroup, padding := 0, 0
	for _, c := range text {
		switch {
		case c == '=' && inGroup >= 2:
			padding++
		case strings.ContainsRune(base64Alphabet, c):
			inGroup = (inGroup + 1) % 4
			padding = 0
		}
		if inGroup+padding == 4 {
			return true
		}
	}
	return inGroup == 0
}

// isDamagedBase64 reports whether Python would skip more than white space in a text.
func isDamagedBase64(text string) bool {
	_, err := decodeBase64([]byte(strings.ReplaceAll(text, tabMark, "\t")))
	return err != nil
}

const dateAndTime = `(\d{4}-\d\d?-\d\d?)(?:[Tt]| +)(\d\d?:\d\d:\d\d)(?:\.\d*)?(?: *(?:Z|[-+](\d\d?)(?::\d\d)?))?`

// These match what PyYAML takes for a date, without a tag and with one. Their groups are a date alone,
// or a date, a time and the hours of its zone.
var (
	guessedDate = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)|` + dateAndTime + `)$`)
	taggedDate  = regexp.MustCompile(`^(?:(\d{4}-\d\d?-\d\d?)|` + dateAndTime + `)\n?$`)
)

// isImpossibleDate reports whether a value has the form of a date that does not exist, such as 2025-02-30.
func isImpossibleDate(form *regexp.Regexp, value string) bool {
	match := form.FindStringSubmatch(value)
	if match == nil {
		return false
	}
	day := cmp.Or(match[1], match[2])
	timeOfDay := cmp.Or(match[3], "00:00:00")
	parsed, err := time.Parse("2006-1-2 15:04:05", day+" "+timeOfDay)
	zoneHours, _ := strconv.Atoi(match[4])                    // With no zone, this is 0.
	return err != nil || parsed.Year() == 0 || zoneHours > 23 // Python has no year 0.
}
