package validate

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// cloud-init reads YAML with PyYAML, and goes on without a config that PyYAML refuses. The rules
// here beyond syntax are where PyYAML is stricter than Go's parser.

// tabMark stands in for a tab. PyYAML allows tabs only in quotes, blocks and comments, while Go's
// parser takes most others as spaces; a mark ends up in plain text or in a syntax error instead.
const tabMark = "\ufdd0"

// asPyYAML respells a copy of the text so that Go's parser gives PyYAML's verdict, on the same lines.
func asPyYAML(text []byte) io.Reader {
	return strings.NewReader(touchingComment.ReplaceAllString(respellings.Replace(string(text)), "${1}x"))
}

// Only Go lets a comment touch the header of a block.
var touchingComment = regexp.MustCompile(`([|>][-+1-9]{0,2})#`)

// Of the escapes in double quotes, only PyYAML knows \/ and only Go knows \'.
var respellings = strings.NewReplacer(`\\`, `\\`, `\/`, `\x2f`, `\'`, `\q'`, "\\\t", `\t`, "\t", tabMark, "\n%YAML 1.2", "\n%YAML 1.1")

const tabAdvice = "cloud-init allows a tab only inside quotes, a | block or a comment: use spaces"

var (
	anchorName = regexp.MustCompile(`^[\w-]*$`)
	yamlDate   = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)|(\d{4}-\d\d?-\d\d?)(?:[Tt]| +)(\d\d?:\d\d:\d\d)(?:\.\d*)?(?: *(?:Z|[-+]\d\d?(?::\d\d)?))?)$`)
	yamlBool   = regexp.MustCompile(`(?i)^(yes|no|true|false|on|off)$`)
	// The tags that cloud-init's safe loader knows.
	yamlTags = strings.Fields("! !!null !!bool !!int !!float !!binary !!timestamp !!omap !!pairs !!set !!str !!seq !!map !!merge !!python/unicode")
)

// checkYAML returns the top node of a valid document that has one. It reads into nodes and not
// values, so that aliases are counted but never expanded.
func checkYAML(text []byte, want yaml.Kind, r *report) *yaml.Node {
	if at := pastSeparators(text, maxValues); at >= 0 {
		r.fail("line %d: the YAML is over the limit of %d separators such as commas and colons: simplify it, or put embedded data in base64",
			lineAt(text, at), maxValues)
		return nil
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(asPyYAML(text))
	err := decoder.Decode(&document)
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case err == nil:
		r.fail("line %d: a second YAML document begins, and cloud-init would apply neither: remove the --- or make MIME parts", second.Line)
		return nil
	case !errors.Is(err, io.EOF):
		r.fail("%s", describeYAMLError(text, decoder, err))
		return nil
	case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		r.warn("the cloud-config has no settings")
		return nil
	}
	top, before := document.Content[0], len(r.errors)
	walk := yamlWalk{r: r, sizes: map[*yaml.Node]int{}, anchors: map[string]bool{}}
	switch size := walk.size(top, 1, false); {
	case size > maxValues:
		r.fail("line %d: the YAML is over the limit of %d levels or %d values, counting what aliases stand for: simplify it",
			walk.line, maxDepth, maxValues)
	case len(r.errors) > before:
	case top.Kind == want:
		return top
	case want == yaml.SequenceNode:
		r.fail("line %d: a cloud-config archive must be a list", top.Line)
	default:
		r.fail("line %d: cloud-config must be a mapping of `key: value` lines", top.Line)
	}
	return nil
}

// pastSeparators returns where the text passes a limit of the characters that can begin a
// value, or -1. The parser has no limit of its own, and needs some 200 bytes for each value.
func pastSeparators(text []byte, limit int) int {
	count, flow := 0, false
	for i, c := range text {
		switch c {
		case '[', '{':
			count, flow = count+1, true
		case ',':
			if flow {
				count++
			}
		case '-', ':', '?':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' {
				count++
			}
		}
		if count > limit {
			return i
		}
	}
	return -1
}

type yamlWalk struct {
	r       *report
	sizes   map[*yaml.Node]int // of finished nodes that have an anchor
	anchors map[string]bool
	line    int
}

// size checks a node and counts its values. It stops with more than maxValues at any limit.
func (w *yamlWalk) size(n *yaml.Node, depth int, isKey bool) int {
	w.line = n.Line
	if size, finished := w.sizes[n.Alias]; finished {
		return size
	}
	if depth > maxDepth || n.Kind == yaml.AliasNode { // an alias inside what it names never ends
		return maxValues + 1
	}
	if fault := w.fault(n, isKey); fault != "" {
		w.r.fail("line %d: %s", n.Line, fault)
	}
	if n.Kind == yaml.MappingNode {
		w.checkKeys(n)
	}
	size := 1
	for i, child := range n.Content {
		if size += w.size(child, depth+1, n.Kind == yaml.MappingNode && i%2 == 0); size > maxValues {
			break
		}
	}
	if n.Anchor != "" {
		w.sizes[n] = size
	}
	return size
}

func (w *yamlWalk) fault(n *yaml.Node, isKey bool) string {
	repeated := w.anchors[n.Anchor]
	w.anchors[n.Anchor] = n.Anchor != ""
	plain := isPlain(n)
	switch {
	case repeated || !anchorName.MatchString(n.Anchor):
		return "cloud-init needs each &anchor to have a name of its own, of letters, digits, - and _: rename this one"
	case !slices.Contains(yamlTags, n.Tag):
		return "cloud-init does not know this YAML tag and would drop the whole config: quote a value that begins with !"
	case plain && strings.Contains(n.Value, tabMark):
		return tabAdvice
	case plain && isKey && strings.ContainsAny(n.Value, "\u00a0\ufeff\u200b"):
		return "a key holds a no-break or invisible space, which YAML does not take as indentation: retype it"
	case n.Style&yaml.TaggedStyle != 0:
		if !fitsTag(n) {
			return "the value does not fit its YAML tag: correct one of them"
		}
	case plain && !isKey && (n.Value == "=" || n.Value == "<<"):
		return "cloud-init takes this value for a YAML operator and would drop the whole config: quote it"
	case plain && yamlDate.MatchString(n.Value):
		m := yamlDate.FindStringSubmatch(n.Value)
		if date, err := time.Parse("2006-1-2 15:04:05", m[1]+m[2]+" "+cmp.Or(m[3], "00:00:00")); err != nil || date.Year() == 0 {
			return "cloud-init takes this value for a date, which does not exist, and would drop the whole config: quote it"
		}
	}
	return ""
}

func isPlain(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style&^yaml.TaggedStyle == 0 }

func fitsTag(n *yaml.Node) bool {
	switch n.Tag {
	case "!!map", "!!set":
		return n.Kind == yaml.MappingNode
	case "!!seq", "!!omap", "!!pairs":
		return n.Kind == yaml.SequenceNode
	case "!!bool":
		return yamlBool.MatchString(n.Value)
	case "!!binary":
		_, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(n.Value, " ", "")) // PyYAML insists on the padding
		return n.Kind == yaml.ScalarNode && err == nil
	case "!!int", "!!float", "!!timestamp":
		return n.Kind == yaml.ScalarNode && n.Decode(new(any)) == nil
	default:
		return n.Kind == yaml.ScalarNode
	}
}

func (w *yamlWalk) checkKeys(mapping *yaml.Node) {
	seen := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		if value := mapping.Content[i+1]; isPlain(value) && strings.HasSuffix(value.Value, ":") {
			w.r.fail("line %d: cloud-init takes a value that ends in a colon for a second key, and would drop the whole config: quote it", value.Line)
		}
		switch key, line := resolve(mapping.Content[i]), mapping.Content[i].Line; {
		case key.Kind != yaml.ScalarNode:
			w.r.fail("line %d: a key must be plain text: quote it, or fill in the template if this is a {{ placeholder }}", line)
		case key.Tag == "!!merge":
			if !mergeable(resolve(mapping.Content[i+1])) {
				w.r.fail("line %d: << merges only a mapping or a list of mappings", line)
			}
		case seen[key.Value] != 0:
			w.r.warn("line %d repeats the key of line %d, and cloud-init keeps only the last", line, seen[key.Value])
		default:
			seen[key.Value] = line
		}
	}
}

func mergeable(n *yaml.Node) bool {
	// Looking at the first few keeps the work linear when many keys merge one long list.
	return n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode &&
		!slices.ContainsFunc(n.Content[:min(len(n.Content), 100)], func(item *yaml.Node) bool { return resolve(item).Kind != yaml.MappingNode })
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}
