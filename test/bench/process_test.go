//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"kindling/api"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/awstest"
)

func coldStart(t *testing.T) {
	register, bare := build(t, "functions/register", runtime.GOARCH), build(t, "test/bench/bare", runtime.GOARCH)
	r := recordFetch(t, typicalSize)
	endpoint := listen(t, r)
	compare := func(measure string, event events.APIGatewayV2HTTPRequest, status int) {
		start := func(binary string) func() timing {
			return func() timing {
				p := newProcess(t, binary, endpoint)
				defer p.stop()
				return timed(1, func(int) {
					Check(t, p.cmd.Start())
					if answer := Must(p.invoke(t.Context(), event))(t); answer.StatusCode != status {
						t.Fatalf("%s answered %d %s", binary, answer.StatusCode, answer.Body)
					}
				})
			}
		}
		_, wall := interleave(201, start(register), start(bare))
		wall.atMost(t, 1.25, measure)
	}
	compare("start to a first fetch's answer, against a bare Lambda", bootEvent(r.token), http.StatusFound)
	compare("start to a 401 with no AWS call, against a bare Lambda", newEvent("GET", provisioner.BootPath, nil), http.StatusUnauthorized)
}

func judgeMB(t *testing.T, measure string, mb, limit float64) {
	t.Helper()
	judge(t, measure, fmt.Sprintf("%.1f MB", mb), fmt.Sprintf("%g MB", limit), mb <= limit)
}

func binarySize(t *testing.T) {
	for _, goarch := range []string{"arm64", "amd64"} {
		judgeMB(t, "register's size, "+goarch, float64(Must(os.Stat(build(t, "functions/register", goarch)))(t).Size())/1e6, 14)
	}
}

// memorySize reads a function's MemorySize from the template.
func memorySize(t *testing.T, function string) float64 {
	match := regexp.MustCompile(`(?s)\n  ` + function + `:\n.*?MemorySize: (\d+)`).FindSubmatch(Must(os.ReadFile(Path("template.yaml")))(t))
	if match == nil {
		t.Fatalf("template.yaml gives %s no MemorySize", function)
	}
	return Must(strconv.ParseFloat(string(match[1]), 64))(t)
}

// filled repeats an item, numbered, for as long as the config stays within the size limit.
func filled(head, item, tail string) []byte {
	config := []byte(head)
	for i := 0; len(config)+len(item)+len(tail)+10 < provisioner.MaxConfig; i++ {
		config = fmt.Appendf(config, item, i)
	}
	return append(config, tail...)
}

func memory(t *testing.T) {
	// peak runs work on a stack in which one function is the real binary.
	peak := func(binary string, work func(*stack, *process)) float64 {
		canned := new(awstest.Transport)
		p := newProcess(t, binary, listen(t, canned))
		Check(t, p.cmd.Start())
		defer p.stop()
		work(newStack(canned.Env(io.Discard)), p)
		return p.peakMB(t)
	}
	boots := func(n, size int) func(*stack, *process) {
		return func(s *stack, p *process) {
			s.register = p.invoke
			fleet := Must(s.operator(t).ApplyFleet(t.Context(), "web", api.ApplyFleetRequest{Config: ignitionOf(size)}))(t)
			for range n {
				m := s.machine(t, fleet.Pointer)
				Check(t, m.Fetch(t.Context()))
				Must(m.CheckIn(t.Context()))(t)
			}
		}
	}
	register, admin := build(t, "functions/register", runtime.GOARCH), build(t, "functions/admin", runtime.GOARCH)
	judgeMB(t, "register resident, 200 fleet boots of 16 KiB", peak(register, boots(200, typicalSize)), 50)
	judgeMB(t, "register resident, 10 fleet boots of 4 MiB", peak(register, boots(10, provisioner.MaxConfig)), memorySize(t, "Register"))

	for _, upload := range []struct {
		shape  string
		config []byte
	}{
		{"one file", ignitionOf(provisioner.MaxConfig)},
		{"small files", filled(`{"ignition":{"version":"3.3.0"},"storage":{"files":[`,
			`{"path":"/etc/example/file-%d","mode":420,"contents":{"source":"data:,a%%20line%%20of%%20some%%20text"}},`, `{"path":"/etc/last"}]}}`)},
		{"cloud-config", filled("#cloud-config\nwrite_files:\n", "- path: /etc/example/file-%d\n  content: a line of text that is just long enough for the limit on values\n", "")},
	} {
		judgeMB(t, "admin resident, 3 uploads of 4 MiB, "+upload.shape, peak(admin, func(s *stack, p *process) {
			s.admin = p.invoke
			for i := range 3 {
				s.create(t, fmt.Sprint("web-", i), upload.config)
			}
		}), memorySize(t, "Admin"))
	}
}
