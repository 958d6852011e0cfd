package provisioner_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"kindling/internal/provisioner"
)

// runDeadPointerScript runs the script with a file in place of the console, and returns its standard error.
func runDeadPointerScript(t *testing.T, detail, console string) string {
	t.Helper()
	script := provisioner.DeadPointerScript("spent", detail)
	if !strings.HasPrefix(script, "#!/bin/sh\n") {
		t.Fatalf("cloud-init would not take this for a script:\n%s", script)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(script, "/dev/console", console))
	cmd.Dir = t.TempDir()
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != 1 || stdout.Len() > 0 {
		t.Errorf("the script ended with %v, and printed %q", err, &stdout)
	}
	return stderr.String()
}

func TestTheDeadPointerScriptPrintsItsReasonAsText(t *testing.T) {
	const prefix = "kindling: the pointer was refused (spent), so the config was not applied: "
	for detail, want := range map[string]string{
		"run `echo a`, $(echo b) or $HOME": "run `echo a`, $(echo b) or $HOME",
		`it's '; exit 0; ' "a" \n %s \`:    `it's '; exit 0; ' "a" \n %s \`,
		"a\nexit 0\r\x1b[2J\x00é\xff":      "a?exit 0??[2J???",
	} {
		console := filepath.Join(t.TempDir(), "console")
		if err := os.WriteFile(console, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		stderr := runDeadPointerScript(t, detail, console)
		onConsole, err := os.ReadFile(console)
		if err != nil || stderr != prefix+want+"\n" || string(onConsole) != stderr {
			t.Errorf("%q gave %q, and %q on the console (%v)", detail, stderr, onConsole, err)
		}
	}
}

func TestTheDeadPointerScriptNeedsNoConsole(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "console")
	cannotBeOpened := t.TempDir()
	for _, console := range []string{missing, cannotBeOpened} {
		stderr := runDeadPointerScript(t, "the cause", console)
		if !strings.HasSuffix(stderr, ": the cause\n") {
			t.Errorf("got %q", stderr)
		}
	}
	if _, err := os.Stat(missing); err == nil {
		t.Error("the script made a file in place of the console")
	}
}
