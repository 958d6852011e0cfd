//go:build mutants

package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kindling/internal/testkit"
)

// mutantSchedules is how long a mutant may survive. A run ends at its first failure.
const mutantSchedules = 50_000

// edit replaces text that stands exactly once in a file below internal/.
type edit struct{ file, old, new string }

// mutants each drop an ordering rule of docs/design.md, or one clause of it.
var mutants = []struct {
	name  string
	edits []edit
}{
	{"rule 1: a repeated create puts no bundle", []edit{
		{"service/create.go", "if m.Live() {", "if m.Live() && m.ID == c.id {"},
	}},
	{"rule 1: a repeated second hop puts no bundle", []edit{
		{"service/enrol.go", "err = s.ensureBundle(ctx, h.fleet, sl)", "err = nil"},
	}},
	{"rule 1: a bundle comes from the current revision", []edit{
		{"service/enrol.go", "f.Numbered(m.Origin.Revision)", "f.Current()"},
	}},
	{"rule 1: a newer release puts other bytes", []edit{
		{"service/create.go", "if m.ID == c.id || provisioner.Hash(data) == m.BundleHash {", "if data != nil {"},
	}},
	{"rule 2: a create keeps its ID between attempts", []edit{
		{"service/create.go", "key := c.ring.Current()", "key := c.ring.Current()\nid = cmp.Or(c.id, id)"},
	}},
	{"rule 2: the ID comes from the name", []edit{
		{"service/create.go", "key := c.ring.Current()", "key := c.ring.Current()\nid = token.Key{}.Digest([]byte(c.name))"},
	}},
	{"rule 3: a delete has no condition", []edit{
		{"service/machines.go", "if sl.Record != nil && sl.Record.ID == last.ID {", "if sl.Record != nil {"},
	}},
	{"rule 3: a re-create starts again at version 1", []edit{
		{"service/records.go", "if sl.Record == nil {\n\t\titem.Expires", "if !sl.item.Expires.IsZero() && sl.Record != nil {\nitem.Version = 1\n}\nif sl.Record == nil {\nitem.Expires"},
		{"store/mem/records.go", "if item.Version != old.Version+1 {", "if item.Version != old.Version+1 && (item.Version != 1 || old.Expires.IsZero()) {"},
	}},
	{"rule 3: a tombstone admits older tickets", []edit{
		{"service/enrol.go", "if !sl.DeletedAt.IsZero() && (", "if false && ("},
	}},
	{"rule 3: a re-create forgets the tombstone", []edit{
		{"service/enrol.go", "m.BundleHash, sl.Record = provisioner.Hash(data), m", "m.BundleHash, sl.Record, sl.DeletedAt = provisioner.Hash(data), m, time.Time{}"},
	}},
	{"rule 3: tickets outlive a tombstone", []edit{
		{"service/records.go", "tombstoneLife = 7 * 24 * time.Hour", "tombstoneLife = time.Minute"},
	}},
	{"rule 4: a delete or replace goes on after a failed purge", []edit{
		{"service/machines.go", "return s.purge(ctx, sl)", "if purged, err := s.purge(ctx, sl); err == nil || refusal.ReasonOf(err) != \"\" {\nreturn purged, err\n}\nreturn s.revoke(ctx, c, name, only)"},
	}},
	{"rule 4: a fleet is deleted after a failed purge", []edit{
		{"service/fleets.go", "purged, err := s.purgeRevisions(ctx, f)", "_, _ = s.purgeRevisions(ctx, f)\npurged := f"},
	}},
	{"rule 5: the sweep believes the index", []edit{
		{"service/purge.go", "{ m.Lapse(s.now()) }", "{ m.Lapse(m.Deadline) }"},
	}},
	{"rule 5: the sweep stores the expiry with no condition", []edit{
		{"service/purge.go", `return s.settle(ctx, name, "", func(m *machine.Machine) { m.Lapse(s.now()) })`, `var first *machine.Machine
			return s.settle(ctx, name, "", func(m *machine.Machine) {
				if m.Lapse(s.now()); first == nil {
					first = m
				} else if first.ID == m.ID && first.State == machine.Expired && m.Live() {
					*m = *first
				}
			})`},
	}},
	{"rule 5: the sweep deletes before it stores the expiry", []edit{
		{"service/purge.go", "{ m.Lapse(s.now()) }", "{\nif m.Lapse(s.now()); !m.Live() {\n_ = s.Objects.Delete(ctx, m.BundleKey())\n}\n}"},
	}},
	{"rule 5: a record is not due once it is spent", []edit{
		{"machine/machine.go", "return m.SpentAt", "return time.Time{}"},
	}},
	{"rule 5: the receipt is stamped after a failed delete", []edit{
		{"service/purge.go", "m.BundleKey()); err != nil {", "m.BundleKey()); err != nil && false {"},
	}},
	{"rule 6: the event believes purgedAt", []edit{
		{"service/purge.go", "|| !sl.Record.Live(), nil", "|| !sl.Record.Live() && sl.Record.PurgedAt.IsZero(), nil"},
	}},
	{"rule 6: the event ignores the ID", []edit{
		{"service/purge.go", "sl.Record.ID != id ||", `id == "" ||`},
	}},
	{"rule 7: each check-in decides about files anew", []edit{
		{"service/checkin.go", "if m.Files.State == machine.FilesReleased {", "if m.State == machine.Registered && m.Files.State != machine.FilesDelivered {"},
	}},
	{"rule 7: the release is not stored with the key", []edit{
		{"machine/checkin.go", "m.releaseFiles(c.At)", ""},
		{"service/checkin.go", "if m.Files.State == machine.FilesReleased {", "if m.Files.State == machine.FilesReleased || m.Files.State == machine.FilesOwed && m.State == machine.Registered && m.CheckedInAt.Equal(checkin.At) {"},
	}},
	{"rule 8: the latch is taken after the record", []edit{
		{"service/checkin.go", `if checkin.Instance != "" {`, "if false {"},
		{"service/checkin.go", "m := s.tryPurge(ctx, sl)", "if checkin.Instance != \"\" {\nif err := s.takeLatch(ctx, checkin, claims); err != nil {\nreturn api.CheckedIn{}, err\n}\n}\nm := s.tryPurge(ctx, sl)"},
	}},
	{"rule 8: the latch holds the name", []edit{
		{"service/latch.go", "sl.Record.ID == claims.ID", "sl.Record.Machine == claims.Machine"},
	}},
	{"rule 8: any delete opens the latch", []edit{
		{"service/machines.go", "return last, err", "_, _ = s.ReleaseInstances(ctx, name)\nreturn last, err"},
	}},
	{"limit: a place is checked but not taken on condition", []edit{
		{"service/counters.go", "counterName(f, now, places), f.Limit)\n\tif errors", "counterName(f, now, places), fleet.MaxLimit)\n\tif errors"},
	}},
	{"keys: a retire overlooks requests that are under way", []edit{
		{"service/keys.go", "asOf := s.now().Add(-signingBudget)", "asOf := s.now()"},
	}},
	{"keys: a key can be retired at once", []edit{
		{"service/keys.go", "wait > 0 {", "wait > time.Hour {"},
	}},
}

