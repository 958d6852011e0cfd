package validate_test

import (
	"fmt"
	"strings"
	"testing"

	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/validate"
)

const cc = "#cloud-config\n"

var goodCloudInit = []verdict{
	{"tabs where PyYAML allows them", cc + "a: \"x\ty\" # c\td\nb: |\n  \tx\n  y\tz\n", ""},
	{"aliases", cc + "a: &a {x: 1}\nb:\n  <<: *a\nc: *a\n", ""},
	{"document markers", cc + "---\na: 2024-02-29\n...\n", ""},
	{"tags", cc + "a: !!binary aGk=\nb: !!str 1\nc: !!bool yes\n", ""},
	{"URL in a flow list", cc + "runcmd:\n - [ls, http://a.example/b]\n", ""},
	{"escapes", cc + `{"a": "\/b\\'", c: 'd\', e: f\'}`, ""},
	{"YAML 1.2", cc + "%YAML 1.2\n---\na: 2024-01-01T10:00:00Z\n", ""},
	{"no settings", cc, "no settings"},
	{"repeated key", cc + "a: 1\na: 2\n", "line 3 repeats the key of line 2"},
	{"Jinja", "## template: jinja\n#cloud-config\na: {{ v1.region }}\n", "not validated"},
	{"archive", "#cloud-config-archive\n- type: text/cloud-config\n  content: 'a: 1'\n- |\n  #!/bin/sh\n  \tls\n", ""},
	{
		"mixed line ends",
		mimeHead + crlf(part("text/cloud-config", cloudConfig)) + part("text/x-shellscript", script) + "--B--",
		"",
	},
	{
		"unquoted boundary",
		"Content-Type: multipart/mixed;\n boundary===B==\n\n--==B==\n\n" + script + "--==B==--\n",
		"",
	},
	{"mbox line", "From nobody Thu Jan  1 00:00:00 1970\n" + multipart(part("text/plain", script)), ""},
	{
		"no empty line before a known first line",
		mimeHead + "--B\nContent-Type: text/cloud-config\n" + cloudConfig + "--B--\n",
		"",
	},
	{"open last boundary", mimeHead + part("text/plain", script) + "--B\n", "does not end in --"},
	{"remark before the parts", mimeHead + "This is MIME.\n" + part("text/plain", script) + "--B--\n", ""},
	{"nested", multipart(part("multipart/mixed; boundary=C", "--C\n\n"+script+"--C--")), ""},
	{"one part alone", "MIME-Version: 1.0\nContent-Type: text/cloud-config\n\na: 1\n", ""},
	{"compressed part", multipart(gzipPart(cloudConfig)), ""},
	{"encoding without effect", multipart(part("text/plain", script, "Content-Transfer-Encoding: utf-8")), ""},
	{"unknown type", multipart(part("text/yaml", cloudConfig)), "MIME part 1: cloud-init ignores"},
	{"most parts", multipart(strings.Repeat(part("text/plain", script), 200)), ""},
}

// oddCloudInit is what cloud-init boots, though it looks like a mistake.
var oddCloudInit = []verdict{
	{"colon that touches a bracket", cc + "a: {b:[c], d:{e: f}, g:}\nh: i:[j]\n", ""},
	{"empty key in a list", cc + "a: [?, b, ?]\n", ""},
	{"unknown directive", cc + "%NOTE a\n---\nb: c\n", ""},
	{"damaged binary", cc + "a: !!binary aG*k=\n", "line 2: this !!binary value is not clean base64"},
	{"surrogate pair", cc + `a: "\ud83d\ude00"`, "line 2: cloud-init does not join"},
	{"no-break space", cc + "a:\n\u00a0\u00a0b: c\n", "line 3: a key holds a no-break"},
	{"alias of itself", cc + "a: &a [*a]\n", "25.1 fails"},
	{"tag of 22.4", cc + "a: !!python/unicode b\n", "25.1 would drop"},
	{"empty list", cc + "[]\n", "no settings"},
	{"bare CR", "#cloud-config\ra: b\r", "bare carriage return"},
	{"bare CR in MIME", strings.ReplaceAll(multipart(part("text/plain", cloudConfig)), "\n", "\r"), "not validated"},
	{"remark in an archive", "#cloud-config-archive\n- Ask first.\n- 'a: b'\n", "archive entry 1: it has no type"},
	{"CRLF after line 1", "#!/bin/sh\nls\r\n", "line 2 ends in CRLF"},
	{"CRLF in a per-boot script", multipart(part("text/x-shellscript-per-boot", crlf(script))), ""},
	{"Ctrl-Z", script + "\x1a", "Ctrl-Z"},
	{"NUL", script + "exit\n\x00", "NUL byte"},
	{"empty script", multipart(part("text/x-shellscript", "")), "MIME part 1: the script is empty"},
	{"no part", multipart(), "has no part"},
	{"one script twice", multipart(namedScript(script), namedScript(script)), "filename of part 1"},
	{
		"one filename for two launch indexes",
		multipart(namedScript(script, "Launch-Index: 0"), namedScript(script+"ls", "Launch-Index: 1")),
		"",
	},
	{
		"stray character in base64",
		multipart(part("text/plain", "*"+b64(script), "Content-Transfer-Encoding: base64")),
		"holds other characters",
	},
	{"uuencode", multipart(part("text/plain", "begin 644 a", "Content-Transfer-Encoding: uue")), "not validated"},
	{"broken header that hides nothing", multipart("--B\nA remark.\n"), "line 5: the MIME headers are broken"},
	{"open inner boundary", multipart(part("multipart/mixed; boundary=C", "--C\n\n"+script)), "is missing"},
}

