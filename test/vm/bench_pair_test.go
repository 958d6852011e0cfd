//go:build vm && bench

package vm

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// timeBoots boots two guests side by side, and measures each from QEMU's start until it says that its boot has ended.
// The speed of a shared host's cores drifts by far more than the target allows, so the guests keep swapping theirs.
func timeBoots(t *testing.T, guests [2]*guest) (elapsed [2]time.Duration) {
	cores := twoCores(t)
	syscall.Sync() // The host should not be writing the disks' copies during the boots.
	for _, g := range guests {
		g.powerOn()
	}
	eventually(t, "both boots to end", often, func() bool {
		slices.Reverse(cores)
		for i, g := range guests {
			g.lastBoot().moveToCore(t, cores[i])
			if elapsed[i] == 0 && strings.Contains(g.console(), bootEnded) {
				elapsed[i] = time.Since(g.lastBoot().startedAt)
			}
		}
		return elapsed[0] > 0 && elapsed[1] > 0
	})
	return elapsed
}

func twoCores(t *testing.T) (cores []int) {
	var allowed unix.CPUSet
	check(t, unix.SchedGetaffinity(0, &allowed))
	if allowed.Count() < 2 {
		t.Fatal("the benchmark needs two cores")
	}
	for core := 0; len(cores) < 2; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

func (p *process) moveToCore(t *testing.T, core int) {
	var only unix.CPUSet
	only.Set(core)
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.cmd.Process.Pid))
	check(t, err)
	for _, thread := range threads {
		id, err := strconv.Atoi(thread.Name())
		check(t, err)
		_ = unix.SchedSetaffinity(id, &only) // The thread may have ended.
	}
}
