package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kindling/internal/cli"
	. "kindling/internal/testkit"
)

// shell runs commands in this process, with an environment and a standard input.
type shell struct {
	t     *testing.T
	env   map[string]string
	stdin string
}

type output struct{ stdout, stderr string }

func shellAt(t *testing.T, endpoint, adminToken string) *shell {
	return &shell{t: t, env: map[string]string{"KINDLING_ENDPOINT": endpoint, "KINDLING_ADMIN_TOKEN": adminToken}}
}

func shellFor(w *World) *shell { return shellAt(w.T, w.Admin.Endpoint(), w.Folder.AdminToken) }

// pipe returns a copy of the shell whose commands read stdin.
func (s shell) pipe(stdin string) *shell {
	s.stdin = stdin
	return &s
}

func (s *shell) getenv(name string) string { return s.env[name] }

// run runs a command line, split at spaces and followed by any more arguments. It ends the test unless
// the command exits with wantCode, and fails the test if a secret reaches standard error.
func (s *shell) run(wantCode int, line string, more ...string) output {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	env := cli.Env{Stdin: strings.NewReader(s.stdin), Stdout: &stdout, Stderr: &stderr, Getenv: s.getenv}
	code := cli.Run(s.t.Context(), append(strings.Fields(line), more...), env)
	if code != wantCode {
		s.t.Fatalf("kindling %s exited %d, want %d\n%s%s", line, code, wantCode, &stdout, &stderr)
	}
	if strings.Contains(stderr.String(), Marker) || strings.Contains(stderr.String(), "kdl1.") {
		s.t.Errorf("kindling %s put a secret on standard error: %s", line, &stderr)
	}
	return output{stdout.String(), stderr.String()}
}

// runJSON runs a command that must succeed with --json, and decodes its result.
func runJSON[T any](s *shell, line string) T {
	s.t.Helper()
	stdout := s.run(0, line+" --json").stdout
	var result T
	Check(s.t, json.Unmarshal([]byte(stdout), &result))
	return result
}

// expectNone fails the test if the list command of any of the groups lists something.
func (s *shell) expectNone(groups ...string) {
	s.t.Helper()
	for _, group := range groups {
		if listed := s.run(0, group+" list --json").stdout; listed != "[]\n" {
			s.t.Errorf("%s list has %s", group, listed)
		}
	}
}

func tempFile(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}
