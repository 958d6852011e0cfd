//go:build e2e

// Package e2e runs the real binaries against real clients. Start it with scripts/e2e.sh.
//
// A stack (stack_test.go) is one deployment: the functions under Lambda's emulator, behind a
// gateway (gateway_test.go) and in front of a recording proxy (calls_test.go) to moto and
// versitygw. A host (host_test.go) is one machine: a chroot that Ignition or cloud-init provisions.
// A peer is a program of another project, which scripts/peers.sh installs in .peers.
package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain sets these before any test runs.
var (
	repoRoot, binDir string
	motoURL, s3URL   string
)

const (
	region  = "us-east-1"
	account = "123456789012"
	// peerKey is the access key and the secret that the peers accept.
	peerKey = "dummy"
)

func TestMain(m *testing.M) {
	code, err := runAll(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		code = 1
	}
	os.Exit(code)
}

func runAll(m *testing.M) (int, error) {
	if err := requireIsolation(); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "kindling-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	repoRoot, err = filepath.Abs("../..")
	if err != nil {
		return 0, err
	}
	binDir = dir + "/bin"
	if err := errors.Join(os.Mkdir(dir+"/s3", 0o700), os.Mkdir(dir+"/versions", 0o700)); err != nil {
		return 0, err
	}

	motoAddress := newAddress()
	motoURL = "http://" + motoAddress
	_, motoPort, _ := strings.Cut(motoAddress, ":")
	motoCommand := program(nil, peer("moto/bin/python"), repoPath("scripts/moto_server.py"), motoPort)
	moto, err := startServer(motoAddress, motoCommand)
	if err != nil {
		return 0, err
	}
	defer moto.stop()

	s3Address := newAddress()
	s3URL = "http://" + s3Address
	s3Command := program(nil, peer("bin/versitygw"), "--port", s3Address, "--access", peerKey, "--secret", peerKey,
		"--quiet", "posix", "--versioning-dir", dir+"/versions", dir+"/s3")
	s3, err := startServer(s3Address, s3Command)
	if err != nil {
		return 0, err
	}
	defer s3.stop()

	build := exec.Command("go", "build", "-buildvcs=false", "-tags", "lambda.norpc", "-o", binDir+"/",
		"./cmd/kindling", "./functions/...")
	build.Dir = repoRoot
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building: %w\n%s", err, out)
	}
	return m.Run(), nil
}

// requireIsolation keeps a client with a wrong address from reaching anything but the tests.
func requireIsolation() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the interface %s is not loopback: run these tests with scripts/e2e.sh", i.Name)
		}
	}
	return err
}

// repoPath makes an absolute path from one that starts at the repository's root.
func repoPath(parts ...string) string { return filepath.Join(repoRoot, filepath.Join(parts...)) }

// peer returns the path of a file that scripts/peers.sh installed.
func peer(path string) string { return repoPath(".peers", path) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("%s lacks %q:\n%s", what, want, text)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func writeFile(t testing.TB, path, text string, mode os.FileMode) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), mode))
	return path
}

func tempFile(t testing.TB, text string) string {
	t.Helper()
	return writeFile(t, t.TempDir()+"/file", text, 0o600)
}
