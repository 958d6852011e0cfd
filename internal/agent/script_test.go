//go:build linux

package agent_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kindling/internal/agent"
)

// everyAgent returns the script for each provisioner and each set of options, by a description of them.
func everyAgent() map[string]string {
	scripts := map[string]string{}
	for bits := range 1 << 7 {
		has := func(bit int) bool { return bits&(1<<bit) != 0 }
		s := agent.Settings{HasTrust: has(0), TPM: has(1), Sealed: has(2), AwaitsFiles: has(3)}
		if has(4) {
			s.Cluster = "c"
			s.RefreshSecrets = s.AwaitsFiles
		}
		if has(5) {
			s.Scrub = []string{"filesystem"}
		}
		if has(6) {
			s.SigningRegion = "r"
		}
		for _, provisioner := range []string{"ignition", "cloud-init"} {
			scripts[fmt.Sprintf("%s %+v", provisioner, s)] = s.Files(provisioner)[0].Text
		}
	}
	return scripts
}

var (
	sharedName    = regexp.MustCompile(`\$\{?([A-Z][A-Z_]+)`)
	setSharedName = regexp.MustCompile(`\b([A-Z][A-Z_]+)=`)
)

// An `#if` can leave a block with no command, or a variable that is read and never set.
func TestEveryAgentIsAWholeProgram(t *testing.T) {
	t.Parallel()
	namesSetIn := func(script string) map[string]bool {
		names := map[string]bool{}
		for _, match := range setSharedName.FindAllStringSubmatch(script, -1) {
			names[match[1]] = true
		}
		return names
	}
	parts, err := filepath.Glob("script/*.sh")
	check(t, err)
	var source string
	for _, part := range parts {
		source += readFile(t, part)
	}
	setInSource := namesSetIn(source)
	for options, script := range everyAgent() {
		parse := exec.CommandContext(t.Context(), "sh", "-n")
		parse.Stdin = strings.NewReader(script)
		if out, err := parse.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", options, err, out)
		}
		set := namesSetIn(script)
		for _, match := range sharedName.FindAllStringSubmatch(script, -1) {
			if setInSource[match[1]] && !set[match[1]] {
				t.Fatalf("%s: %s is read and never set", options, match[1])
			}
		}
	}
}

func TestAnAgentHasOnlyThePartsThatItsOptionsNeed(t *testing.T) {
	plain := agent.Settings{}.Files("ignition")[0].Text
	for function, settings := range map[string]agent.Settings{
		"command_directory":        {Cluster: "c"},
		"aws_proof_prepare":        {SigningRegion: "r"},
		"answer_tpm_challenge":     {HasTrust: true},
		"try_bind_attestation_key": {TPM: true},
		"write_secret_files":       {AwaitsFiles: true},
		"write_sealed_files":       {Sealed: true},
		"swap_secret_files":        {AwaitsFiles: true, RefreshSecrets: true},
		"scrub_filesystem":         {Scrub: []string{"filesystem"}},
	} {
		equal(t, "whether a plain agent has "+function, strings.Contains(plain, function), false)
		script := settings.Files("ignition")[0].Text
		equal(t, "whether its own agent has "+function, strings.Contains(script, "\n"+function+"() {"), true)
		equal(t, "whether that has cloud-init's steps", strings.Contains(script, "wait_for_cloud_init"), false)
	}
}

var (
	functionStart = regexp.MustCompile(`^(\w+)\(\) \{$`)
	assignment    = regexp.MustCompile(`(?:^\t*|[')] )([a-z_]+)=|\bfor ([a-z_]+) in\b|\bread -r ([a-z_ ]+)`)
)

// sh has no local variables, and shellcheck does not notice when two functions use the same name.
func TestNoNameHasTwoOwners(t *testing.T) {
	parts, err := filepath.Glob("script/*.sh")
	check(t, err)
	owners := map[string]string{} // a function or a part, by the name that it defines
	claim := func(name, owner, part string) {
		earlier, taken := owners[name]
		if !taken {
			owners[name] = owner
		} else if earlier != owner && earlier != part {
			t.Errorf("%s is set by both %s and %s", name, earlier, owner)
		}
	}
	for _, part := range parts {
		owner := part
		for line := range strings.SplitSeq(readFile(t, part), "\n") {
			if start := functionStart.FindStringSubmatch(line); start != nil {
				owner = start[1]
				claim(owner+"()", part, part)
			} else if line == "}" {
				owner = part
			}
			for _, match := range assignment.FindAllStringSubmatch(line, -1) {
				for name := range strings.FieldsSeq(strings.Join(match[1:], " ")) {
					if name != "_" {
						claim(name, owner, part)
					}
				}
			}
		}
	}
	equal(t, "the owner of a known variable", owners["pause"], "retry")
}
