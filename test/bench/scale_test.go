//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/store/bolt"
	. "kindling/internal/testkit"
)

const (
	fewRecords, manyRecords = 10_000, 100_000
	// memoryAllowance is by how many MB a process may grow between the two. serve lets that much garbage gather.
	memoryAllowance = 40
)

// measureScale runs each command that reads every record, with the real CLI against the real serve.
func measureScale(t *testing.T) {
	binary := thisKindling(t)
	few := startServe(t, binary, folderOfMachines(t, fewRecords))
	many := startServe(t, binary, folderOfMachines(t, manyRecords))
	for _, s := range []*served{few, many} {
		Must(s.admin.Reconcile(t.Context()))(t) // It ends after the one with which serve starts.
	}
	for _, c := range []struct {
		command string
		runs    int
	}{
		{"machine list", 3}, {"machine list --json", 3}, {"doctor --fix", 3}, {"backup", 3},
		{"drain --yes", 1}, {"machine prune --older-than 1s --yes", 1},
	} {
		var small, large commandUse
		for range c.runs {
			small.add(few.runCLI(t, c.command), c.runs)
			large.add(many.runCLI(t, c.command), c.runs)
		}
		ratio := float64(large.took) / float64(small.took)
		figure := fmt.Sprintf("%.1fx (%s against %s)", ratio, formatMillis(large.took), formatMillis(small.took))
		checkTarget(t, c.command+", 100,000 machines against 10,000", figure, "12x", ratio <= 12)
		figure = fmt.Sprintf("%.0f against %.0f; %.0f against %.0f",
			large.cliMB, small.cliMB, large.serveMB, small.serveMB)
		isFlat := large.cliMB <= small.cliMB+memoryAllowance && large.serveMB <= small.serveMB+memoryAllowance
		checkTarget(t, "  MB of the CLI; of serve", figure, fmt.Sprint("+", memoryAllowance), isFlat)
	}
	if left := Must(os.ReadDir(filepath.Join(many.dir, "objects", machine.BundlePrefix)))(t); len(left) > 0 {
		t.Errorf("the drain left %d bundles", len(left))
	}
	for m, err := range many.admin.Machines(t.Context(), api.MachineFilter{}) {
		t.Fatalf("the prune left %s, %v", m.Name, err)
	}
}

// folderOfMachines makes copies of one real pending machine, each with its bundle.
func folderOfMachines(t *testing.T, machines int) string {
	w := Open(t, t.TempDir(), time.Now().Add(-time.Minute))
	model := scatteredName(machines)
	w.Create(model, api.CreateMachineRequest{Config: []byte("a config"), Options: api.Options{Format: api.FormatRaw}})
	record := Must(w.Folder.Records.Get(t.Context(), "machine", model))(t)
	key := w.Objects(machine.BundlePrefix)[0]
	bundle := Must(w.Folder.Objects.Get(t.Context(), key))(t)

	dir := t.TempDir()
	folder := Must(bolt.Open(dir, serviceURL, time.Now))(t)
	defer func() { Check(t, folder.Close()) }()
	Check(t, inParallel(machines, 1000, func(i int) error {
		item := record
		item.Name = scatteredName(i)
		item.Data = bytes.ReplaceAll(record.Data, []byte(model), []byte(item.Name))
		return folder.Records.Write(t.Context(), item)
	}))
	for i := range machines {
		path := filepath.Join(dir, "objects", strings.Replace(key, model, scatteredName(i), 1))
		Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Check(t, os.WriteFile(path, bundle, 0o600))
	}
	return dir
}

// commandUse is what one command took. The memory is the most that was seen, without files that are mapped.
type commandUse struct {
	took           time.Duration
	cliMB, serveMB float64
}

// add keeps the mean of the runs' times, and the most memory.
func (u *commandUse) add(run commandUse, runs int) {
	u.took += run.took / time.Duration(runs)
	u.cliMB, u.serveMB = max(u.cliMB, run.cliMB), max(u.serveMB, run.serveMB)
}

func (s *served) runCLI(t *testing.T, command string) (used commandUse) {
	cmd := exec.CommandContext(t.Context(), s.binary, strings.Fields(command)...)
	cmd.Env = []string{
		"AWS_EC2_METADATA_DISABLED=true", "KINDLING_ENDPOINT=" + s.endpoint, "KINDLING_ADMIN_TOKEN=" + s.token,
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	Check(t, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-tick:
			used.cliMB = max(used.cliMB, statusMB(cmd.Process.Pid, "RssAnon"))
			used.serveMB = max(used.serveMB, statusMB(s.pid, "RssAnon"))
		case err := <-ended:
			if err != nil {
				t.Fatalf("kindling %s: %v\n%.2000s", command, err, &stderr)
			}
			used.took = time.Since(start)
			return used
		}
	}
}
