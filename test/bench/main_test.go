//go:build bench

// Package bench measures Kindling against its speed targets, and derives its cost and its quotas
// from counted calls. It needs Linux. docs/performance.md explains each figure.
package bench

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	. "kindling/internal/testkit"
)

var table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)

func TestBench(t *testing.T) {
	loadBefore := load(t)
	fmt.Fprintln(table, "MEASURE\tFIGURE\tTARGET\tVERDICT")
	// The first have a heap as small as a function's, and so its share of garbage collection.
	t.Run("Fetch", firstFetch)
	t.Run("Start", coldStart)
	t.Run("ConfigSize", configSize)
	t.Run("Binary", binarySize)
	t.Run("Memory", memory)
	t.Run("Records", manyRecords)
	t.Run("Serve", serveStorm)
	t.Run("Throttled", throttledStorm)
	t.Run("Cost", costAndQuotas)
	Check(t, table.Flush())
	fmt.Printf("\n%s %s, %d cores, load %s before and %s after. Nothing ran on AWS.\n", runtime.Version(), runtime.GOARCH, runtime.NumCPU(), loadBefore, load(t))
}

func load(t *testing.T) string {
	return strings.Fields(string(Must(os.ReadFile("/proc/loadavg"))(t)))[0]
}

// judge adds a row that has a target.
func judge(t *testing.T, measure, figure, target string, met bool) {
	t.Helper()
	verdict := "ok"
	if !met {
		verdict = "MISSED"
		t.Errorf("%s: %s, and the target is %s", measure, figure, target)
	}
	fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", measure, figure, target, verdict)
}

// note adds a row that has none.
func note(measure, format string, args ...any) {
	fmt.Fprintf(table, "%s\t%s\t\t\n", measure, fmt.Sprintf(format, args...))
}

// timing is what one operation took.
type timing struct{ cpu, wall time.Duration }

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// timed runs work n times and returns the mean.
func timed(n int, work func(i int)) timing {
	cpu, start := processCPU(), time.Now()
	for i := range n {
		work(i)
	}
	return timing{(processCPU() - cpu) / time.Duration(n), time.Since(start) / time.Duration(n)}
}

// pairs is the same measure of a subject and of its baseline, round by round.
type pairs struct{ subject, base []time.Duration }

// interleave runs the two sides in turn, swapping their order each round, so that other load on
// the machine meets both alike. The first round is a warm-up.
func interleave(rounds int, subject, base func() timing) (cpu, wall pairs) {
	for round := range rounds + 1 {
		var a, b timing
		if round%2 == 0 {
			a, b = subject(), base()
		} else {
			b, a = base(), subject()
		}
		if round > 0 {
			cpu = pairs{append(cpu.subject, a.cpu), append(cpu.base, b.cpu)}
			wall = pairs{append(wall.subject, a.wall), append(wall.base, b.wall)}
		}
	}
	return cpu, wall
}

// atMost judges the median of the rounds' ratios.
func (p pairs) atMost(t *testing.T, target float64, measure string) {
	t.Helper()
	ratios := make([]float64, len(p.base))
	for i := range ratios {
		ratios[i] = float64(p.subject[i]) / float64(p.base[i])
	}
	ratio := percentile(ratios, 50)
	figure := fmt.Sprintf("%.2fx (%s against %s)", ratio, ms(percentile(p.subject, 50)), ms(percentile(p.base, 50)))
	judge(t, measure, figure, fmt.Sprintf("%gx", target), ratio <= target)
}

func percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}

func ms(d time.Duration) string {
	if d >= 100*time.Millisecond {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

// build compiles a program as a release does.
func build(t *testing.T, pkg, goarch string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), filepath.Base(pkg))
	cmd := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-buildvcs=false", "-tags=lambda.norpc,bench", "-ldflags=-s -w", "-o", binary, "kindling/"+pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+goarch)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	return binary
}

// typicalSize is a config with a few certificates and units.
const typicalSize = 16 << 10

// ignitionOf makes a config of exactly that size, nearly all of it one file.
func ignitionOf(size int) []byte {
	const head, tail = `{"ignition":{"version":"3.3.0"},"storage":{"files":[{"path":"/etc/a","mode":384,"contents":{"source":"data:;base64,`, `"}}]}}`
	text := head + base64.StdEncoding.EncodeToString(make([]byte, (size-len(head+tail))/4*3)) + tail
	return []byte(text + strings.Repeat("\n", size-len(text)))
}
