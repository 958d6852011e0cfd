//go:build vm

package vm

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// program returns a command that inherits no environment.
func program(env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = append([]string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, env...)
	return cmd
}

// result is how a command ended, on the host or in a guest. A guest's command has all its output in stdout.
type result struct {
	code           int
	stdout, stderr string
}

// succeeded fails the test unless the command exited with 0, and returns its standard output.
func (r result) succeeded(t testing.TB) string {
	t.Helper()
	if r.code != 0 {
		t.Fatalf("exit code %d:\n%s%s", r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

func run(t testing.TB, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if exited := new(exec.ExitError); !errors.As(err, &exited) {
		check(t, err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// process is a command that runs in the background.
type process struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

func startProcess(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	check(t, cmd.Start())
	p := &process{cmd: cmd, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.ended)
	}()
	return p
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.ended
}

// The intervals at which to ask whether something has happened. A question that starts a program is asked less often,
// because it takes time from the guests.
const (
	often  = 100 * time.Millisecond
	seldom = 2 * time.Second
)

func eventually(t testing.TB, what string, interval time.Duration, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(hangTimeout)
	for !happened() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(interval)
	}
}
