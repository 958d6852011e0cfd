package cli_test

import (
	"strings"
	"testing"

	. "kindling/internal/testkit"
)

func TestCheckWarnsOfASecondFetchAndKnowsTemplates(t *testing.T) {
	t.Parallel()
	s := &shell{t: t}
	for config, warns := range map[string]bool{
		`{"ignition":{"version":"3.3.0"},"kernelArguments":{"shouldExist":["quiet"]}}`:    true,
		`{"ignition":{"version":"3.9.0"},"kernelArguments":{"shouldNotExist":["quiet"]}}`: true,
		`{"ignition":{"version":"3.3.0"},"kernelArguments":{}}`:                           false,
	} {
		if got := s.pipe(config).run(0, "check -").stderr; strings.Contains(got, "kernelArguments") != warns {
			t.Errorf("%s: %q", config, got)
		}
	}
	template := s.pipe("#cloud-config\nhostname: @@machine.name@@\n")
	template.run(1, "check -")
	template.run(0, "check - --template")
}

func TestEveryCommandThatReadsAConfigTakesNoCheck(t *testing.T) {
	t.Parallel()
	s, _ := startServe(t, t.TempDir())
	broken := s.pipe(CloudInit + "runcmd: [\n")
	for _, line := range []string{"check -", "machine create a --config -", "fleet apply f --config -"} {
		broken.run(1, line)
		Contains(t, broken.run(0, line+" --no-check").stderr, "not checked", "--no-check")
	}
	Contains(t, broken.run(0, "check - --no-check").stdout, "not checked: cloud-init")
}
