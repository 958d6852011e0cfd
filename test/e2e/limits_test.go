//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
)

func TestInputPastALimitIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	var bomb bytes.Buffer
	w := gzip.NewWriter(&bomb)
	_, err := w.Write(make([]byte, 16<<20))
	check(t, err)
	check(t, w.Close())
	aliases := "#cloud-config\na0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	const million = 1_000_000
	var (
		nestedJSON = strings.Repeat(`{"":`, million)
		wideJSON   = `{"":[` + strings.Repeat("0,", 2*million) + "0]}"
		nestedYAML = "#cloud-config\na: " + strings.Repeat("[", 200) + strings.Repeat("]", 200)
		deeperYAML = "#cloud-config\na: " + strings.Repeat("[", 4*million)
		wideYAML   = "#cloud-config\na:\n" + strings.Repeat("- a\n", million)
		lateFault  = "#cloud-config\na: {" + strings.Repeat("a,", 249_000) + "]\n"
		mimeParts  = strings.Repeat("--b\n\n#!/a\n", 400_000)
		wideMIME   = "Content-Type: multipart/mixed; boundary=b\n\n" + mimeParts + "--b--\n"
	)
	for name, c := range map[string]struct{ path, want string }{
		"a file with no end":                 {"/dev/zero", "4 MiB"},
		"2 GiB of gzip":                      {tempFile(t, strings.Repeat(bomb.String(), 128)), "4 MiB"},
		"nested JSON":                        {tempFile(t, nestedJSON), "100 levels"},
		"many JSON values":                   {tempFile(t, wideJSON), "250000"},
		"nested YAML":                        {tempFile(t, nestedYAML), "100 levels"},
		"YAML nested further":                {tempFile(t, deeperYAML), "limit"},
		"many YAML values":                   {tempFile(t, wideYAML), "250000"},
		"a fault after the most YAML values": {tempFile(t, lateFault), "not valid"},
		"YAML aliases":                       {tempFile(t, aliases), "aliases"},
		"MIME parts":                         {tempFile(t, wideMIME), "200"},
	} {
		t.Run(name, func(t *testing.T) {
			// This caps the heap. A cap on the address space would stop Go from starting.
			const withMemoryCap = `ulimit -d 262144 && exec "$@"`
			cmd := program(nil, "sh", "-c", withMemoryCap, "sh", binDir+"/kindling", "check", c.path)
			r := run(t, cmd).exits(t, 1)
			contains(t, "the refusal", r.stderr, c.want)
		})
	}
}
