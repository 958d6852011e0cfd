package cli_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"kindling/api"
	. "kindling/internal/testkit"
)

func TestCommandsNameADamagedRecordAndGoOnWithTheRest(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	for _, name := range []string{"first", "broken", "last"} {
		w.Create(name, api.CreateMachineRequest{})
	}
	w.EditRecord("machine", "broken", CutInHalf)
	for _, command := range []string{"machine list", "machine list --json", "backup", "drain --yes"} {
		out := s.run(1, command)
		if named := strings.Count(out.stderr, "kindling discard machine broken"); named != 1 {
			t.Errorf("%s names the record %d times: %s", command, named, out.stderr)
		}
		if command != "drain --yes" {
			Contains(t, out.stdout, "first", "last")
		}
	}
	if left := w.Objects("machines/"); len(left) != 1 {
		t.Errorf("the drain left %v", left)
	}
	s.run(0, "discard machine broken")
	s.run(0, "machine list")
	s.run(0, "drain --yes")
	Contains(t, s.run(1, "discard machine first").stderr, "no such damaged record")
}

func TestALongListingIsSortedAndWhole(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Boot(w.Create("model", api.CreateMachineRequest{}))
	const copies = 12_000
	w.CopyMachine("model", "copy-", copies)
	machines := runJSON[[]struct{ Name string }](shellFor(w), "machine list")
	for i := 1; i < len(machines); i++ {
		if machines[i-1].Name >= machines[i].Name {
			t.Fatalf("%s comes before %s", machines[i-1].Name, machines[i].Name)
		}
	}
	if lines := strings.Count(shellFor(w).run(0, "machine list").stdout, "registered"); lines != copies+1 {
		t.Errorf("the table has %d machines, and the JSON %d", lines, len(machines))
	}
}

// backupOfTwo returns the backup of a pending machine and a registered one.
func backupOfTwo(w *World) string {
	w.Create("a", api.CreateMachineRequest{})
	w.Boot(w.Create("b", api.CreateMachineRequest{}))
	return shellFor(w).run(0, "backup").stdout
}

func wantRestoredTwo(w *World) {
	w.T.Helper()
	if a, b := w.Show("a").State, w.Show("b").State; a != api.StateRevoked || b != api.StateUnapproved {
		w.T.Errorf("the machines are %s and %s", a, b)
	}
}

func TestRestoreReadsABackupAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	backup := backupOfTwo(New(t))
	var indented strings.Builder
	for line := range strings.Lines(backup) {
		indented.Write(Must(json.MarshalIndent(json.RawMessage(line), "", "  "))(t))
	}
	inUTF16 := Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(backup))(t)
	for _, text := range []string{
		backup, "\ufeff" + backup, strings.ReplaceAll(backup, "\n", "\r\n"), strings.TrimSpace(backup),
		indented.String(), inUTF16,
	} {
		w := New(t)
		Contains(t, shellFor(w).pipe(text).run(0, "restore -").stdout, "restored 2 records")
		wantRestoredTwo(w)
	}
}

func TestRestoreNamesWhatIsWrongWithAFile(t *testing.T) {
	t.Parallel()
	backup := backupOfTwo(New(t))
	lines := strings.SplitAfter(backup, "\n")
	for _, c := range [][2]string{
		{"", "not the output"},
		{Ignition, "not the output"},
		{CloudInit, "not the output"},
		{"\x1f\x8b\x08", "compressed"},
		{lines[0] + lines[1], "cut short"},
		{backup[:len(backup)/2], "cut short"},
		{lines[0] + lines[1] + lines[3], "was written with 2"},
		{lines[0] + lines[1] + Marker, "damaged after 1 record"},
		{`{"kindlingBackup":1,"begunAt":"yesterday"}`, "first line"},
		{`{"kindlingBackup":99}`, "later release"},
		{lines[0] + `{"kind":"` + strings.Repeat("x", 3<<20), "limit"},
		{`{"Items":[],"NextToken":"more"}`, "cut short"},
		{`{"Items":[],"Count":0}`, "--without-backup"},
		{lines[0] + `{"endOfRecords":0}`, "no record"},
	} {
		Contains(t, shellFor(New(t)).pipe(c[0]).run(1, "restore -").stderr, c[1])
	}
}

func TestAnInterruptedRestoreSaysThatItMustBeRunAgain(t *testing.T) {
	t.Parallel()
	backup, w := backupOfTwo(New(t)), New(t)
	w.Fail("write", "machine/a")
	Contains(t, shellFor(w).pipe(backup).run(1, "restore -").stderr, "not finished", "apply no fleet")
	w.Heal()
	shellFor(w).pipe(backup).run(0, "restore -")
	wantRestoredTwo(w)
}

func TestServeRefusesAFolderWithoutItsDatabaseUntilItIsRestored(t *testing.T) {
	t.Parallel()
	dir, aside := t.TempDir(), t.TempDir()
	s, stop := startServe(t, dir)
	s.pipe(Ignition).run(0, "machine create a --config -")
	s.pipe(s.pipe(Ignition).run(0, "machine create b --config -").stdout).run(0, "fetch - --checkin")
	stop()
	moveAside := func(name string) { Check(t, os.Rename(filepath.Join(dir, name), filepath.Join(aside, name))) }
	moveAside("kindling.db")
	Contains(t, s.run(1, "serve --listen 127.0.0.1:0 --data", dir).stderr, "kindling.db", "Nothing was deleted")
	if left := Must(os.ReadDir(filepath.Join(dir, "objects", "machines", "a")))(t); len(left) != 1 {
		t.Errorf("left: %v", left)
	}

	moveAside("kindling.journal")
	moveAside("objects")
	s, _ = startServe(t, dir)
	Contains(t, s.run(0, "restore", filepath.Join(aside, "kindling.db")).stdout, "restored 2 records")
	Contains(t, s.run(0, "machine list").stdout, "revoked", "unapproved")
	s.run(0, "doctor")
}

func TestRestoreSaysThatTheTrailSinceTheBackupIsDamaged(t *testing.T) {
	t.Parallel()
	lost := New(t)
	backup := backupOfTwo(lost)
	shellFor(lost).run(0, "machine revoke b")
	trail := Must(os.OpenFile(filepath.Join(lost.Dir, "audit.db"), os.O_RDWR, 0))(t)
	defer trail.Close()
	contents := Must(io.ReadAll(trail))(t)
	Must(trail.WriteAt(bytes.ReplaceAll(contents, []byte(`"machine-revoke"`), []byte(` machine-revoke"`)), 0))(t)

	w := lost.AfterLoss()
	file := filepath.Join(t.TempDir(), "backup.jsonl")
	Check(t, os.WriteFile(file, []byte(backup), 0o600))
	Contains(t, shellFor(w).run(1, "restore "+file).stderr, "the audit trail is damaged in 1 place")
	wantRestoredTwo(w)
}
