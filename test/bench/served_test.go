//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"kindling/client"
	. "kindling/internal/testkit"
)

// served is a real `kindling serve` on loopback.
type served struct {
	binary, dir     string
	endpoint, token string
	admin           *client.Client
	pid             int
}

// peer returns the path of a program that `make bench` has built.
func peer(t *testing.T, name string) string {
	path := Path(".peers/" + name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: `make bench` builds it", err)
	}
	return path
}

func thisKindling(t *testing.T) string { return build(t, "cmd/kindling", runtime.GOARCH) }

func earlierKindling(t *testing.T) string { return peer(t, "vm/release/kindling") }

func startServe(t *testing.T, binary, dir string) *served {
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--json", "--data", dir, "--listen", "127.0.0.1:0")
	cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	stdout := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	var ready struct{ Endpoint, AdminTokenFile string }
	Check(t, json.NewDecoder(stdout).Decode(&ready))
	s := &served{binary: binary, dir: dir, endpoint: ready.Endpoint, pid: cmd.Process.Pid}
	s.token = strings.TrimSpace(string(Must(os.ReadFile(ready.AdminTokenFile))(t)))
	s.admin = Must(client.New(client.Config{Endpoint: s.endpoint, Token: s.token}))(t)
	return s
}

// cpuOf returns the user and system time that a process has used.
func cpuOf(t *testing.T, pid int) time.Duration {
	clockOfProcess := int32(^pid<<3 | 2) // as clock_getcpuclockid makes it
	var used unix.Timespec
	Check(t, unix.ClockGettime(clockOfProcess, &used))
	return time.Duration(used.Nano())
}

// statusMB reads a size from a process's status. It returns 0 once the process has ended. The rusage of a child would
// count its parent's memory too.
func statusMB(pid int, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, found := strings.Cut(string(status), field+":")
	if !found {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	return kibibytes * 1024 / 1e6
}
