package validate_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/validate"
)

const (
	cloudConfig = "#cloud-config\nruncmd:\n  - echo hello\n"
	script      = "#!/bin/sh\necho hello\n"
	mimeHead    = "Content-Type: multipart/mixed; boundary=\"B\"\nMIME-Version: 1.0\n\n"
)

var specs = strings.Fields("2.0.0 2.1.0 2.2.0 2.3.0 2.4.0 3.0.0 3.1.0 3.2.0 3.3.0 3.4.0 3.5.0")

// ignition makes a config that has the given fields on line 2.
func ignition(spec, fields string) string {
	return fmt.Sprintf("{\"ignition\": {\"version\": %q},\n%s}\n", spec, fields)
}

func part(mediaType, body string, headers ...string) string {
	return "--B\nContent-Type: " + strings.Join(append([]string{mediaType}, headers...), "\n") + "\n\n" + body + "\n"
}

func multipart(parts ...string) string { return mimeHead + strings.Join(parts, "") + "--B--\n" }

func gzipPart(text string) string {
	return part("application/x-gzip", b64(gz(text)), "Content-Transfer-Encoding: base64")
}

func b64(text string) string { return string(provisioner.AppendBase64Lines(nil, []byte(text))) }

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func gz(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func utf16(text string) string {
	out, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return out
}

// verdict is an input and a piece of the message that it must give.
type verdict struct{ name, input, says string }

// refuses requires each input to be refused for the reason, with the message that its case names.
func refuses(t *testing.T, reason refusal.Reason, cases []verdict) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			_, err := validate.ValidateLiteral([]byte(c.input), "")
			if refusal.ReasonOf(err) != reason || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v; want %s with %q", err, reason, c.says)
			}
		})
	}
}

// accepts requires each input to come back unchanged, with the warning that its case names or with none.
func accepts(t *testing.T, cases []verdict) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, err := validate.ValidateLiteral([]byte(c.input), "")
			if err != nil || string(got.Data) != c.input {
				t.Fatalf("refused or changed: %v", err)
			}
			if all := strings.Join(got.Warnings, "\n"); !strings.Contains(all, c.says) || c.says == "" && all != "" {
				t.Errorf("warnings %q; want %q", all, c.says)
			}
		})
	}
}

var cleanConfigs = map[string]machine.ConfigKind{
	ignition("3.4.0", `"passwd": {"users": [{"name": "zoë"}]}`): {Format: machine.Ignition, Spec: "3.4.0"},
	cloudConfig: {Format: machine.CloudInit},
	script:      {Format: machine.CloudInit},
	multipart(part("text/cloud-config", cloudConfig), part("text/x-shellscript", script)): {
		Format: machine.CloudInit, MIME: true,
	},
}

func TestCleanConfigComesBackByteForByte(t *testing.T) {
	for text, kind := range cleanConfigs {
		for _, input := range []string{text, crlf(text), strings.TrimSpace(text), text + "\n\n"} {
			got, err := validate.ValidateLiteral([]byte(input), kind.Format)
			if err != nil || got.Kind != kind || string(got.Data) != input || len(got.Warnings) > 0 {
				t.Errorf("%q: got %+v, %v", input, got, err)
			}
		}
	}
}

func TestWrappedConfigGivesTheCleanOne(t *testing.T) {
	for name, wrap := range map[string]func(string) string{
		"byte-order mark":    func(s string) string { return "\ufeff" + s },
		"gzip":               gz,
		"padded gzip":        func(s string) string { return gz(s) + "\x00\x00\x00" },
		"gzip in two pieces": func(s string) string { return gz(s[:5]) + gz(s[5:]) },
		"UTF-16":             utf16,
		"base64":             b64,
		"unpadded base64":    func(s string) string { return base64.RawStdEncoding.EncodeToString([]byte(s)) },
		"base64 of UTF-16":   func(s string) string { return b64(utf16(s)) },
		"all at once":        func(s string) string { return utf16(crlf(b64(gz("\ufeff" + s)))) },
	} {
		for text, kind := range cleanConfigs {
			got, err := validate.ValidateLiteral([]byte(wrap(text)), "")
			if err != nil || got.Kind != kind || string(got.Data) != text || len(got.Warnings) == 0 {
				t.Errorf("%s of %q: got %+v, %v", name, text, got, err)
			}
		}
	}
}