func namedScript(text string, headers ...string) string {
	return part("text/x-shellscript", text, append(headers, `Content-Disposition: attachment; filename="a"`)...)
}

var badCloudInit = []verdict{
	{"syntax", cc + "a: 1\nb: c: d\n", "line 3: the YAML is not valid"},
	{
		"indentation",
		cc + "a: 1\nb: 2\nruncmd:\n  - a\n - b\n",
		"line 6: the YAML is not valid: did not find expected key",
	},
	{
		"open list",
		cc + "a: 1\nc: [x, y\nd: 4\n",
		"line 4: the YAML is not valid: did not find expected ',' or ']', in what begins on line 3",
	},
	{"open quote", cc + "a: 1\nb: 'c\nd: 4\n", "in what begins on line 3"},
	{"no key", cc + "a: 1\n: b\n", "line 3: the YAML is not valid: did not find expected key"},
	{"mistake after many values", cc + "a:\n" + strings.Repeat("  - b\n", 30_000) + " - c\n", "line 30003: the YAML"},
	{"character that has no position", cc + "a: \uffff\n", "line 1 or a later one: the YAML is not valid"},
	{"first character of a part", multipart(part("text/cloud-config", "@")), "part 1: line 1: the YAML is not valid"},
	{"comment on a block's mark", cc + "a: |2-# b\n  c\n", "line 2: the YAML is not valid"},
	{"binary without padding", cc + "a: !!binary aGk\n", "does not fit"},
	{"colon before a brace", cc + "a: {b: c:}\n", "line 2: the YAML is not valid"},
	{"tab as indentation", cc + "a:\n\t- b\n", "line 3"},
	{"tab after a colon", cc + "a:\tb\n", "line 2: cloud-init allows a tab only"},
	{"tab at a line's end", cc + "a: b\t\n", "line 2: cloud-init allows a tab only"},
	{"tab after quotes", cc + "a: 'b'\t\n", "line 2 has a tab"},
	{"tab after a backslash", cc + "a: b\\\tc\n", "line 2: cloud-init allows a tab only"},
	{"number with no digit", cc + "a: 0x_\n", "line 2: cloud-init takes this value for a number"},
	{"time zone", cc + "a: 2024-01-01T10:00:00+24:00\n", "for a date"},
	{"control character", cc + "a: \x1b\n", "line 2: "},
	{"list", cc + "- a\n", "must be a mapping"},
	{"two documents", cc + "a: 1\n---\nb: 2\n", "line 3: a second YAML document"},
	{"empty first document", cc + "---\n---\nb: 2\n", "a second YAML document"},
	{"tag", cc + "a: !Ref b\n", "line 2: cloud-init does not know this YAML tag"},
	{"wrong tag", cc + "a: !!int b\n", "does not fit"},
	{"tag of another kind", cc + "a: !!map b\n", "does not fit"},
	{"escaped apostrophe", cc + `a: "it\'s"`, "line 2: the YAML is not valid: found unknown escape"},
	{"time", cc + "a: 2024-01-01 25:00:00\n", "for a date"},
	{"no-break space after a key", cc + "a:\u00a0b\nc: d\n", "line 2 has a no-break space"},
	{"placeholder", cc + "a: {{ b }}\n", "placeholder"},
	{"equals sign", cc + "runcmd:\n - [test, a, =, b]\n", "line 3: cloud-init takes this value for a YAML operator"},
	{"date", cc + "a: 2025-02-30\n", "for a date"},
	{"repeated anchor", cc + "a: &x 1\nb: &x 2\n", "line 3: cloud-init needs each &anchor"},
	{"unknown anchor", cc + "a: 1\nb: *x\n", "line 3: "},
	{"merge of text", cc + "a:\n  <<: b\n", "merges only"},
	{"archive entry", "#cloud-config-archive\n- content: 'a: b: c'\n", "archive entry 1: "},
	{"script in MIME with bare CR", strings.ReplaceAll(multipart(part("text/plain", script)), "\n", "\r"), "bare"},
	{"two carriage returns", crlf(crlf(script)), "two carriage returns"},
	{"script without #!", multipart(part("text/x-shellscript", "ls")), "must begin with #!"},
	{
		"NodeConfig",
		multipart(part("text/plain", script), part("application/node.eks.aws", "kind: NodeConfig")),
		"MIME part 2: EKS's nodeadm",
	},
	{"other boundary", mimeHead + "--C\n\n" + script + "--C--\n", "has no part"},
	{"no boundary", "Content-Type: multipart/mixed\n\n", "needs a boundary"},
	{
		"part after the end",
		multipart(part("text/plain", script)) + part("text/plain", script),
		"after the last MIME boundary",
	},
	{
		"part before the start",
		mimeHead + cloudConfig + part("text/plain", script) + "--B--\n",
		"line 4: cloud-init would drop",
	},
	{"broken header", multipart(part("text/plain", script, "Name value")), "line 6: the MIME headers are broken"},
	{"bad base64", multipart(part("text/plain", "!", "Content-Transfer-Encoding: base64")), "encode it again"},
	{
		"space after base64",
		multipart(part("text/plain", b64(script), "Content-Transfer-Encoding: base64 ")),
		"encode it again",
	},
	{"mark in a part", multipart(part("text/plain", "\ufeff"+script)), "byte-order mark"},
	{"bad YAML in a part", multipart(gzipPart(cc + "- a")), "MIME part 1: line 2"},
	{"compressed non-ASCII", multipart(gzipPart(script + "é€")), "uncompressed"},
	{"one filename twice", multipart(namedScript(script), namedScript(script+"ls")), "filename of part 1"},
}

