//go:build bench

// Package bench measures Kindling against its speed targets, and derives its cost and its quotas
// from counted calls. It needs Linux. docs/performance.md explains each figure.
//
// TestBench runs each part and prints one table. No part reaches AWS: the functions run on the canned
// answers of package awstest, either in this process (stack_test.go) or as real binaries
// (process_test.go).
package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	. "kindling/internal/testkit"
)

var table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)

func TestBench(t *testing.T) {
	loadBefore := loadAverage(t)
	fmt.Fprintln(table, "MEASURE\tFIGURE\tTARGET\tVERDICT")
	// The order matters. The first parts run while the heap is as small as a function's, so they spend
	// the same share of their time on garbage collection.
	t.Run("Fetch", measureFirstFetch)
	t.Run("Start", measureColdStart)
	t.Run("ConfigSize", measureConfigSize)
	t.Run("Binary", measureBinarySize)
	t.Run("Bundle", measureBundleSize)
	t.Run("Memory", measureMemory)
	t.Run("Records", measureManyRecords)
	t.Run("Serve", measureServe)
	t.Run("Download", measureDownload)
	t.Run("LargeBoots", measureLargeBoots)
	t.Run("Stalled", measureStalledConnections)
	t.Run("Scale", measureScale)
	t.Run("Throttled", measureThrottled)
	t.Run("DirectoryCost", measureDirectoryCost)
	t.Run("ReportCost", measureReportCost)
	t.Run("SealedCost", measureSealedCost)
	t.Run("Cost", measureCostAndQuotas)
	Check(t, table.Flush())
	fmt.Printf("\n%s %s, %d cores, load %s before and %s after. Nothing ran on AWS.\n",
		runtime.Version(), runtime.GOARCH, runtime.NumCPU(), loadBefore, loadAverage(t))
}

func loadAverage(t *testing.T) string {
	return strings.Fields(string(Must(os.ReadFile("/proc/loadavg"))(t)))[0]
}

// checkTarget adds a row to the table, and fails the test if the target is not met.
func checkTarget(t *testing.T, label, figure, target string, met bool) {
	t.Helper()
	verdict := "ok"
	if !met {
		verdict = "MISSED"
		t.Errorf("%s: %s, and the target is %s", label, figure, target)
	}
	fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", label, figure, target, verdict)
}

// addRow adds a row that has no target.
func addRow(label, format string, args ...any) {
	fmt.Fprintf(table, "%s\t%s\t\t\n", label, fmt.Sprintf(format, args...))
}

func formatMillis(d time.Duration) string {
	if d >= 100*time.Millisecond {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}
