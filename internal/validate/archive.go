package validate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// settingLine matches a line that begins with a key as cloud-config has them, or with a brace. cloud-init
// takes an entry with no type for cloud-config, and one with no such line is a remark that holds no setting.
var settingLine = regexp.MustCompile(`(?m)^\s*(\{|["']?[a-z0-9_-]+["']?\s*:(\s|$))`)

// checkArchive checks a #cloud-config-archive. That is a YAML list whose entries cloud-init treats
// like the parts of a MIME document.
func checkArchive(text []byte, r *report) {
	list := checkYAML(text, yaml.SequenceNode, r)
	if list == nil {
		return
	}
	if len(list.Content) > maxParts {
		r.fail("the archive has more than %d entries: join some", maxParts)
		return
	}
	outerPrefix := r.prefix
	checked := map[*yaml.Node]bool{} // Aliases can repeat one large text, which is checked only once.
	for i, entry := range list.Content {
		content, declaredType := readArchiveEntry(entry)
		entryText := []byte(strings.ReplaceAll(content.Value, tabMark, "\t"))
		mediaType := cmp.Or(declaredType, typeByFirstLine(entryText), typeCloudConfig)
		if content.Tag != "!!str" || mediaType == typeArchive || checked[content] {
			continue
		}
		checked[content] = true
		r.prefix = fmt.Sprintf("%sarchive entry %d: ", outerPrefix, i+1)
		hasNoType := declaredType == "" && typeByFirstLine(entryText) == ""
		if hasNoType && !settingLine.Match(entryText) && !isPointer(entryText) {
			r.warn("it has no type, no known first line and no setting, so cloud-init skips it")
			continue
		}
		checkPart(mediaType, entryText, r)
	}
	r.prefix = outerPrefix
}

// readArchiveEntry returns an entry's content, and its media type if it declares one. An entry is
// either the content itself, or a mapping with the keys "content" and "type".
func readArchiveEntry(entry *yaml.Node) (content *yaml.Node, mediaType string) {
	entry = resolveAlias(entry)
	if entry.Kind != yaml.MappingNode {
		return entry, ""
	}
	content = entry
	for pair := range slices.Chunk(entry.Content, 2) {
		key, value := pair[0], resolveAlias(pair[1])
		switch key.Value {
		case "content":
			content = value
		case "type":
			mediaType = value.Value
		}
	}
	return content, mediaType
}
