package validate

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// checkNodes looks in parsed YAML for what only PyYAML refuses, and applies the limits on depth and
// on values. It reports whether it added no error.
func checkNodes(top *yaml.Node, r *report) (valid bool) {
	errorsBefore := len(r.errors)
	checker := nodeChecker{report: r, anchorValues: map[*yaml.Node]int{}, anchorNames: map[string]bool{}}
	values := checker.checkAndCount(top, 1, asValue)
	if values > maxValues {
		r.fail("line %d: the YAML is over the limit of %d levels or %d values, counting what aliases stand for: "+
			"simplify it", checker.currentLine, maxDepth, maxValues)
		return false
	}
	return len(r.errors) == errorsBefore
}

// nodeChecker holds the state of one walk through a document.
type nodeChecker struct {
	report       *report
	anchorValues map[*yaml.Node]int // It counts the values in each anchored node that is fully checked.
	anchorNames  map[string]bool
	currentLine  int
}

// role is what a node is to the node above it.
type role int

const (
	asValue role = iota
	asKey
	asPair
)

func roleOfChild(parent *yaml.Node, index int) role {
	switch {
	case parent.Kind == yaml.MappingNode && index%2 == 0:
		return asKey
	case isListOfPairs(parent):
		return asPair
	default:
		return asValue
	}
}

// checkAndCount checks a node and all below it, and returns how many values they stand for. At any
// limit it stops, and returns more than maxValues.
func (c *nodeChecker) checkAndCount(node *yaml.Node, depth int, role role) int {
	isKey := role == asKey
	c.currentLine = node.Line
	if values, ok := c.anchorValues[node.Alias]; ok {
		return values
	}
	if node.Kind == yaml.AliasNode {
		c.report.warn("line %d: this alias stands inside the value that it names, which cloud-init 22.4 boots, "+
			"but 25.1 fails on", node.Line)
		return 1
	}
	if depth > maxDepth {
		return maxValues + 1
	}
	if problem := c.findProblem(node, isKey); problem != "" {
		c.report.fail("line %d: %s", node.Line, problem)
	} else if oddity := findOddity(node, isKey); oddity != "" {
		c.report.warn("line %d: %s", node.Line, oddity)
	}
	if node.Anchor != "" {
		c.anchorNames[node.Anchor] = true
	}
	if node.Kind == yaml.MappingNode && role != asPair {
		checkMapping(node, c.report)
	}
	values := 1
	for i, child := range node.Content {
		values += c.checkAndCount(child, depth+1, roleOfChild(node, i))
		if values > maxValues {
			break
		}
	}
	if node.Anchor != "" {
		c.anchorValues[node] = values
	}
	return values
}

var validAnchorName = regexp.MustCompile(`^[\w-]*$`)

// findProblem says what is wrong with the node itself, or returns "".
func (c *nodeChecker) findProblem(node *yaml.Node, isKey bool) string {
	unquoted := isUnquotedScalar(node)
	tagged := node.Style&yaml.TaggedStyle != 0
	switch {
	case c.anchorNames[node.Anchor] || !validAnchorName.MatchString(node.Anchor):
		return "cloud-init needs each &anchor to have a name of its own, of letters, digits, - and _: rename this one"
	case !slices.Contains(knownTags, node.Tag):
		return "cloud-init does not know this YAML tag and would drop the whole config: " +
			"quote a value that begins with !"
	case unquoted && strings.Contains(node.Value, tabMark):
		return tabAdvice
	case tagged && (!fitsTag(node) || node.Tag == "!!merge" && !isKey):
		return "the value does not fit its YAML tag: correct one of them"
	case tagged || !unquoted:
		return "" // The rules below are for values whose type PyYAML guesses.
	case !isKey && (node.Value == "=" || node.Value == "<<"):
		return "cloud-init takes this value for a YAML operator and would drop the whole config: quote it"
	case isImpossibleDate(guessedDate, node.Value):
		return "cloud-init takes this value for a date, which does not exist, and would drop the whole config: quote it"
	case numberWithNoDigit.MatchString(node.Value):
		return "cloud-init takes this value for a number with no digit, and would drop the whole config: quote it"
	default:
		return ""
	}
}

// findOddity says what is probably a mistake in a node that cloud-init loads, or returns "".
func findOddity(node *yaml.Node, isKey bool) string {
	switch {
	case isKey && isUnquotedScalar(node) && strings.ContainsAny(node.Value, "\u00a0\ufeff\u200b"):
		return "a key holds a no-break or invisible space, which YAML takes as part of its name: retype it"
	case node.Tag == "!!binary" && isDamagedBase64(node.Value):
		return "this !!binary value is not clean base64, and cloud-init skips what does not fit: encode it again"
	case node.Tag == pythonUnicodeTag:
		return "cloud-init 22.4 knows this YAML tag, but 25.1 would drop the whole config: remove the tag"
	case node.Style&yaml.DoubleQuotedStyle != 0 && strings.Contains(node.Value, surrogateMark):
		return "cloud-init does not join a pair of \\u escapes, and cannot write such text to a file: " +
			"write the character itself"
	default:
		return ""
	}
}

// isUnquotedScalar reports whether a node is a single value that is neither in quotes nor a | or > block.
func isUnquotedScalar(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle == 0
}

// checkMapping checks the keys and values of one mapping, but not what is nested in them.
func checkMapping(mapping *yaml.Node, r *report) {
	lineOfKey := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolveAlias(pair[0]), pair[1]
		line := pair[0].Line
		switch {
		case key.Kind != yaml.ScalarNode:
			r.fail("line %d: a key must be plain text: quote it, "+
				"or fill in the template if this is a {{ placeholder }}", line)
		case key.Tag == "!!merge":
			if !isMergeable(resolveAlias(value)) {
				r.fail("line %d: << merges only a mapping or a list of mappings", line)
			}
		case lineOfKey[key.Value] != 0:
			r.warn("line %d repeats the key of line %d, and cloud-init keeps only the last", line, lineOfKey[key.Value])
		default:
			lineOfKey[key.Value] = line
		}
	}
}

// isMergeable reports whether a node is a mapping or a list of mappings. It looks at only the first
// 100 items, so that the work stays linear when many keys merge one long list.
func isMergeable(node *yaml.Node) bool {
	if node.Kind != yaml.SequenceNode {
		return node.Kind == yaml.MappingNode
	}
	for _, item := range node.Content[:min(len(node.Content), 100)] {
		if resolveAlias(item).Kind != yaml.MappingNode {
			return false
		}
	}
	return true
}

// resolveAlias returns the node that an alias names, and any other node as it is.
func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}
