package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/cli"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

// shell runs commands with an environment.
type shell struct {
	t     *testing.T
	env   map[string]string
	stdin string
}

type result struct{ stdout, stderr string }

func shellFor(w *World) *shell {
	return &shell{t: w.T, env: map[string]string{"KINDLING_ENDPOINT": w.Admin.Endpoint(), "KINDLING_ADMIN_TOKEN": w.Folder.AdminToken}}
}

func (s shell) pipe(stdin string) *shell {
	s.stdin = stdin
	return &s
}

func (s *shell) getenv(name string) string { return s.env[name] }

// run runs a command line, split at spaces, and ends the test unless it exits with the code.
func (s *shell) run(code int, line string, more ...string) result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	env := cli.Env{Stdin: strings.NewReader(s.stdin), Stdout: &stdout, Stderr: &stderr, Getenv: s.getenv}
	if got := cli.Run(s.t.Context(), append(strings.Fields(line), more...), env); got != code {
		s.t.Fatalf("kindling %s exited %d, want %d\n%s%s", line, got, code, &stdout, &stderr)
	}
	if strings.Contains(stderr.String(), Marker) || strings.Contains(stderr.String(), "kdl1.") {
		s.t.Errorf("kindling %s put a secret on standard error: %s", line, &stderr)
	}
	return result{stdout.String(), stderr.String()}
}

func asJSON[T any](s *shell, line string) (value T) {
	s.t.Helper()
	Check(s.t, json.Unmarshal([]byte(s.run(0, line+" --json").stdout), &value))
	return value
}

