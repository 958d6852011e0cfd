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
	for name, c := range map[string]struct{ path, want string }{
		"a file with no end":                 {"/dev/zero", "4 MiB"},
		"2 GiB of gzip":                      {tempFile(t, strings.Repeat(bomb.String(), 128)), "4 MiB"},
		"nested JSON":                        {tempFile(t, strings.Repeat(`{"":`, million)), "100 levels"},
		"many JSON values":                   {tempFile(t, `{"":[`+strings.Repeat("0,", 2*million)+"0]}"), "250000"},
		"nested YAML":                        {tempFile(t, "#cloud-config\na: "+strings.Repeat("[", 200)+strings.Repeat("]", 200)), "100 levels"},
		"YAML nested further":                {tempFile(t, "#cloud-config\na: "+strings.Repeat("[", 4*million)), "limit"},
		"many YAML values":                   {tempFile(t, "#cloud-config\na:\n"+strings.Repeat("- a\n", million)), "250000"},
		"a fault after the most YAML values": {tempFile(t, "#cloud-config\na: {"+strings.Repeat("a,", 249_000)+"]\n"), "not valid"},
		"YAML aliases":                       {tempFile(t, aliases), "aliases"},
		"MIME parts":                         {tempFile(t, "Content-Type: multipart/mixed; boundary=b\n\n"+strings.Repeat("--b\n\n#!/a\n", 400_000)+"--b--\n"), "200"},
	} {
		t.Run(name, func(t *testing.T) {
			// This caps the heap. A cap on the address space would stop Go from starting.
			r := run(t, program(nil, "sh", "-c", `ulimit -d 262144 && exec "$@"`, "sh", binDir+"/kindling", "check", c.path)).exits(t, 1)
			contains(t, "the refusal", r.stderr, c.want)
		})
	}
}