func TestWhatIsNotAConfigIsNamed(t *testing.T) {
	refuses(t, refusal.InvalidConfig, []verdict{
		{"empty", "", "empty"},
		{"blank", " \r\n", "empty"},
		{"only a mark", "\ufeff", "empty"},
		{"gzip of nothing", gz(""), "empty"},
		{"Butane", "variant: fcos\nversion: 1.5.0\n", "Butane"},
		{"Butane as JSON", `{"variant": "fcos", "version": "1.5.0"}`, "Butane"},
		{"empty object", "{}", "no ignition.version"},
		{"array", "[{}]", "JSON array"},
		{"quoted", `"{\"ignition\":{}}"`, "jq -r"},
		{"Talos", "version: v1alpha1\nmachine:\n  type: worker\n", "add `format: raw`"},
		{"NodeConfig", "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n", "nodeadm"},
		{"no first line", "runcmd:\n - ls\n", "#cloud-config"},
		{"document marker first", "---\n" + cloudConfig, "put that line first"},
		{"Markdown fence", "```json\n" + ignition("3.4.0", `"passwd": {}`) + "```\n", "text before the Ignition JSON"},
		{"Latin-1", "#cloud-config\na: \xe9\n", "line 2 is not UTF-8"},
		{"bare CR", "#!/bin/sh\recho\r", "carriage return"},
		{"cut-off gzip", gz(script)[:20], "cut off"},
		{"text after gzip", gz(script) + "\n", "damaged"},
		{"zip", "PK\x03\x04....", "zip"},
		{"UTF-32", "\xff\xfe\x00\x00{\x00\x00\x00", "line 1 is not UTF-8 text: save the file as UTF-8"},
		{"wrapped too often", gz(gz(gz(gz(gz(script))))), "more than 4 times"},
	})
}

func TestOwnPointerIsRefused(t *testing.T) {
	for _, kind := range []machine.ConfigKind{
		{Format: machine.Ignition, Spec: "2.2.0"},
		{Format: machine.Ignition, Spec: "3.4.0"},
		{Format: machine.CloudInit},
		{Format: machine.Raw},
	} {
		fields := provisioner.Pointer{Kind: kind, Endpoint: "https://boot.example", Token: "kdl1.boot.a.b.c"}
		pointer, err := fields.Render()
		if err != nil {
			t.Fatal(err)
		}
		refuses(t, refusal.InvalidConfig, []verdict{
			{"plain", pointer, "Kindling pointer"},
			{"wrapped", utf16(crlf(pointer)), "Kindling pointer"},
			{"as a part", multipart(part("text/plain", pointer)), "Kindling pointer"},
		})
	}
	accepts(t, []verdict{
		{
			"other merge",
			`{"ignition":{"version":"3.4.0","config":{"merge":[{"source":"https://a.example/v1/boot?token=x"}]}}}`,
			"",
		},
		{"other include", "#include-once\nhttps://a.example/x\n", ""},
	})
}

func TestFormat(t *testing.T) {
	for format, want := range map[string]refusal.Reason{
		"ignition": refusal.InvalidConfig,
		"butane":   refusal.InvalidRequest,
	} {
		if _, err := validate.ValidateLiteral([]byte(script), format); refusal.ReasonOf(err) != want {
			t.Errorf("format %s: got %v", format, err)
		}
	}
	got, err := validate.ValidateLiteral([]byte(gz(script)), machine.Raw)
	if err != nil || string(got.Data) != gz(script) {
		t.Errorf("a raw config was refused or unwrapped: %v", err)
	}
}

func TestMessagesNameFieldsOfTheRequest(t *testing.T) {
	for _, c := range []struct {
		input, format string
		template      bool
		says          string
	}{
		{script, "butane", false, "`format` is ignition, cloud-init or raw; leave it out"},
		{script, "ignition", false, "`format` says ignition, but the config is cloud-init: correct `format` or leave"},
		{"{}", "", false, "or `format: raw` for other JSON"},
		{"a = 1", "", false, "for any other kind of config add `format: raw`"},
		{"\xe9", "", false, "or add `format: raw` if it is meant to be binary"},
		{script, "", true, "`template` is set, but no placeholder"},
		{script, "", true, "or leave `template` out"},
		{script + "echo @@machine.name@@\n", "", false, "only for a fleet with `template` set"},
	} {
		got, err := validate.Validate([]byte(c.input), c.format, c.template)
		said := fmt.Sprint(err, got.Warnings)
		if !strings.Contains(said, c.says) || strings.Contains(said, "--") {
			t.Errorf("got %s; want %q and no flag", said, c.says)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	random := make([]byte, 10*provisioner.MaxConfig)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	got, err := validate.ValidateLiteral(random[:provisioner.MaxConfig], machine.Raw)
	if err != nil || !bytes.Equal(got.Data, random[:provisioner.MaxConfig]) {
		t.Errorf("at the limit: refused or changed: %v", err)
	}
	refuses(t, refusal.TooLarge, []verdict{
		{"one more", string(random[:provisioner.MaxConfig+1]), "4 MiB"},
		{"ten times more", string(random), "4 MiB"},
		{"gzip bomb", strings.Repeat(gz(strings.Repeat("#", 1<<20)), 2000), "without its gzip compression"},
	})
}
