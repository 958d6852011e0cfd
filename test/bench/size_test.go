//go:build bench

package bench

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"kindling/api"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/awstest"
)

func measureBinarySize(t *testing.T) {
	for _, goarch := range []string{"arm64", "amd64"} {
		info := Must(os.Stat(build(t, "functions/register", goarch)))(t)
		checkMB(t, "register's size, "+goarch, float64(info.Size())/1e6, 14)
	}
}

func measureMemory(t *testing.T) {
	register := build(t, "functions/register", runtime.GOARCH)
	admin := build(t, "functions/admin", runtime.GOARCH)

	peak := peakMBOfBoots(t, register, 200, typicalSize)
	checkMB(t, "register resident, 200 fleet boots of 16 KiB", peak, 50)
	peak = peakMBOfBoots(t, register, 10, provisioner.MaxConfig)
	checkMB(t, "register resident, 10 fleet boots of 4 MiB", peak, memorySizeInTemplate(t, "Register"))

	for _, upload := range []struct {
		shape  string
		config []byte
	}{
		{"one file", ignitionOfSize(provisioner.MaxConfig)},
		{"small files", largestIgnitionOfSmallFiles()},
		{"cloud-config", largestCloudConfig()},
	} {
		peak := peakMBOfUploads(t, admin, 3, upload.config)
		checkMB(t, "admin resident, 3 uploads of 4 MiB, "+upload.shape, peak, memorySizeInTemplate(t, "Admin"))
	}
}

func peakMBOfBoots(t *testing.T, register string, boots, configSize int) float64 {
	s, p := startBesideStack(t, register)
	defer p.stop()
	s.register = p.invoke
	req := api.ApplyFleetRequest{Config: ignitionOfSize(configSize)}
	fleet := Must(s.adminClient(t).ApplyFleet(t.Context(), "web", req))(t)
	for range boots {
		m := s.bootClient(t, fleet.Pointer)
		Check(t, m.Fetch(t.Context()))
		Must(m.CheckIn(t.Context()))(t)
	}
	return p.peakMB()
}

func peakMBOfUploads(t *testing.T, admin string, uploads int, config []byte) float64 {
	s, p := startBesideStack(t, admin)
	defer p.stop()
	s.admin = p.invoke
	for i := range uploads {
		s.createMachine(t, fmt.Sprint("web-", i), config)
	}
	return p.peakMB()
}

// startBesideStack starts a binary on the same canned AWS as a new stack, so that it can take the place
// of one of the stack's functions.
func startBesideStack(t *testing.T, binary string) (*stack, *process) {
	canned := new(awstest.Transport)
	p := newProcess(t, binary, serveOnLoopback(t, canned))
	Check(t, p.cmd.Start())
	return newStack(canned.Env(io.Discard)), p
}

func checkMB(t *testing.T, label string, mb, limit float64) {
	t.Helper()
	checkTarget(t, label, fmt.Sprintf("%.1f MB", mb), fmt.Sprintf("%g MB", limit), 0 < mb && mb <= limit)
}

func memorySizeInTemplate(t *testing.T, function string) float64 {
	template := Must(os.ReadFile(Path("template.yaml")))(t)
	match := regexp.MustCompile(`(?s)\n  ` + function + `:\n.*?MemorySize: (\d+)`).FindSubmatch(template)
	if match == nil {
		t.Fatalf("template.yaml gives %s no MemorySize", function)
	}
	return Must(strconv.ParseFloat(string(match[1]), 64))(t)
}
