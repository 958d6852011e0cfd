//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"mime/quotedprintable"
	"slices"
	"strings"
)

// This file makes random MIME documents. Every part that can run writes a label of its own to the trace.

// generator holds the choices that have been made for one document.
type generator struct {
	*rand.Rand
	labels      int
	unusedNames []string
	crlf        bool
}

// mimePart is a part before it is encoded.
type mimePart struct {
	contentType string
	headers     []string
	body        string
	// selfTyping says that cloud-init can tell the type from the body's first line.
	selfTyping bool
}

// partNames sort on both sides of Kindling's script, of cloud-init's names for unnamed parts, and of runcmd.
// None is a name that cloud-init may give, since docs/first-boot.md lists a difference for those.
var partNames = []string{
	"-dash", "0", "00-000", "00-first.sh", "10-setup.sh", "99-last.sh", "Upper.sh", "_under", "app.sh", "two words.sh",
	"dir/file.sh", "part-000", "part-0025", "setup.sh", "zz.sh",
}

var mergeTypes = []string{
	"list(append)+dict(no_replace,recurse_list)+str()",
	"list(prepend)+dict(no_replace,recurse_list)+str()",
	"list()+dict(no_replace)+str()",
	"list(replace)+dict(replace)+str(append)",
}

// randomTrial returns the document and the metadata that a seed stands for.
func randomTrial(seed uint64) trial {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), unusedNames: slices.Clone(partNames)}
	g.crlf = g.oneIn(5)
	document := "MIME-Version: 1.0\n" + g.multipart(3+g.IntN(7), 0)
	if g.crlf {
		document = strings.ReplaceAll(document, "\n", "\r\n")
	}
	metaData := pick(g, "", "launch-index: 0\n", "launch-index: 1\n", "launch-index: 1\n")
	return trial{config: document, metaData: "colour: teal\n" + metaData}
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) newLabel(kind string) string {
	g.labels++
	return fmt.Sprint(kind, "-", g.labels)
}

// takeName returns a name that no other part has.
func (g *generator) takeName() string {
	if len(g.unusedNames) == 0 {
		return g.newLabel("name")
	}
	i := g.IntN(len(g.unusedNames))
	name := g.unusedNames[i]
	g.unusedNames = slices.Delete(g.unusedNames, i, i+1)
	return name
}

// multipart returns a container with its headers.
func (g *generator) multipart(parts, depth int) string {
	boundary := g.newLabel("==boundary") + "=="
	text := fmt.Sprintf("Content-Type: multipart/mixed; boundary=%q\n\n", boundary)
	text += pick(g, "", "", "This is a preamble.\n")
	for range parts {
		text += "--" + boundary + "\n"
		if depth < 2 && g.oneIn(8) {
			text += g.multipart(1+g.IntN(3), depth+1)
		} else {
			text += g.encode(g.decorate(g.anyPart()))
		}
		text += "\n"
	}
	return text + "--" + boundary + "--" + pick(g, "\n", "\n", "", "\nThis is an epilogue.\n")
}

func (g *generator) anyPart() mimePart {
	makePart := pick(g, g.cloudConfig, g.cloudConfig, g.cloudConfig, g.script, g.script, g.script,
		g.scriptWithFrequency, g.scriptWithFrequency, g.boothook, g.jinja, g.jinja, g.archive, g.jsonPatch,
		g.partHandler, g.foreignPart, g.foreignPart)
	return makePart()
}

func (g *generator) script() mimePart {
	body := tracingScript(g.newLabel("script"))
	if g.oneIn(8) {
		body += "exit 1\n"
	}
	return mimePart{contentType: "text/x-shellscript", body: body, selfTyping: true}
}

func (g *generator) scriptWithFrequency() mimePart {
	frequency := pick(g, "per-boot", "per-instance", "per-once")
	return mimePart{contentType: "text/x-shellscript-" + frequency, body: tracingScript(g.newLabel(frequency))}
}

func (g *generator) boothook() mimePart {
	body := "#cloud-boothook\n" + tracingScript(g.newLabel("boothook"))
	return mimePart{contentType: "text/cloud-boothook", body: body, selfTyping: true}
}

func (g *generator) cloudConfig() mimePart {
	label := g.newLabel("config")
	body := "#cloud-config\n"
	body += fmt.Sprintf("runcmd: ['echo \"%s $0\" >>/trace']\n", label)
	if g.oneIn(2) {
		body += fmt.Sprintf("bootcmd: [echo %s bootcmd >>/trace]\n", label)
	}
	if g.oneIn(2) {
		body += fmt.Sprintf("write_files:\n  - {path: /trace, append: true, defer: %t, content: \"%s file\\n\"}\n",
			g.oneIn(2), label)
		body += fmt.Sprintf("  - {path: /etc/%s, permissions: '%s', content: x}\n", label, pick(g, "0600", "0755"))
	}
	if g.oneIn(3) {
		body += fmt.Sprintf("merge_how: %q\n", pick(g, mergeTypes...))
	}
	if g.oneIn(6) {
		body += fmt.Sprintf("launch-index: %d\n", g.IntN(2))
	}
	part := mimePart{contentType: "text/cloud-config", body: body, selfTyping: true}
	if g.oneIn(2) {
		part.headers = []string{pick(g, "Merge-Type: ", "X-Merge-Type: ") + pick(g, mergeTypes...)}
	}
	return part
}

