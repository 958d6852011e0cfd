package validate

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxParts limits the parts of a MIME document, and the entries of an archive.
const maxParts = 200

// These are the media types that the rules treat specially.
const (
	typeCloudConfig  = "text/cloud-config"
	typeArchive      = "text/cloud-config-archive"
	typeScript       = "text/x-shellscript"
	typeBoothook     = "text/cloud-boothook"
	typePartHandler  = "text/part-handler"
	typeInclude      = "text/x-include-url"
	typePlain        = "text/plain"
	typeNotMultipart = "text/x-not-multipart"
	typeJinja        = "text/jinja2"
	typeNodeConfig   = "application/node.eks.aws"
)

const nodeConfigAdvice = "EKS's nodeadm reads its NodeConfig from instance metadata and would never see it " +
	"behind a pointer: keep that part in user data, in a MIME document beside the pointer"

// firstLines lists the beginnings by which cloud-init recognizes a text. The first match wins, so a
// longer prefix comes before a shorter one.
var firstLines = []struct{ prefix, mediaType string }{
	{"#cloud-config-archive", typeArchive},
	{"#cloud-config-jsonp", "text/cloud-config-jsonp"},
	{"#cloud-config", typeCloudConfig},
	{"#cloud-boothook", typeBoothook},
	{"#part-handler", typePartHandler},
	{"## template: jinja", typeJinja},
	{"#include-once", "text/x-include-once-url"},
	{"#include", typeInclude},
	{"#!", typeScript},
}

// typeByFirstLine returns the media type that cloud-init gives a text, or "" if it does not recognize it.
func typeByFirstLine(text []byte) string {
	text = bytes.TrimLeft(text, " \t\r\n")
	start := strings.ToLower(string(text[:min(len(text), 32)]))
	for _, line := range firstLines {
		if strings.HasPrefix(start, line.prefix) {
			return line.mediaType
		}
	}
	return ""
}

// isScriptType reports whether a type is that of a script, including per-boot, per-instance and per-once.
func isScriptType(mediaType string) bool { return strings.HasPrefix(mediaType, typeScript) }

func isKnownType(mediaType string) bool {
	for _, line := range firstLines {
		if line.mediaType == mediaType {
			return true
		}
	}
	return false
}

// checkPart checks one piece of cloud-init user data: a whole file that is not MIME, a decoded MIME
// part, or an entry of an archive.
func checkPart(mediaType string, text []byte, r *report) {
	switch {
	case isPointer(text):
		r.failAlways(pointerAdvice)
	case mediaType == typeCloudConfig:
		checkCloudConfig(text, r)
	case mediaType == typeArchive:
		checkArchive(text, r)
	case isScriptType(mediaType):
		checkScript(text, r)
	case mediaType == typeJinja:
		r.warn("a Jinja template was not validated: only the machine can render it")
	case mediaType == typeInclude:
		r.warn("on EC2, GCE and VMware an #include is fetched again at every boot: #include-once is not")
	case mediaType == typeNodeConfig:
		r.fail(nodeConfigAdvice)
	case !isKnownType(mediaType):
		r.warn("cloud-init ignores a part of this type unless a part handler claims it")
		if advice := adviceForOtherSystem(text); advice != "" {
			r.warn("%s", advice)
		}
	}
}

func checkCloudConfig(text []byte, r *report) {
	settings := checkYAML(text, yaml.MappingNode, r)
	if settings == nil {
		return
	}
	for pair := range slices.Chunk(settings.Content, 2) {
		if key := pair[0]; key.Value == "coreos" {
			r.warn("line %d: %s", key.Line, flatcarAdvice)
		}
	}
}
