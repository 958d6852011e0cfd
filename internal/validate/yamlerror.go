package validate

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	yamlErrorParts = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor  = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// missingCommaOrBracket is a problem that is shown whole, because what it quotes is not from the config.
	missingCommaOrBracket = regexp.MustCompile(`^did not find expected ',' or '[\]}]'$`)
)

// describeYAMLError turns the error that the decoder gave for text into a message. The message names
// the line of the mistake, and quotes nothing from the text.
func describeYAMLError(text []byte, decoder *yaml.Decoder, err error) string {
	parts := yamlErrorParts.FindStringSubmatch(err.Error())
	earliestLine, _ := strconv.Atoi(parts[1]) // Some errors name no line.
	problem := parts[2]
	line, constructLine := locateYAMLProblem(text, decoder, problem)
	if !missingCommaOrBracket.MatchString(problem) {
		problem = withoutInput(problem)
	}

	where := fmt.Sprintf("line %d", line)
	if line == 0 {
		where = fmt.Sprintf("line %d or a later one", max(earliestLine, 1))
	}
	message := where + ": the YAML is not valid: " + problem
	if constructLine > 0 && constructLine < line {
		message += fmt.Sprintf(", in what begins on line %d", constructLine)
	}
	return message + whiteSpaceHints(text)
}

// locateYAMLProblem returns the line of a problem, and the first line of the construct around it,
// such as a list or a quoted string. Each is 0 if it is not known.
func locateYAMLProblem(text []byte, decoder *yaml.Decoder, problem string) (line, constructLine int) {
	if match := unknownAnchor.FindStringSubmatch(problem); match != nil {
		alias := []byte("*" + match[1])
		return lineAt(text, bytes.Index(text, alias)), 0
	}
	if strings.Contains(problem, "control characters") {
		if offset := bytes.IndexFunc(text, isControl); offset >= 0 {
			return lineAt(text, offset), 0
		}
	}
	return syntaxErrorLines(decoder)
}

// syntaxErrorLines returns the lines that the decoder recorded with its syntax error, or zeros.
//
// It reads them from private fields, because the library's error names only the start of the
// construct, which can be the top of the file. If a release renames the fields, messages fall back
// to "line N or a later one", and TestBadCloudInit fails. Version 4 of the library exports these
// lines, but it accepts much that PyYAML refuses.
func syntaxErrorLines(decoder *yaml.Decoder) (line, constructLine int) {
	state := privateField(reflect.ValueOf(decoder), "parser", "parser")
	isRecorded := func(name string) bool {
		field := privateField(state, name)
		return field.IsValid() && !field.IsZero()
	}
	lineOf := func(mark string) int {
		field := privateField(state, mark, "line")
		if !field.CanInt() {
			return 0
		}
		return int(field.Int()) + 1 // The library counts lines from 0.
	}
	switch {
	case isRecorded("context"):
		return lineOf("problem_mark"), lineOf("context_mark")
	case isRecorded("problem_mark"):
		return lineOf("problem_mark"), 0
	default:
		return 0, 0
	}
}

// privateField follows a path of field names through structs and pointers to structs. It returns
// the zero Value if there is no such field.
func privateField(value reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		value = reflect.Indirect(value)
		if value.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		value = value.FieldByName(name)
	}
	return value
}

// isControl reports whether c is a control character that YAML does not allow.
func isControl(c rune) bool {
	switch c {
	case '\t', '\r', '\n', '\u0085':
		return false
	}
	return c < ' ' || (c >= 0x7f && c < 0xa0)
}

// whiteSpaceHints names the first tab and the first no-break space in the text. They often cause a
// syntax error, and an editor shows them as plain spaces.
func whiteSpaceHints(text []byte) string {
	hints := ""
	if offset := bytes.IndexByte(text, '\t'); offset >= 0 {
		hints += fmt.Sprintf(" (line %d has a tab; %s)", lineAt(text, offset), tabAdvice)
	}
	if offset := bytes.Index(text, []byte("\u00a0")); offset >= 0 {
		hints += fmt.Sprintf(" (line %d has a no-break space, which YAML does not take as a space)",
			lineAt(text, offset))
	}
	return hints
}