func file(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func TestDemo(t *testing.T) {
	s := &shell{t: t}
	Contains(t, s.run(0, "demo").stdout, "1. create", "2. fetch", "3. check in", "4. purge", "5. replay", "replay-refused")
	if own := s.run(0, "demo --config", file(t, CloudInit)).stdout; !strings.Contains(own, "#include-once") || strings.Contains(own, Marker) {
		t.Errorf("with a config of one's own:\n%s", own)
	}
	if got := asJSON[struct{ Machine api.Machine }](s.pipe("anything"), "demo --config - --format raw"); got.Machine.PurgedAt == nil {
		t.Errorf("got %+v", got)
	}
	Contains(t, s.pipe("variant: fcos\n").run(1, "demo --config -").stderr, "Butane")
}

func TestOneMachine(t *testing.T) {
	s := shellFor(New(t))
	pointer := s.pipe(Ignition).run(0, "machine create web-1 --config - --ttl 7d").stdout
	if again := s.run(0, "machine create web-1 --ttl 168h --config", file(t, Ignition)).stdout; again != pointer {
		t.Error("the same input printed another pointer")
	}
	Contains(t, s.run(3, "machine wait web-1 --timeout 10ms").stderr, "waiting for the first fetch")
	for _, saved := range []string{pointer, "\xef\xbb\xbf" + strings.ReplaceAll(pointer, "\n", "\r\n")} {
		if got := s.pipe(saved).run(0, "fetch -").stdout; got != Ignition {
			t.Errorf("fetched %q", got)
		}
	}
	s.pipe(pointer).run(0, "fetch - --checkin")
	Contains(t, s.run(0, "machine wait web-1").stdout, "registered", "purged")
	Contains(t, s.pipe(pointer).run(1, "fetch -").stderr, "spent")
	Contains(t, s.run(0, "machine show web-1").stdout, "ignition 3.3.0", "created ", "by admin-token", "checked-in", "replay-refused")
	Contains(t, s.run(0, "machine list").stdout, "web-1", "registered", "replay refused")

	if spent := s.pipe(Ignition).run(1, "machine create web-1 --config - --ttl 7d"); spent.stdout != "" || !strings.Contains(spent.stderr, "--replace") {
		t.Errorf("a spent pointer: %+v", spent)
	}
	s.pipe(CloudInit).run(0, "machine create web-1 --config - --replace")
	s.run(0, "machine revoke web-1")
	s.run(5, "machine wait web-1")
	s.run(0, "machine delete web-1")
	Contains(t, s.run(1, "machine show web-1").stderr, "no machine web-1")
	if got := s.run(0, "machine list --json").stdout; got != "[]\n" {
		t.Errorf("an empty list is %q", got)
	}
}

func TestWaitSeesWhatHappensMeanwhile(t *testing.T) {
	w := New(t)
	for code, happen := range map[int]func(){
		0: func() { w.Boot(w.Create("a", api.CreateMachineRequest{})) },
		4: func() { w.Advance(machine.DefaultTTL) },
		5: func() { w.Create("a", api.CreateMachineRequest{Replace: true}) },
	} {
		w.Create("a", api.CreateMachineRequest{Replace: true})
		var polls atomic.Int32
		w.Intercept("get", "", func(_ context.Context, _ Call, do func() error) error {
			switch polls.Add(1) {
			case 2:
				return ErrFault
			case 3:
				happen()
			}
			return do()
		})
		shellFor(w).run(code, "machine wait a")
	}
}

func TestListPagesAndFilters(t *testing.T) {
	w := New(t)
	s := shellFor(w)
	w.Advance(-2 * time.Hour)
	for i := range 450 {
		if i == 440 {
			w.Advance(2 * time.Hour)
		}
		w.Create(fmt.Sprintf("m%03d", i), api.CreateMachineRequest{Config: []byte("x"), Options: api.Options{Format: "raw"}})
	}
	s.run(0, "machine revoke m449")
	for flags, want := range map[string]int{"": 450, "--state revoked": 1, "--state revoked,pending": 450, "--since 1h": 10, "--since 1h --state pending": 9, "--since 2001-01-01": 450} {
		if got := asJSON[[]api.Machine](s, "machine list "+flags); len(got) != want {
			t.Errorf("%s: %d machines, want %d", flags, len(got), want)
		}
	}
}

func TestMistakesNameTheFix(t *testing.T) {
	s := shellFor(New(t))
	for _, c := range []struct {
		code       int
		line, want string
	}{
		{2, "machin list", `did you mean "machine"`},
		{2, "machine lst", `did you mean "list"`},
		{2, "machine show", "NAME is missing"},
		{2, "machine create a", `"config" not set`},
		{2, "machine create a --config - --ttl 0s", "--ttl is empty or zero"},
		{2, "machine create a --config - --ttl soon", "like 90s"},
		{2, "machine create a --config - --ca-file -", "only one"},
		{2, "machine list --since 01/02/2030", "2030-01-31"},
		{2, "machine list --endpoint localhost:8080", "must be a URL"},
		{2, "machine create a --config - --require-role=", "--require-role is empty"},
		{2, "machine approve a --fingerprint=", "--fingerprint is empty"},
		{2, "machine prune --yes --fleet=", "--fleet is empty"},
		{2, "drain --yes --stack=", "--stack is empty"},
		{2, "drain --yes --profile staging", "add --stack"},
		{2, "serve --data x --tls-cert y", "tls-key"},
		{2, "machine list --state done", "pending booting"},
		{2, "machine show ..", "lower-case"},
		{2, "machine create a --config - --ttl 31d", "from 1s to 30d"},
		{2, "check - --format yaml", "--format is"},
		{2, "doctor --event-timeout 60s", "at most 20s"},
		{2, "completion zhs", `did you mean "zsh"`},
		{1, "fetch http://127.0.0.1/v1/boot?token=kdl1.a", "not its contents"},
		{1, "machine create a --config no-such-file", "no-such-file"},
		{1, "machine create a --config -", "empty"},
		{1, "check " + Ignition, "not its contents"},
		{1, "fetch -", "not a Kindling pointer: it is empty"},
	} {
		got := s.run(c.code, c.line)
		if Contains(t, got.stderr, c.want); got.stdout != "" {
			t.Errorf("%s printed %q", c.line, got.stdout)
		}
	}
	Contains(t, s.pipe("-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n").run(2, "machine create a --ca-file - --config", file(t, Ignition)).stderr, "private key")
	created := s.pipe(Ignition).run(0, "machine create a --config - --json").stdout
	for input, want := range map[string]string{created: "--json", "Bearer kdl1.boot": "cut off", Ignition: "no token"} {
		Contains(t, s.pipe(input).run(1, "fetch -").stderr, want)
	}
	Contains(t, (&shell{t: t}).run(2, "machine list").stderr, "--stack", "KINDLING_ENDPOINT")
	s.env["KINDLING_ADMIN_TOKEN"] = "wrong"
	Contains(t, s.run(1, "machine list").stderr, "not accepted", "KINDLING_ADMIN_TOKEN")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestFetchDoesNotDestroyAConfigThatItCouldNotWrite(t *testing.T) {
	w := New(t)
	s := shellFor(w)
	pointer := s.pipe(Ignition).run(0, "machine create a --config -").stdout
	env := cli.Env{Stdin: strings.NewReader(pointer), Stdout: fullDisk{}, Stderr: &bytes.Buffer{}, Getenv: s.getenv}
	if code := cli.Run(t.Context(), []string{"fetch", "-", "--checkin"}, env); code != 1 {
		t.Errorf("exited %d", code)
	}
	w.Expect("a", api.StateBooting, "created fetched")
}

func TestCommandsThatNeedNoService(t *testing.T) {
	s := &shell{t: t}
	Contains(t, s.run(0, "version").stdout, "kindling ")
	Contains(t, s.run(0, "completion bash").stdout, "__start_kindling")
	Contains(t, s.run(0, "").stdout, "machine", "demo")
	Contains(t, s.pipe(CloudInit).run(0, "check -").stdout, "valid: cloud-init")
	if got := asJSON[map[string]any](s.pipe(Ignition), "check -"); got["spec"] != "3.3.0" {
		t.Errorf("got %v", got)
	}
}
