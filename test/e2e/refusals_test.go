//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"kindling/api"
	"kindling/internal/validate"
)

// These tests hold the validator to the real clients: it refuses only what a direct boot loses, and what it accepts
// boots through a pointer as it does directly. yaml_test.go does the same for the syntax of YAML.

// oddInput is a config or a MIME part, with a piece of the warning or the refusal that it must get.
// With no such piece it must get neither. If it takes effect, it writes the file /proof/NAME.
type oddInput struct{ name, text, says string }

func proofScript(name string) string { return "#!/bin/sh\necho ran >>/proof/" + name + "\n" }

func proofSetting(name string) string {
	return "write_files: [{path: /proof/" + name + ", content: ran, append: true}]\n"
}

func proofConfig(name string) string { return "#cloud-config\n" + proofSetting(name) }

func proofIgnition(name, moreFields string) string {
	file := `{"path": "/proof/` + name + `", "mode": 420, "contents": {"source": "data:,ran"}}`
	return `{"ignition": {"version": "3.3.0"}, "storage": {"files": [` + file + `]}` + moreFields + `}`
}

const oddHead = "Content-Type: multipart/mixed; boundary=odd\nMIME-Version: 1.0\n\n"

func oddDocument(parts ...string) string { return oddHead + strings.Join(parts, "") + "--odd--\n" }

// oddPart asks for lists to be joined, so that no cloud-config replaces the files of another.
func oddPart(mediaType, body string, headers ...string) string {
	headers = append(headers, "Content-Type: "+mediaType, "Merge-Type: dict(recurse_list)+list(append)")
	return "--odd\n" + strings.Join(headers, "\n") + "\n\n" + body + "\n"
}

func oddScript(body string, headers ...string) string {
	return oddPart("text/x-shellscript", body, headers...)
}

func oddSettings(body string) string { return oddPart("text/cloud-config", body) }

const base64Header = "Content-Transfer-Encoding: base64"

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func inGzip(text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write([]byte(text)) // A buffer takes every write.
	_ = w.Close()
	return compressed.String()
}

func withLineEnds(end, text string) string { return strings.ReplaceAll(text, "\n", end) }

func withFilename(name string) string { return "Content-Disposition: attachment; filename=" + name }

// uuencodedProof is proofScript("uue").
const uuencodedProof = "begin 755 a\n@(R$O8FEN+W-H\"F5C:&\\@<F%N(#X^+W!R;V]F+W5U90H`\n`\nend\n"

// partsThatBoot share one boot, and so do partsThatAreLost. Each is validated in a document of its own.
var partsThatBoot = []oddInput{
	{"empty", oddScript("") + oddScript(proofScript("empty")), "the script is empty"},
	{"comments", oddScript("# Nothing yet.\n") + oddScript(proofScript("comments")), "the script is empty"},
	{"later-crlf", oddScript(proofScript("later-crlf") + "# Pasted.\r\n"), "line 3 ends in CRLF"},
	{"per-boot", oddPart("text/x-shellscript-per-boot", withLineEnds("\r\n", proofScript("per-boot"))+"#"), ""},
	{"uue", oddScript(uuencodedProof, "Content-Transfer-Encoding: uue"), "not validated"},
	{"ctrl-z", oddScript(proofScript("ctrl-z") + "\x1a"), "Ctrl-Z"},
	{"twice", strings.Repeat(oddScript(proofScript("twice"), withFilename("twice")), 2), "filename of part 1"},
	{"stray", oddScript("*"+inBase64(proofScript("stray")), base64Header), "holds other characters"},
	{
		"quoted", oddScript(proofScript("quoted")+"# \x01\n", "Content-Transfer-Encoding: quoted-printable"),
		"not validated",
	},
	{"header", "--odd\nno header\n" + oddScript(proofScript("header")), "headers are broken"},
	{"open", oddPart("multipart/mixed; boundary=a", "--a\n\n"+proofScript("open")), "last boundary"},
	{"no-settings", oddSettings("[]") + oddScript(proofScript("no-settings")), "no settings"},
	{"binary", oddSettings(proofSetting("binary") + "a: !!binary aG*k=\n"), "not clean base64"},
	{"space", oddPart("text/cloud-config", inBase64(proofSetting("space")+"\u00a0b: c"), base64Header), "no-break"},
	{"surrogates", oddSettings(proofSetting("surrogates") + `c: "\ud83d\ude00"`), "pair of \\u escapes"},
	{"flatcar", oddSettings(proofSetting("flatcar") + "coreos: {units: []}\n"), "for Flatcar, give an Ignition config"},
	{"colon", oddSettings(proofSetting("colon") + "d: {e:[f]}\n"), ""},
	{"mark", oddPart("text/cloud-config", inBase64("\ufeff"+proofConfig("mark")), base64Header), ""},
}