func (g *generator) jinja() mimePart {
	part := pick(g, g.cloudConfig, g.script)()
	value := pick(g, "v1.instance_id", "ds.meta_data.colour", "v1.distro | upper", "no_such_variable")
	part.body = "## template: jinja\n" + strings.Replace(part.body, " >>", ` "{{ `+value+` }}" >>`, 1)
	part.contentType = "text/jinja2"
	return part
}

// jsonPatch fails, with a warning, if no cloud-config with a runcmd came before it.
func (g *generator) jsonPatch() mimePart {
	const patch = `[{"op": "add", "path": "/runcmd/0", "value": "echo %s >>/trace"}]`
	body := "#cloud-config-jsonp\n" + fmt.Sprintf(patch, g.newLabel("patch")) + "\n"
	return mimePart{contentType: "text/cloud-config-jsonp", body: body, selfTyping: true}
}

func (g *generator) archive() mimePart {
	body := "#cloud-config-archive\n"
	for range 1 + g.IntN(3) {
		part := pick(g, g.cloudConfig, g.script, g.scriptWithFrequency, g.boothook)()
		entry := map[string]any{"content": part.body}
		if !part.selfTyping || g.oneIn(2) {
			entry["type"] = part.contentType
		}
		if g.oneIn(3) {
			entry["filename"] = g.takeName()
		}
		if g.oneIn(5) {
			entry["launch-index"] = g.IntN(2)
		}
		line, _ := json.Marshal(entry) // Strings and numbers cannot fail.
		body += "- " + string(line) + "\n"
	}
	return mimePart{contentType: "text/cloud-config-archive", body: body, selfTyping: true}
}

// tracingHandler traces each call, with all that its version of the interface is given.
const tracingHandler = `#part-handler
handler_version = %d
frequency = %q

def list_types():
    return [%q]

def handle_part(data, *arguments):
    with open("/trace", "a") as trace:
        print(%q, *map(ascii, arguments), file=trace)
`

func (g *generator) partHandler() mimePart {
	claimed := pick(g, "text/x-foreign", "text/x-foreign", "text/plain", "text/x-shellscript-per-boot")
	frequency := pick(g, "always", "once-per-instance")
	body := fmt.Sprintf(tracingHandler, 1+g.IntN(3), frequency, claimed, g.newLabel("handler"))
	return mimePart{contentType: "text/part-handler", body: body, selfTyping: true}
}

// foreignPart is one that cloud-init ignores, unless a part handler claims it.
func (g *generator) foreignPart() mimePart {
	contentType := pick(g, "text/x-foreign", "text/x-foreign", "text/plain", "application/octet-stream")
	return mimePart{contentType: contentType, body: g.newLabel("foreign") + "\n"}
}

// decorate may give the part a name and a launch index, and may hide its type.
func (g *generator) decorate(part mimePart) mimePart {
	if g.oneIn(2) {
		part.headers = append(part.headers, fmt.Sprintf("Content-Disposition: attachment; filename=%q", g.takeName()))
	}
	if g.oneIn(5) {
		part.headers = append(part.headers, fmt.Sprint("Launch-Index: ", g.IntN(2)))
	}
	if part.selfTyping && g.oneIn(3) {
		part.contentType = pick(g, "text/plain", "text/x-not-multipart", "application/x-gzip", "application/gzip")
	}
	return part
}

// encode returns the part with its headers. Only base64 carries non-ASCII text, since cloud-init corrupts it
// otherwise, and there Kindling differs on purpose. Base64 also keeps CRLF from scripts that would fail on it.
func (g *generator) encode(part mimePart) string {
	encoding := pick(g, "", "7bit", "8bit", "quoted-printable", "base64", "base64")
	body := part.body
	switch {
	case strings.HasSuffix(part.contentType, "gzip"):
		encoding = "base64"
		body = gzipText(body)
	case g.crlf && strings.Contains(part.contentType, "-per-"):
		encoding = "base64"
	case encoding == "base64":
		part.contentType += "; charset=utf-8"
		body = strings.Replace(body, " >>", " grüße 世界 >>", 1)
	}
	headers := append([]string{"Content-Type: " + part.contentType}, part.headers...)
	if encoding != "" {
		headers = append(headers, "Content-Transfer-Encoding: "+encoding)
	}
	return strings.Join(headers, "\n") + "\n\n" + transferEncode(encoding, body)
}

// transferEncode ignores the errors of its writers, because a buffer takes every write. So does gzipText.
func transferEncode(encoding, body string) string {
	var out bytes.Buffer
	switch encoding {
	case "base64":
		for line := range slices.Chunk([]byte(body), 57) {
			out.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
		}
	case "quoted-printable":
		writer := quotedprintable.NewWriter(&out)
		_, _ = writer.Write([]byte(body))
		_ = writer.Close()
	default:
		return body
	}
	return strings.ReplaceAll(out.String(), "\r\n", "\n")
}

func gzipText(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return out.String()
}
