//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// hangTimeout bounds every wait. It is there to end a hang, and no test should come near it.
const hangTimeout = 90 * time.Second

// shortTTL is short enough for a test to wait out, and long enough for a create to finish first.
const shortTTL = 6 * time.Second

var portsTaken atomic.Int32

// newAddress returns an unused address. It need not probe, because the tests have the network
// namespace to themselves and the kernel picks its own ports from a higher range.
func newAddress() string { return fmt.Sprintf("127.0.0.1:%d", 20000+portsTaken.Add(1)) }

// program returns a command that inherits no environment and has a process group of its own.
func program(env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = append([]string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "AWS_EC2_METADATA_DISABLED=true"}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func kill(cmd *exec.Cmd) { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

// result is how a command ended.
type result struct {
	code           int
	stdout, stderr string
}

func (r result) output() string { return r.stdout + r.stderr }

// exits fails the test unless the command ended with the code.
func (r result) exits(t testing.TB, code int) result {
	t.Helper()
	if r.code != code {
		t.Fatalf("exit code %d, want %d:\n%s", r.code, code, r.output())
	}
	return r
}

func run(t testing.TB, cmd *exec.Cmd) result {
	t.Helper()
	return runWithin(t, hangTimeout, cmd)
}

func runWithin(t testing.TB, limit time.Duration, cmd *exec.Cmd) result {
	t.Helper()
	wait := startCommand(t, limit, cmd)
	return wait()
}

// startCommand starts a command, and returns the function that waits for its end.
func startCommand(t testing.TB, limit time.Duration, cmd *exec.Cmd) (wait func() result) {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(t, cmd.Start())
	timer := time.AfterFunc(limit, func() { kill(cmd) })
	return func() result {
		t.Helper()
		_ = cmd.Wait() // The exit code reports a failure.
		inTime := timer.Stop()
		if !inTime {
			t.Fatalf("%s hung:\n%s%s", cmd.Path, &stdout, &stderr)
		}
		return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(hangTimeout)
	for !happened() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// daemon is a running server.
type daemon struct {
	cmd  *exec.Cmd
	done chan struct{}

	mu  sync.Mutex
	out bytes.Buffer
}

// startServer starts a server and waits until it listens.
func startServer(address string, cmd *exec.Cmd) (*daemon, error) {
	return startServerOn("tcp", address, cmd)
}

// startDaemon starts a command in the background and collects its output.
func startDaemon(cmd *exec.Cmd) (*daemon, error) {
	d := &daemon{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = d, d
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait()
		close(d.done)
	}()
	return d, nil
}

func startServerOn(network, address string, cmd *exec.Cmd) (*daemon, error) {
	d, err := startDaemon(cmd)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(hangTimeout)
	for time.Now().Before(deadline) {
		conn, err := net.Dial(network, address)
		if err == nil {
			return d, conn.Close()
		}
		select {
		case <-d.done:
			return nil, fmt.Errorf("%s ended:\n%s", cmd.Path, d.log())
		case <-time.After(10 * time.Millisecond):
		}
	}
	d.stop()
	return nil, fmt.Errorf("%s never listened:\n%s", cmd.Path, d.log())
}

func (d *daemon) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.out.Write(p)
}

func (d *daemon) log() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.out.String()
}

// stop sends SIGTERM before it kills, so that the server can end its own children.
func (d *daemon) stop() {
	_ = d.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-d.done:
	case <-time.After(5 * time.Second):
		kill(d.cmd)
		<-d.done
	}
}