var partsThatAreLost = []oddInput{
	{"no-interpreter", oddScript("echo ran >>/proof/no-interpreter\n"), "must begin with #!"},
	{"two-crs", oddScript(withLineEnds("\r\r\n", proofScript("two-crs"))), "two carriage returns"},
	{"script-mark", oddScript(inBase64("\ufeff"+proofScript("script-mark")), base64Header), "byte-order mark"},
	{"encoding", oddScript(inBase64(proofScript("encoding")), base64Header+" "), "encode it again"},
	{"bad-base64", oddScript(inBase64(proofScript("bad-base64"))[:41], base64Header), "encode it again"},
	{"hidden", "--odd\nno header\n\n" + proofScript("hidden"), "headers are broken"},
	{
		"overwritten",
		oddScript(proofScript("overwritten"), withFilename("same")) + oddScript("#!/bin/sh\n", withFilename("same")),
		"filename of part 1",
	},
	{"no-boundary", oddPart("multipart/mixed", "--in\n\n"+proofScript("no-boundary")+"--in--"), "needs a boundary"},
	{"other", oddPart("multipart/mixed; boundary=a", "--b\n\n"+proofScript("other")+"--b--"), "has no part"},
	{"before", oddPart("multipart/mixed; boundary=a", proofScript("before")+"--a\n\n--a--"), "before the first"},
	{"after", oddPart("multipart/mixed; boundary=a", "--a\n\n--a--\n"+proofScript("after")), "after the last"},
	{"syntax", oddSettings(proofSetting("syntax") + "a: b: c\n"), "the YAML is not valid"},
	{"documents", oddSettings(proofSetting("documents") + "---\na: b\n"), "second YAML document"},
	{"list", oddSettings("- " + proofSetting("list")), "must be a mapping"},
	{"archive", oddPart("text/cloud-config-archive", proofSetting("archive")), "must be a list"},
	{"entry", oddPart("text/cloud-config-archive", "- |\n  a: b: c\n  "+proofSetting("entry")), "archive entry 1"},
}

var configsThatBoot = []oddInput{
	{"parts", oddDocument(joinInputs(partsThatBoot)), "MIME part"},
	{"unclosed", oddHead + oddSettings("write_files:\n- path: /proof/unclosed\n  content: |\n    ran"), "last MIME"},
	{"note", "#cloud-config-archive\n- Ask us first.\n- |\n  " + proofSetting("note"), "cloud-init skips it"},
	{"bare-cr", withLineEnds("\r", proofConfig("bare-cr")), "bare carriage return"},
	{"mime-cr", withLineEnds("\r", oddDocument(oddSettings(proofSetting("mime-cr")))), "bare carriage return"},
	{"nul", proofScript("nul") + "exit\n\x00", "NUL byte"},
	{"padded", inGzip(proofScript("padded")) + "\x00\x00\x00\x00", "gzip compression"},
}

// configsThatOnceBooted boot with cloud-init 22.4, and not with 25.1.
var configsThatOnceBooted = []oddInput{
	{"loop", proofConfig("loop") + "a: &a [*a]\n", "25.1 fails"},
	{"unicode", proofConfig("unicode") + "a: !!python/unicode b\n", "25.1 would drop"},
}

