package provisioner_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/testkit"
)

func pointer(kind machine.ConfigKind) provisioner.Pointer {
	p := provisioner.Pointer{Kind: kind, Endpoint: "https://boot.example/prefix", Token: "kdl1.boot.0.e30.a-b_c"}
	if kind.Format == machine.Ignition {
		p.Hash = provisioner.Hash(nil)
	}
	return p
}

func render(t testing.TB, p provisioner.Pointer) string {
	t.Helper()
	text, err := p.Render()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestIgnitionPointer(t *testing.T) {
	for _, spec := range specs {
		t.Run(spec, func(t *testing.T) {
			p := pointer(ignitionKind(spec))
			p.Network = network(t)
			text := render(t, p)
			hasHeaders := spec >= "3.1.0"
			// The validator refuses a pointer, which it knows by the token's prefix.
			requireValid(t, []byte(strings.Replace(text, "kdl1.", "other.", 1)), spec)
			inHeader := strings.Contains(text, "Bearer "+p.Token)
			inURL := strings.Contains(text, "?token="+p.Token)
			if inHeader != hasHeaders || inURL == hasHeaders {
				t.Errorf("the token belongs in a header from 3.1, and in the URL before: %s", text)
			}
			if !hasHeaders {
				p.Network = machine.Network{}
			}
			got, err := provisioner.ParsePointer([]byte(text))
			got.Kind.Spec = spec // a pointer may be written in an older spec than its config
			if err != nil || !reflect.DeepEqual(got, p) {
				t.Errorf("got %+v, %v; want %+v", got, err, p)
			}
		})
	}
}

func TestTextPointers(t *testing.T) {
	const url = "https://boot.example/prefix/v1/boot?token=kdl1.boot.0.e30.a-b_c\n"
	for format, want := range map[string]string{machine.CloudInit: "#include-once\n" + url, machine.Raw: url} {
		p := pointer(machine.ConfigKind{Format: format})
		if got := render(t, p); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
		withWindowsLineEnds := strings.ReplaceAll(want, "\n", " \r\n")
		got, err := provisioner.ParsePointer([]byte(withWindowsLineEnds))
		if err != nil || !reflect.DeepEqual(got, p) {
			t.Errorf("got %+v, %v; want %+v", got, err, p)
		}
	}
}

func TestPointerSizeLimit(t *testing.T) {
	p := pointer(ignitionKind("3.4.0"))
	p.Token += strings.Repeat("a", 16384-len(render(t, p)))
	render(t, p)
	p.Token += "a"
	large := pointer(p.Kind)
	large.Network.CA = strings.Repeat(testkit.Certificate(t), 50)
	for _, p := range []provisioner.Pointer{p, large} {
		if _, err := p.Render(); refusal.ReasonOf(err) != refusal.TooLarge || !strings.Contains(err.Error(), "`ca`") {
			t.Errorf("got %v", err)
		}
	}
}

var notPointers = []string{
	"", "null", "{}", "#cloud-config\n",
	"https://a.example/v1/boot",
	"https://a.example/other?token=a",
	"ftp://a.example/v1/boot?token=a",
	"#include\nhttps://a.example/v1/boot?token=a",
	`{"ignition":{"version":"3.1.0","config":{"merge":[{"source":"data:,a"}]}}}`,
}

func TestWhatIsNotAPointer(t *testing.T) {
	for _, text := range notPointers {
		if _, err := provisioner.ParsePointer([]byte(text)); !errors.Is(err, provisioner.ErrNotPointer) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzParsePointer(f *testing.F) {
	for kind := range samples() {
		f.Add(render(f, pointer(kind)))
	}
	for _, text := range notPointers {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := provisioner.ParsePointer([]byte(text))
		if err == nil && (p.Token == "" || p.Kind.Format == "" || !strings.HasPrefix(p.Endpoint, "http")) {
			t.Errorf("a pointer that cannot be fetched: %+v", p)
		}
	})
}
