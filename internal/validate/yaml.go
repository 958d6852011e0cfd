package validate

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

const noSettingsWarning = "the cloud-config has no settings"

// checkYAML refuses YAML that cloud-init cannot load, because cloud-init would boot without it.
// It returns the top node if the text is valid and that node is of the wanted kind, and otherwise nil.
//
// cloud-init reads YAML with PyYAML, which differs from Go's parser. yamlrewrite.go covers the
// differences in syntax, and yamlnodes.go covers the values that only PyYAML refuses or that look odd.
func checkYAML(text []byte, wantKind yaml.Kind, r *report) *yaml.Node {
	top := parseYAML(text, r)
	if top == nil {
		return nil
	}
	valid := checkNodes(top, r)
	switch {
	case !valid:
		return nil
	case top.Kind == wantKind:
		return top
	case len(top.Content) == 0 && top.Value == "":
		r.warn(noSettingsWarning)
	case wantKind == yaml.SequenceNode:
		r.fail("line %d: a cloud-config archive must be a list", top.Line)
	default:
		r.fail("line %d: cloud-config must be a mapping of `key: value` lines", top.Line)
	}
	return nil
}

// parseYAML returns the top node of the text's only document, or reports why there is none and
// returns nil. It parses into nodes and not into values, so that aliases are never expanded.
func parseYAML(text []byte, r *report) *yaml.Node {
	if offset, found := findSeparatorOverLimit(text); found {
		r.fail("line %d: the YAML is over the limit of %d separators such as commas and colons: "+
			"simplify it, or put embedded data in base64", lineAt(text, offset), maxValues)
		return nil
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(rewriteForGoParser(text)))
	err := decoder.Decode(&first)
	if err == nil {
		err = decoder.Decode(&second) // This gives io.EOF if there is only one document.
	}
	switch {
	case err == nil:
		r.fail("line %d: a second YAML document begins, and cloud-init would apply neither: "+
			"remove the --- or make MIME parts", second.Line)
	case !errors.Is(err, io.EOF):
		r.fail("%s", describeYAMLError(text, decoder, err))
	case len(first.Content) == 0 || first.Content[0].Tag == "!!null":
		r.warn(noSettingsWarning)
	default:
		return first.Content[0]
	}
	return nil
}

// findSeparatorOverLimit counts the characters that can begin a value, and returns the offset at which
// the count passes maxValues. This limits memory before parsing: the parser has no limit of its own,
// and needs some 200 bytes for each value.
func findSeparatorOverLimit(text []byte) (offset int, found bool) {
	count := 0
	sawBracket := false
	for i, c := range text {
		switch c {
		case '[', '{':
			count++
			sawBracket = true
		case ',':
			if sawBracket {
				count++
			}
		case '-', ':', '?':
			// These are separators only before white space. Any non-ASCII byte may begin a line break.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' {
				count++
			}
		}
		if count > maxValues {
			return i, true
		}
	}
	return 0, false
}
