package validate

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// checkNodes looks in parsed YAML for what only PyYAML refuses, and applies the limits on depth and
// on values. It reports whether it added no error.
func checkNodes(top *yaml.Node, r *report) (valid bool) {
	errorsBefore := len(r.errors)
	checker := nodeChecker{report: r, anchorValues: map[*yaml.Node]int{}, anchorNames: map[string]bool{}}
	values := checker.checkAndCount(top, 1, false)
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

// checkAndCount checks a node and all below it, and returns how many values they stand for. At any
// limit it stops, and returns more than maxValues.
func (c *nodeChecker) checkAndCount(node *yaml.Node, depth int, isKey bool) int {
	c.currentLine = node.Line
	if values, ok := c.anchorValues[node.Alias]; ok {
		return values
	}
	// Any other alias stands inside the node that it names, so it would expand without end.
	if node.Kind == yaml.AliasNode || depth > maxDepth {
		return maxValues + 1
	}
	if problem := c.findProblem(node, isKey); problem != "" {
		c.report.fail("line %d: %s", node.Line, problem)
	}
	if node.Anchor != "" {
		c.anchorNames[node.Anchor] = true
	}
	if node.Kind == yaml.MappingNode {
		checkMapping(node, c.report)
	}
	values := 1
	for i, child := range node.Content {
		childIsKey := node.Kind == yaml.MappingNode && i%2 == 0
		values += c.checkAndCount(child, depth+1, childIsKey)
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

// knownTags are the tags that cloud-init's loader knows.
var knownTags = []string{
	"!", "!!null", "!!bool", "!!int", "!!float", "!!binary", "!!timestamp", "!!omap", "!!pairs", "!!set",
	"!!str", "!!seq", "!!map", "!!merge", "!!python/unicode",
}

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
	case unquoted && isKey && strings.ContainsAny(node.Value, "\u00a0\ufeff\u200b"):
		return "a key holds a no-break or invisible space, which YAML does not take as indentation: retype it"
	case tagged && !fitsTag(node):
		return "the value does not fit its YAML tag: correct one of them"
	case tagged || !unquoted:
		return "" // The rules below are for values whose type PyYAML guesses.
	case !isKey && (node.Value == "=" || node.Value == "<<"):
		return "cloud-init takes this value for a YAML operator and would drop the whole config: quote it"
	case isImpossibleDate(node.Value):
		return "cloud-init takes this value for a date, which does not exist, and would drop the whole config: quote it"
	default:
		return ""
	}
}

// isUnquotedScalar reports whether a node is a single value that is neither in quotes nor a | or > block.
func isUnquotedScalar(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle == 0
}

// yamlDate matches what PyYAML takes for a date. Its groups are a date alone, or a date and a time.
var yamlDate = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)|` +
	`(\d{4}-\d\d?-\d\d?)(?:[Tt]| +)(\d\d?:\d\d:\d\d)(?:\.\d*)?(?: *(?:Z|[-+]\d\d?(?::\d\d)?))?)$`)

// isImpossibleDate reports whether a value has the form of a date that does not exist, such as 2025-02-30.
func isImpossibleDate(value string) bool {
	match := yamlDate.FindStringSubmatch(value)
	if match == nil {
		return false
	}
	day := cmp.Or(match[1], match[2])
	timeOfDay := cmp.Or(match[3], "00:00:00")
	parsed, err := time.Parse("2006-1-2 15:04:05", day+" "+timeOfDay)
	return err != nil || parsed.Year() == 0 // Python has no year 0.
}

var yamlBool = regexp.MustCompile(`(?i)^(yes|no|true|false|on|off)$`)

// fitsTag reports whether PyYAML can read a node as the type that its tag names.
func fitsTag(node *yaml.Node) bool {
	switch node.Tag {
	case "!!map", "!!set":
		return node.Kind == yaml.MappingNode
	case "!!seq", "!!omap", "!!pairs":
		return node.Kind == yaml.SequenceNode
	case "!!bool":
		return yamlBool.MatchString(node.Value)
	case "!!binary":
		// This does not use decodeBase64, because PyYAML insists on the padding.
		_, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(node.Value, " ", ""))
		return node.Kind == yaml.ScalarNode && err == nil
	case "!!int", "!!float", "!!timestamp":
		return node.Kind == yaml.ScalarNode && node.Decode(new(any)) == nil
	default:
		return node.Kind == yaml.ScalarNode
	}
}

// checkMapping checks the keys and values of one mapping, but not what is nested in them.
func checkMapping(mapping *yaml.Node, r *report) {
	lineOfKey := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolveAlias(pair[0]), pair[1]
		line := pair[0].Line
		if isUnquotedScalar(value) && strings.HasSuffix(value.Value, ":") {
			r.fail("line %d: cloud-init takes a value that ends in a colon for a second key, "+
				"and would drop the whole config: quote it", value.Line)
		}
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