func TestGoodCloudInit(t *testing.T) { accepts(t, goodCloudInit) }
func TestOddCloudInit(t *testing.T)  { accepts(t, oddCloudInit) }
func TestBadCloudInit(t *testing.T)  { refuses(t, refusal.InvalidConfig, badCloudInit) }

func TestCloudInitLimits(t *testing.T) {
	laughs, nested := cc+"a0: &a0 x\n", "\n"+script
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for i := range 6 {
		nested = fmt.Sprintf("Content-Type: multipart/mixed; boundary=n%d\n\n--n%[1]d\n%s\n--n%[1]d--\n", i, nested)
	}
	refuses(t, refusal.InvalidConfig, []verdict{
		{"aliases", laughs, "counting what aliases stand for"},
		{"depth", cc + "a: " + strings.Repeat("[", 101) + strings.Repeat("]", 101), "100 levels"},
		{"values", cc + "a: [" + strings.Repeat("a,", 2_000_000) + "]", "separators"},
		{"parts", multipart(strings.Repeat(part("text/plain", script), 201)), "more than 200 parts"},
		{"MIME depth", nested, "at most 5 deep"},
		{
			"compressed parts",
			multipart(strings.Repeat(gzipPart(script+strings.Repeat("#", 3<<20)), 2)),
			"MIME part 2: decompressed",
		},
	})
}

func TestRepairsTouchNothingElse(t *testing.T) {
	other, text := part("text/plain", cloudConfig, "x-odd:  kept"), script+"echo é€\n"
	for input, want := range map[string]string{
		"\n " + script:                script,
		mimeHead + "--B\n\n" + script: mimeHead + "--B\n\n" + script + "--B--\n",
		mimeHead + "--B\n\n#!/bin/sh": mimeHead + "--B\n\n#!/bin/sh\n--B--\n",
		multipart(other, part("text/plain", text, "Content-Transfer-Encoding: 8bit"), other): multipart(
			other, part("text/plain", b64(text), "Content-Transfer-Encoding: base64"), other),
	} {
		got, err := validate.ValidateLiteral([]byte(input), "")
		if err != nil || string(got.Data) != want || len(got.Warnings) != 1 {
			t.Errorf("got %q, %q, %v; want %q and one warning", got.Data, got.Warnings, err, want)
		}
	}
}

func TestTemplateGetsItsLastBoundary(t *testing.T) {
	template := mimeHead + part("text/plain", script+"echo @@machine.name@@")
	type prepareFunc func([]byte, string, bool) (provisioner.Config, error)
	for _, prepare := range []prepareFunc{validate.Validate, validate.Unchecked} {
		got, err := prepare([]byte(template), "", true)
		if err != nil || string(got.Data) != template+"--B--\n" {
			t.Errorf("got %q, %v", got.Data, err)
		}
	}
}
