package validate

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	typeCloudConfig = "text/cloud-config"
	typeArchive     = "text/cloud-config-archive"
	typeScript      = "text/x-shellscript"
	typeInclude     = "text/x-include-url"
	typePlain       = "text/plain"
	typeJinja       = "text/jinja2"

	nodeConfigAdvice = "EKS's nodeadm reads its NodeConfig from instance metadata and would never see it behind a pointer: " +
		"keep that part in user data, in a MIME document beside the pointer"
)

// firstLines is how cloud-init types untyped text. A longer prefix precedes a shorter one.
var firstLines = []struct{ prefix, mediaType string }{
	{"#cloud-config-archive", typeArchive},
	{"#cloud-config-jsonp", "text/cloud-config-jsonp"},
	{"#cloud-config", typeCloudConfig},
	{"#cloud-boothook", "text/cloud-boothook"},
	{"#part-handler", "text/part-handler"},
	{"## template: jinja", typeJinja},
	{"#include-once", "text/x-include-once-url"},
	{"#include", typeInclude},
	{"#!", typeScript},
}

func firstLineType(text []byte) string {
	text = bytes.TrimLeft(text, " \t\r\n")
	start := strings.ToLower(string(text[:min(len(text), 32)]))
	for _, f := range firstLines {
		if strings.HasPrefix(start, f.prefix) {
			return f.mediaType
		}
	}
	return ""
}

// checkPart validates plain user data, or one decoded part of a MIME document.
func checkPart(mediaType string, text []byte, r *report) {
	switch {
	case isPointer(text):
		r.fail(pointerAdvice)
	case mediaType == typeCloudConfig:
		checkYAML(text, yaml.MappingNode, r)
	case mediaType == typeArchive:
		checkArchive(text, r)
	case strings.HasPrefix(mediaType, typeScript):
		checkScript(text, mediaType == typeScript, r)
	case mediaType == typeJinja:
		r.warn("a Jinja template was not validated: only the machine can render it")
	case mediaType == typeInclude:
		r.warn("on EC2, GCE and VMware an #include is fetched again at every boot: #include-once is not")
	case mediaType == "application/node.eks.aws":
		r.fail(nodeConfigAdvice)
	default:
		for _, f := range firstLines {
			if f.mediaType == mediaType {
				return
			}
		}
		r.warn("cloud-init ignores a part of this type unless a part handler claims it")
	}
}

// checkArchive validates the entries of a #cloud-config-archive, which are parts by another name.
func checkArchive(text []byte, r *report) {
	list := checkYAML(text, yaml.SequenceNode, r)
	if list == nil {
		return
	}
	if len(list.Content) > maxParts {
		r.fail("the archive has more than %d entries: join some", maxParts)
		return
	}
	outer, checked := r.place, map[*yaml.Node]bool{}
	for i, entry := range list.Content {
		content, mediaType := resolve(entry), ""
		if fields := content.Content; content.Kind == yaml.MappingNode {
			for ; len(fields) > 0; fields = fields[2:] {
				switch fields[0].Value {
				case "content":
					content = resolve(fields[1])
				case "type":
					mediaType = resolve(fields[1]).Value
				}
			}
		}
		text := []byte(strings.ReplaceAll(content.Value, tabMark, "\t"))
		mediaType = cmp.Or(mediaType, firstLineType(text), typeCloudConfig)
		if content.Tag == "!!str" && mediaType != typeArchive && !checked[content] {
			r.place, checked[content] = fmt.Sprintf("%sarchive entry %d: ", outer, i+1), true
			checkPart(mediaType, text, r)
		}
	}
	r.place = outer
}

// checkScript needs to know whether cloud-init converts the script's line ends. It does not for
// the per-boot, per-instance and per-once types.
func checkScript(text []byte, converted bool, r *report) {
	first, _, _ := bytes.Cut(text, []byte("\n"))
	switch i := bytes.Index(text, []byte("\r\n")); {
	case !bytes.HasPrefix(text, []byte("#!")):
		r.fail("line 1: a script must begin with #!, or cloud-init cannot run it")
	case bytes.HasSuffix(first, []byte("\r\r")):
		r.fail("line 1 ends in two carriage returns: save the file with LF line ends")
	case !converted && bytes.HasSuffix(first, []byte("\r")):
		r.fail("line 1 ends in CRLF, which cloud-init does not convert in a part of this type: save the file with LF line ends")
	case i > len(first):
		// cloud-init converts a script's line ends only if its first line has CRLF.
		r.fail("line %d ends in CRLF and line 1 does not, so the shell would take the CR as text: save the file with LF line ends", lineAt(text, i))
	case bytes.HasSuffix(bytes.TrimSpace(text), []byte("\x1a")):
		r.fail("the script ends in a Ctrl-Z character, which the shell would try to run: remove it")
	}
}