var configsThatAreLost = []oddInput{
	{"no-first-line", proofSetting("no-first-line"), "first line is not #cloud-config"},
	{"marker-first", "---\n" + proofConfig("marker-first"), "first line is not #cloud-config"},
	{"latin-1", proofScript("latin-1") + "# \xe9\n", "not UTF-8"},
	{"latin-1-yaml", proofConfig("latin-1-yaml") + "# \xe9\n", "not UTF-8"},
	{"script-cr", withLineEnds("\r", proofScript("script-cr")), "bare carriage return"},
	{"cut-gzip", strings.TrimSuffix(inGzip(proofScript("cut-gzip")), "\x00"), "damaged or cut off"},
	{
		"gzip-part",
		oddDocument(oddPart("application/gzip", inBase64(inGzip(proofScript("gzip-part")+"# é€\n")), base64Header)),
		"give the part uncompressed",
	},
}

func joinInputs(inputs []oddInput) string {
	var joined strings.Builder
	for _, input := range inputs {
		joined.WriteString(input.text)
	}
	return joined.String()
}

func expectWarning(t *testing.T, config, says string) {
	t.Helper()
	accepted, err := validate.ValidateLiteral([]byte(config), "")
	check(t, err)
	contains(t, "the warnings", strings.Join(accepted.Warnings, "\n"), says)
	equal(t, "there is a warning", len(accepted.Warnings) > 0, says != "")
}

func expectRefusal(t *testing.T, config, says string) {
	t.Helper()
	_, err := validate.ValidateLiteral([]byte(config), "")
	contains(t, "the refusal", fmt.Sprint(err), says)
}

// proofs is what a boot has written in /proof, by name.
type proofs map[string]string

// bootForProofs provisions a new host with a client, which is Ignition or one of cloudInitPeers.
func bootForProofs(t *testing.T, client, userData string) (left proofs, exitCode int) {
	t.Helper()
	h := newHost(t)
	check(t, os.Mkdir(h.root+"/proof", 0o755))
	if client == "ignition" {
		exitCode = h.ignite(userData).code
	} else {
		h.cloudInitPeer = client
		exitCode = h.cloudInit(userData).code
	}
	files, err := os.ReadDir(h.root + "/proof")
	check(t, err)
	left = proofs{}
	for _, file := range files {
		left[file.Name()] = h.read(path.Join("/proof", file.Name()))
	}
	return left, exitCode
}

// expectSameProofs boots a config directly and through a pointer, and returns what both boots have left.
func (o operator) expectSameProofs(t *testing.T, client string, input oddInput) proofs {
	t.Helper()
	o.t = t
	name := client + "-" + input.name
	direct, directCode := bootForProofs(t, client, input.text)
	pointed, pointedCode := bootForProofs(t, client, o.create(name, input.text))
	equal(t, "the files through a pointer", fmt.Sprintf("%q", pointed), fmt.Sprintf("%q", direct))
	equal(t, "the exit code through a pointer", pointedCode, directCode)
	if client != "ignition" {
		o.expectState(name, api.StateRegistered)
	}
	return direct
}

// forEachBoot runs a subtest for each input on each client.
func forEachBoot(t *testing.T, clients []string, inputs []oddInput, test func(*testing.T, string, oddInput)) {
	t.Helper()
	for _, client := range clients {
		for _, input := range inputs {
			t.Run(client+"/"+input.name, func(t *testing.T) {
				t.Parallel()
				test(t, client, input)
			})
		}
	}
}

func TestRefusalsSpareWhatCloudInitBoots(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	forEachBoot(t, cloudInitPeers, configsThatBoot, func(t *testing.T, client string, input oddInput) {
		expectWarning(t, input.text, input.says)
		left := s.expectSameProofs(t, client, input)
		if input.name != "parts" {
			contains(t, "the proof", left[input.name], "ran")
			return
		}
		for _, part := range partsThatBoot {
			expectWarning(t, oddDocument(part.text), part.says)
			contains(t, "the proof of "+part.name, left[part.name], "ran")
		}
	})
}

func TestRefusalsSpareWhatOnlyAnOlderCloudInitBoots(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	older, newer := cloudInitPeers[:1], cloudInitPeers[1]
	forEachBoot(t, older, configsThatOnceBooted, func(t *testing.T, client string, input oddInput) {
		expectWarning(t, input.text, input.says)
		equal(t, "the proof", s.expectSameProofs(t, client, input)[input.name], "ran")
		left, _ := bootForProofs(t, newer, input.text)
		equal(t, "proofs with the newer cloud-init", len(left), 0)
	})
}

