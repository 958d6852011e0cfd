package validate_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kindling/internal/agent"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/validate"
)

const marker = "zqxmark"

// richIgnition mixes the fields of specs 2 and 3. Each spec judges its own and warns of the rest.
const richIgnition = `{"ignition": {"version": "SPEC",
"config": {"merge": [{"source": "https://a/",
  "httpHeaders": [{"name": "a", "value": "b"}, {"name": "zqxmark", "value": "b"}]}],
 "append": [{"source": "https://a/",
  "httpHeaders": [{"name": "a", "value": "b"}, {"name": "zqxmark", "value": "b"}]}]},
"proxy": {"httpsProxy": "https://a/"}, "security": {"tls": {"certificateAuthorities": [{"source": "data:,a"}]}}},
"storage": {"disks": [{"device": "/dev/a", "partitions": [{"label": "a", "typeGuid": ""}]}],
 "raid": [{"name": "a", "level": "raid1", "devices": ["/dev/a"]}],
 "filesystems": [{"name": "a", "device": "/dev/b", "format": "ext4", "mount": {"device": "/dev/b", "format": "ext4"}},
  {"name": "zqxmark", "device": "/dev/c", "path": "/p"}],
 "luks": [{"name": "a", "device": "/dev/d", "clevis": {"tang": [{"url": "https://a/", "thumbprint": "a"}]}}],
 "files": [{"filesystem": "root", "path": "/a", "mode": 420,
  "contents": {"compression": "", "source": "data:,a", "verification": {"hash": "HASH"}}}],
 "links": [{"filesystem": "root", "path": "/b", "target": "/a"}]},
"systemd": {"units": [{"name": "a.service", "enabled": true, "contents": "[Unit]",
 "dropins": [{"name": "a.conf", "contents": "[Unit]"}]}]},
"networkd": {"units": [{"name": "a.network", "contents": "[Match]"}]},
"passwd": {"users": [{"name": "a", "sshAuthorizedKeys": ["a", "zqxmark"]}]}}`

func TestNoMessageQuotesTheConfig(t *testing.T) {
	messages := 0
	// Each match of the pattern is replaced in turn by each form, with the marker for @.
	try := func(text, pattern string, forms ...string) {
		for _, at := range regexp.MustCompile(pattern).FindAllStringIndex(text, -1) {
			for _, form := range forms {
				input := text[:at[0]] + strings.ReplaceAll(form, "@", marker) + text[at[1]:]
				got, err := validate.ValidateLiteral([]byte(input), "")
				said := fmt.Sprint(err, got.Warnings)
				if strings.Contains(strings.ToLower(said), marker) {
					t.Fatalf("%s in place of %s: %s", form, text[at[0]:at[1]], said)
				}
				if err != nil {
					messages++
				}
			}
		}
	}
	for _, spec := range []string{"2.0.0", "2.4.0", "3.5.0"} {
		text := strings.NewReplacer("SPEC", spec, "HASH", "sha512-"+strings.Repeat("0", 128)).Replace(richIgnition)
		try(text, `"[^"]*"`,
			`"@"`, `@`, `{"@": 1}`, `"http://a:@/"`, `"data:@"`, `"data:a/b;@,"`, `"data:,%@"`,
			`"[@"`, `"[a]\n@"`, `"a\"@: '"`, `"3.0.0-@"`, `"s3://a/b?versionId=;@"`, `"arn:@"`)
	}
	forms := []string{
		"@", "*@", "!@ a", "!!int @", "!@!a b", "&@ [*@]", "{@: 1, @: 2}",
		`"\@"`, "\n%@\n", "@: @: @", "\t@", "@/@", "|@", "\n@\n",
	}
	try(cc+"a: b\nc:\n  - d: [e]\n", `\w+`, forms...)
	mime := multipart(part("text/cloud-config", "a: b", "Content-Transfer-Encoding: 7bit"), gzipPart(script))
	try(mime, `[\w/-]+`, forms...)
	if messages < 1000 {
		t.Errorf("only %d inputs were refused, so the test shows little", messages)
	}
}

// FuzzCheck checks that every input is either refused, or gives a config that is accepted again as
// it is and survives a bundle.
func FuzzCheck(f *testing.F) {
	for text := range cleanConfigs {
		f.Add([]byte(text))
		f.Add([]byte(b64(gz(utf16(text)))))
	}
	for _, spec := range specs {
		f.Add([]byte(strings.Replace(richIgnition, "SPEC", spec, 1)))
	}
	for _, c := range slices.Concat(badCloudInit, goodCloudInit, oddCloudInit) {
		f.Add([]byte(c.input))
	}
	f.Add([]byte(multipart(part("text/plain", script+"é"))))
	f.Fuzz(func(t *testing.T, input []byte) {
		got, err := validate.ValidateLiteral(input, "")
		if err != nil {
			if refusal.ReasonOf(err) == "" {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		again, err := validate.ValidateLiteral(got.Data, got.Kind.Format)
		if err != nil || !bytes.Equal(again.Data, got.Data) {
			t.Fatalf("the result was refused or changed: %v", err)
		}
		p := provisioner.For(got.Kind.Format)
		opened, err := p.OpenBundle(p.RenderBundle(got, agent.Settings{Secret: "s"}))
		if err != nil || !bytes.Equal(opened.Config, got.Data) {
			t.Fatalf("the config did not survive a bundle: %v", err)
		}
	})
}
