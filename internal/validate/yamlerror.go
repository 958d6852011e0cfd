package validate

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	yamlv4 "go.yaml.in/yaml/v4"
)

var (
	yamlError     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// For these the parser names a line that may be far before the fault.
	misplaced = regexp.MustCompile(`^did not find expected (key|node content|'|<)`)
	// The marks that this message quotes are the parser's own.
	expectedMarks = regexp.MustCompile(`^did not find expected ',' or '[\]}]'$`)
)

// describeYAMLError words the parser's error, with the line of the fault and nothing of the text.
func describeYAMLError(text []byte, err error) string {
	parts := yamlError.FindStringSubmatch(err.Error())
	earliest, _ := strconv.Atoi(parts[1])
	problem, line, begins := parts[2], 0, 0
	if name := unknownAnchor.FindStringSubmatch(problem); name != nil {
		line = lineAt(text, bytes.Index(text, []byte("*"+name[1])))
	} else if at := bytes.IndexFunc(text, isControl); at >= 0 && strings.Contains(problem, "control characters") {
		line = lineAt(text, at)
	} else if line, begins = locate(text, problem, earliest); line == 0 && !misplaced.MatchString(problem) {
		line = earliest
	}
	if !expectedMarks.MatchString(problem) {
		problem = cause(problem)
	}
	message := fmt.Sprintf("line %d: the YAML is not valid: %s", line, problem)
	if line == 0 {
		message = fmt.Sprintf("line %d or a later one: the YAML is not valid: %s", max(earliest, 1), problem)
	} else if begins > 0 && begins < line {
		message += fmt.Sprintf(", in what begins on line %d", begins)
	}
	if tab := bytes.IndexByte(text, '\t'); tab >= 0 {
		message += fmt.Sprintf(" (line %d has a tab; %s)", lineAt(text, tab), tabAdvice)
	}
	if space := bytes.Index(text, []byte("\u00a0")); space >= 0 {
		message += fmt.Sprintf(" (line %d has a no-break space, which YAML does not take as a space)", lineAt(text, space))
	}
	return message
}

func isControl(c rune) bool {
	return c < ' ' && c != '\t' && c != '\r' && c != '\n' || c >= 0x7f && c < 0xa0 && c != 0x85
}

// locate returns the line of a syntax error and that of the construct around it, or zeros. Version 3
// of the parser tells only about where the construct begins. Version 4 tells both, but cannot
// give the verdict: it accepts much that PyYAML refuses.
func locate(text []byte, problem string, earliest int) (line, begins int) {
	if pastSeparators(text, maxValues/10) >= 0 { // a second tree of that size would double the peak of memory
		return 0, 0
	}
	decoder := yamlv4.NewDecoder(asPyYAML(text))
	err := decoder.Decode(new(yamlv4.Node))
	if err == nil {
		err = decoder.Decode(new(yamlv4.Node))
	}
	if found, ok := errors.AsType[*yamlv4.LoadError](err); ok && found.Message == problem && found.Mark.Line >= earliest {
		return found.Mark.Line, found.ContextMark.Line
	}
	return 0, 0
}