func TestRefusalsAreOfWhatCloudInitLoses(t *testing.T) {
	t.Parallel()
	forEachBoot(t, cloudInitPeers, configsThatAreLost, func(t *testing.T, client string, input oddInput) {
		expectRefusal(t, input.text, input.says)
		left, _ := bootForProofs(t, client, input.text)
		equal(t, "the proof", left[input.name], "")
	})
}

func TestRefusalsAreOfPartsThatCloudInitLoses(t *testing.T) {
	t.Parallel()
	for _, part := range partsThatAreLost {
		expectRefusal(t, oddDocument(part.text), part.says)
	}
	// The two sound parts show that each of the others is lost by its own fault.
	sound := oddScript(proofScript("script")) + oddSettings(proofSetting("setting"))
	document := oddInput{name: "parts", text: oddDocument(joinInputs(partsThatAreLost), sound)}
	forEachBoot(t, cloudInitPeers, []oddInput{document}, func(t *testing.T, client string, input oddInput) {
		left, _ := bootForProofs(t, client, input.text)
		equal(t, "the proofs", fmt.Sprint(left), fmt.Sprint(proofs{"script": "ran\n", "setting": "ran"}))
	})
}

func ignitionWith(name, old, replacement, says string) oddInput {
	return oddInput{name, strings.Replace(proofIgnition(name, ""), old, replacement, 1), says}
}

const proofUnit = `, "systemd": {"units": [{"name": "a.service", "contents": "[Unit]"}]}`

var ignitionThatBoots = []oddInput{
	{"latin-1", proofIgnition("latin-1", ", \"note\": \"\xe9\""), "U+FFFD"},
	{"spec-1-key", proofIgnition("spec-1-key", `, "ignitionVersion": 1`), "no such key"},
	{
		"unit-path",
		strings.Replace(proofIgnition("unit-path", proofUnit), "[", `[{"path": "/etc/systemd/system/a.service"},`, 1),
		"2.15 or later",
	},
}

var ignitionThatFails = []oddInput{
	{"empty-object", "{}", "no ignition.version"},
	{"butane", "variant: fcos\nversion: 1.4.0\n", "Butane"},
	{"spec-1", `{"ignitionVersion": 1}`, "spec 1"},
	{"more-text", proofIgnition("more-text", "") + "{}", "more text"},
	{"last-comma", proofIgnition("last-comma", ","), "no comma"},
	{"comment", proofIgnition("comment", "/**/"), "no comments"},
	{"unit-name", proofIgnition("unit-name", strings.Replace(proofUnit, ".service", "", 1)), "unit extension"},
	ignitionWith("cut-off", "]}}", "]}", "cut off"),
	ignitionWith("short-version", "3.3.0", "3.3", "not a spec version"),
	ignitionWith("patch-version", "3.3.0", "3.3.1", "did you mean"),
	ignitionWith("spec-2-5", "3.3.0", "2.5.0", "no Ignition spec"),
	ignitionWith("octal", "420", "0644", "cannot begin with 0"),
	ignitionWith("mode-as-text", "420", `"420"`, "does not allow this JSON string"),
	ignitionWith("relative-path", "/proof", "proof", "path not absolute"),
	ignitionWith("scheme", "data:,", "dada:,", "invalid url scheme"),
	ignitionWith("same-path", "[", `[{"path": "/proof/same-path"},`, "duplicate"),
}

func TestRefusalsSpareWhatIgnitionBoots(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	forEachBoot(t, []string{"ignition"}, ignitionThatBoots, func(t *testing.T, client string, input oddInput) {
		expectWarning(t, input.text, input.says)
		equal(t, "the proof", s.expectSameProofs(t, client, input)[input.name], "ran")
	})
}

func TestRefusalsAreOfWhatIgnitionFailsOn(t *testing.T) {
	t.Parallel()
	forEachBoot(t, []string{"ignition"}, ignitionThatFails, func(t *testing.T, client string, input oddInput) {
		expectRefusal(t, input.text, input.says)
		left, exitCode := bootForProofs(t, client, input.text)
		equal(t, "Ignition's exit code", exitCode, 1)
		equal(t, "proofs", len(left), 0)
	})
}
