//go:build bench

package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
)

// This file compares the CPU that servers spend on giving one machine its config.

const (
	downloadConfigSize = 4000
	downloadRounds     = 11
	downloadsPerRound  = 500
	downloadsAtOnce    = 16
)

func measureDownload(t *testing.T) {
	timeThis := firstFetchTimer(t, startServe(t, thisKindling(t), t.TempDir()))
	timeEarlier := firstFetchTimer(t, startServe(t, earlierKindling(t), t.TempDir()))
	cpu, _ := compare(downloadRounds, timeThis, timeEarlier)
	cpu.checkRatio(t, 0.33, "first fetch and download from serve, against the earlier release, CPU")

	cpu, _ = compare(downloadRounds, floorTimer(t), timeEarlier)
	cpu.addRatio("  the floor, against the earlier release")

	pid, matchbox := startMatchbox(t)
	for _, route := range []string{"ignition", "generic"} {
		cpu, _ = compare(downloadRounds, timeThis, repeatTimer(t, pid, matchbox+"/"+route))
		cpu.addRatio("  serve against Matchbox's /" + route)
	}
}

// firstFetchTimer makes new machines for each round, before its clock starts.
func firstFetchTimer(t *testing.T, s *served) func() timing {
	round := 0
	return func() timing {
		round++
		urls := make([]string, downloadsPerRound)
		Check(t, inParallel(len(urls), 64, func(i int) error {
			req := api.CreateMachineRequest{Config: ignitionOfSize(downloadConfigSize)}
			created, err := s.admin.CreateMachine(t.Context(), fmt.Sprintf("web-%d-%d", round, i), req)
			if err != nil {
				return err
			}
			pointer, err := provisioner.ParsePointer([]byte(created.Pointer))
			urls[i] = pointer.URL()
			return err
		}))
		return timeDownloads(t, s.pid, func(i int) string { return urls[i] })
	}
}

func repeatTimer(t *testing.T, pid int, url string) func() timing {
	return func() timing { return timeDownloads(t, pid, func(int) string { return url }) }
}

// timeDownloads keeps its connections, and follows redirects.
func timeDownloads(t *testing.T, pid int, url func(i int) string) timing {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: downloadsAtOnce}}
	defer client.CloseIdleConnections()
	before := cpuOf(t, pid)
	Check(t, inParallel(downloadsPerRound, downloadsAtOnce, func(i int) error {
		resp, err := client.Get(url(i))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		size, err := io.Copy(io.Discard, resp.Body)
		if resp.StatusCode != http.StatusOK || size < downloadConfigSize*9/10 {
			return fmt.Errorf("got %s with %d bytes", resp.Status, size)
		}
		return err
	}))
	return timing{cpu: (cpuOf(t, pid) - before) / downloadsPerRound}
}

func floorTimer(t *testing.T) func() timing {
	address := freeAddress(t)
	pid := startListening(t, address, build(t, "test/bench/floor", runtime.GOARCH), address, t.TempDir())
	return repeatTimer(t, pid, "http://"+address+"/boot")
}

// startMatchbox gives it one group, which matches every machine.
func startMatchbox(t *testing.T) (pid int, url string) {
	dir, address := t.TempDir(), freeAddress(t)
	for name, contents := range map[string][]byte{
		"groups/all.json":   []byte(`{"id":"all","profile":"web"}`),
		"profiles/web.json": []byte(`{"id":"web","ignition_id":"web.ign","generic_id":"web"}`),
		"ignition/web.ign":  ignitionOfSize(downloadConfigSize),
		"generic/web":       ignitionOfSize(downloadConfigSize),
	} {
		path := filepath.Join(dir, name)
		Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Check(t, os.WriteFile(path, contents, 0o600))
	}
	pid = startListening(t, address, peer(t, "vm/matchbox"), "-address", address, "-data-path", dir, "-assets-path", "")
	return pid, "http://" + address
}

func freeAddress(t *testing.T) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().String()
}

func startListening(t *testing.T, address, binary string, args ...string) (pid int) {
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = []string{}
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	for range 500 {
		if connection, err := net.Dial("tcp", address); err == nil {
			Check(t, connection.Close())
			return cmd.Process.Pid
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("%s does not listen", binary)
	return 0
}
