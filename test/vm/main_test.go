//go:build vm

// Package vm boots virtual machines against the real `kindling serve`. Start it with scripts/vm.sh.
//
// A guest (guest_test.go) is one machine under QEMU. It reaches its own service (service_test.go) through a
// gateway (gateway_test.go), which counts requests and makes outages and power cuts. A trial (trial_test.go)
// joins the three. docs/vm.md says what each test shows.
package vm

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// hangTimeout bounds every wait. It is there to end a hang, and no test should come near it.
const hangTimeout = 8 * time.Minute

// TestMain sets these before any test runs.
var repoRoot, kindlingProgram string

var programFlag = flag.String("program", "", "the absolute path of a `kindling` to test in place of this checkout's")

func TestMain(m *testing.M) {
	flag.Parse()
	code, err := runAll(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "vm:", err)
		code = 1
	}
	os.Exit(code)
}

func runAll(m *testing.M) (int, error) {
	if err := requireIsolation(); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "kindling-vm-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	repoRoot, err = filepath.Abs("../..")
	if err != nil {
		return 0, err
	}

	kindlingProgram = *programFlag
	if kindlingProgram == "" {
		kindlingProgram = dir + "/kindling"
		if err := buildKindling(kindlingProgram); err != nil {
			return 0, err
		}
	}
	return m.Run(), nil
}

func buildKindling(path string) error {
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/kindling")
	build.Dir = repoRoot
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	if err != nil {
		return fmt.Errorf("building: %w\n%s", err, out)
	}
	return nil
}

// requireIsolation keeps the guests from reaching anything but the tests.
func requireIsolation() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the interface %s is not loopback: run these tests with scripts/vm.sh", i.Name)
		}
	}
	return err
}

// peer returns the path of a file that scripts/peers.sh or scripts/vm-peers.sh installed.
func peer(path string) string { return filepath.Join(repoRoot, ".peers", path) }

// releaseProgram is the `kindling` of an earlier release.
func releaseProgram() string { return peer("vm/release/kindling") }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s lacks %q:\n%s", what, want, text)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func tempFile(t testing.TB, text string) string {
	t.Helper()
	return writeFile(t, t.TempDir()+"/file", text)
}
