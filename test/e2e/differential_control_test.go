//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
)

const controlConfig = `#cloud-config
bootcmd:
  - echo one >>/trace; echo two >>/trace
  - ln -sf target /etc/link
  - echo same >/etc/text
  - touch /etc/mode; chmod 600 /etc/mode
  - touch /etc/lost
  - touch /etc/untouched
  - if [ -e /etc/booted ]; then touch /etc/later; fi; touch /etc/booted
runcmd: [exit 0]
`

// The pointer here leads to a config that was changed in each way that the comparison must notice.
func TestDifferentialNoticesDifferences(t *testing.T) {
	t.Parallel()
	changed := strings.NewReplacer(
		"echo one >>/trace; echo two", "echo two >>/trace; echo one",
		"-sf target", "-sf other",
		"echo same", "echo other",
		"chmod 600", "chmod 640",
		"/etc/lost", "/etc/added",
		"touch /etc/later", ":",
		"exit 0", "exit 1",
	).Replace(controlConfig)
	s := startServe(t, t.TempDir())
	pointer := s.create("node", changed)
	tr := trial{provisioner: cloudInitPeers[0]}
	direct := tr.bootTwice(t, controlConfig)
	pointed := tr.bootTwice(t, pointer)

	const instance = "/var/lib/cloud/instances/i-first/"
	want := []string{
		"/etc/added", "/etc/link", "/etc/lost", "/etc/mode", "/etc/text", traceFile,
		resultFile, instance + "cloud-config.txt", instance + "scripts/runcmd", warningsKey, exitCodeKey,
	}
	first := differences(direct[0], pointed[0])
	equal(t, "the differences after boot 1", strings.Join(first, "\n"), strings.Join(want, "\n"))
	second := differences(direct[1], pointed[1])
	equal(t, "the file of boot 2 is among its differences", slices.Contains(second, "/etc/later"), true)
}