var verdict = regexp.MustCompile(`seed \d+: invariant broken: .*`)

func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay(t, m.edits), "-vet=off", "-count=1", "-timeout=30m",
				".", "-run=^TestSchedules$", fmt.Sprint("-schedules=", mutantSchedules)).CombinedOutput()
			switch found := verdict.Find(out); {
			case err == nil:
				t.Errorf("the mutant survived %d schedules", mutantSchedules)
			case found == nil:
				t.Errorf("the mutant failed, but on no invariant: %v\n%s", err, out)
			default:
				t.Logf("%s", found)
			}
		})
	}
}

// overlay writes the edited files, and returns the file that tells go build of them.
func overlay(t *testing.T, edits []edit) string {
	dir, replace := t.TempDir(), map[string]string{}
	for i, e := range edits {
		original := testkit.Must(filepath.Abs(filepath.Join("../../internal", e.file)))(t)
		source := string(testkit.Must(os.ReadFile(cmp.Or(replace[original], original)))(t))
		if n := strings.Count(source, e.old); n != 1 {
			t.Fatalf("%s has %q %d times: bring the mutant up to date", e.file, e.old, n)
		}
		replace[original] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		testkit.Check(t, os.WriteFile(replace[original], []byte(strings.Replace(source, e.old, e.new, 1)), 0o600))
	}
	path := filepath.Join(dir, "overlay.json")
	testkit.Check(t, os.WriteFile(path, testkit.Must(json.Marshal(map[string]any{"Replace": replace}))(t), 0o600))
	return path
}
