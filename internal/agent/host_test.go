//go:build linux

// These tests run the agent with the real sh and curl against the real handlers. They write only
// to temporary folders and reach only their own servers, so they are safe to run as root. Scrubbing
// and the installer use fixed paths, and test/e2e runs those in a chroot.
package agent_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kindling/internal/agent"
)

// The agent's exit statuses.
const (
	done       = 0
	refused    = 1
	wrongUsage = 2
	tryAgain   = 75
)

const (
	pastTheWindow = 31 * time.Minute
	// shortHold ends after five tries at most. The pauses take no time here, but the agent gives up
	// when the next one, of 15 seconds by then, would outlast the hold.
	shortHold = "15"
	// secretMarker is in every secret that the tests make up.
	secretMarker = "s3cr3t-5eed"
)

// tools are all the programs that the agent finds on its PATH. testdata/tool.sh stands in for each.
var tools = strings.Fields(`base64 cat chgrp chmod chown curl cut dirname flock grep head id install ip ln ls mkdir
	mktemp mv od readlink rm rmdir sed sha256sum sleep sort stat sync tail timeout tr uname wc`)

// host is one machine, whose /etc/kindling is a temporary folder.
type host struct {
	t       *testing.T
	root    string
	dir     string // stands for /etc/kindling
	gateway *gateway

	metadataURL      string
	metadataRequests atomic.Int64

	output  string   // of every run so far
	secrets []string // what must be in no output, command line or environment
}

// newHost creates a machine, fetches its bundle and installs the agent from it.
func newHost(s *service, name string, o options) *host {
	s.t.Helper()
	return newHostWith(s, s.createAndFetch(name, o))
}

// newHostWith installs the agent from a bundle's files.
func newHostWith(s *service, files agent.Installed) *host {
	t := s.t
	t.Helper()
	h := &host{t: t, root: t.TempDir(), gateway: newGateway(t, s.url()), secrets: []string{secretMarker}}
	h.dir = filepath.Join(h.root, "kindling")
	for _, folder := range []string{"kindling", "bin", "logs", "tmp"} {
		check(t, os.Mkdir(filepath.Join(h.root, folder), 0o755))
	}
	for _, tool := range tools {
		h.addTool(tool)
	}
	metadata := httptest.NewServer(http.HandlerFunc(h.serveMetadata))
	t.Cleanup(metadata.Close)
	h.metadataURL = metadata.URL

	h.install(files)
	t.Cleanup(h.checkNothingLeaked)
	return h
}

func (h *host) addTool(name string) {
	h.t.Helper()
	standIn, err := filepath.Abs("testdata/tool.sh")
	check(h.t, err)
	check(h.t, os.Symlink(standIn, filepath.Join(h.root, "bin", name)))
}

// install writes a bundle's files into the host's folder, and points the agent at the gateway.
func (h *host) install(files agent.Installed) {
	h.t.Helper()
	for path, contents := range files {
		if name, ok := strings.CutPrefix(path, "/etc/kindling/"); ok {
			h.write(name, string(contents))
		}
	}
	settings := h.read("agent.env")
	if !strings.Contains(settings, "provisioner='ignition'\n") || strings.Contains(settings, "scrub=") {
		h.t.Fatalf("with these settings the agent could write to this computer's console or files:\n%s", settings)
	}
	h.write("agent.env", settings+"endpoint="+agent.ShellQuote(h.gateway.url)+"\n")
	h.secrets = append(h.secrets, files.Secret())
}

// result is what one run of the agent did.
type result struct {
	stdout, stderr string
	requests       []string
}

// run runs the agent, and ends the test unless it exits with the status.
func (h *host) run(status int, args ...string) result {
	h.t.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		h.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", append([]string{filepath.Join(h.dir, "agent")}, args...)...)
	cmd.Dir = h.root
	// Nothing is inherited, so no proxy variable and no AWS setting reaches the agent.
	cmd.Env = []string{
		"PATH=" + filepath.Join(h.root, "bin"),
		"TMPDIR=" + filepath.Join(h.root, "tmp"),
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + h.metadataURL,
		"AWS_ENDPOINT_URL_STS=" + h.metadataURL,
		"GCE_METADATA_HOST=" + strings.TrimPrefix(h.metadataURL, "http://"),
		"TEST_LOGS=" + filepath.Join(h.root, "logs"),
		"TEST_REAL_PATH=" + os.Getenv("PATH"),
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second

	err := cmd.Run()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != status {
		h.t.Fatalf("agent %q: got %v, want exit status %d\n%s%s", args, err, status, &stdout, &stderr)
	}
	h.output += stdout.String() + stderr.String()
	return result{stdout.String(), stderr.String(), h.gateway.takeRequests()}
}

// runOffline runs the agent, which must make no request.
func (h *host) runOffline(status int, args ...string) result {
	h.t.Helper()
	r := h.run(status, args...)
	equalLines(h.t, fmt.Sprintf("the requests of agent %q", args), r.requests)
	return r
}

func (h *host) write(name, contents string) {
	h.t.Helper()
	check(h.t, os.WriteFile(filepath.Join(h.dir, name), []byte(contents), 0o600))
}

func (h *host) read(name string) string {
	h.t.Helper()
	return readFile(h.t, filepath.Join(h.dir, name))
}

func (h *host) has(name string) bool { return exists(filepath.Join(h.dir, name)) }

// state returns the path of one of the machine's state files, inside the host's folder.
func (h *host) state(name string) string {
	h.t.Helper()
	_, id := agent.Installed{"/etc/kindling/machine.env": []byte(h.read("machine.env"))}.Machine()
	return filepath.Join("state", id, name)
}

// expectState fails the test unless the machine has exactly these state files.
func (h *host) expectState(names ...string) {
	h.t.Helper()
	entries, err := os.ReadDir(filepath.Join(h.dir, h.state("")))
	check(h.t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	equalLines(h.t, "the state files", got, names...)
}

// commands returns the command lines of these tools, in the order in which they ran.
func (h *host) commands(names ...string) (lines []string) {
	h.t.Helper()
	for line := range strings.SplitSeq(readFile(h.t, filepath.Join(h.root, "logs", "commands")), "\n") {
		if tool, _, _ := strings.Cut(line, " "); slices.Contains(names, tool) {
			lines = append(lines, line)
		}
	}
	return lines
}

// checkNothingLeaked runs at the end of every test.
func (h *host) checkNothingLeaked() {
	keys, err := filepath.Glob(filepath.Join(h.dir, "state", "*", "key"))
	check(h.t, err)
	for _, path := range keys {
		h.secrets = append(h.secrets, readFile(h.t, path))
	}
	for place, text := range map[string]string{
		"the agent's output":   h.output,
		"a command line":       readFile(h.t, filepath.Join(h.root, "logs", "commands")),
		"a tool's environment": readFile(h.t, filepath.Join(h.root, "logs", "environments")),
	} {
		for _, secret := range h.secrets {
			if strings.Contains(text, secret) {
				h.t.Errorf("%s holds the secret %q", place, secret)
			}
		}
	}
	left, err := os.ReadDir(filepath.Join(h.root, "tmp"))
	check(h.t, err)
	equal(h.t, "the work folders that were left", len(left), 0)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func equalLines(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got\n%s\nwant\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is missing from:\n%s", want, text)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func expectMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	equal(t, "the mode of "+path, info.Mode().Perm().String(), want.String())
}
