package bolt_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"kindling/internal/store"
	"kindling/internal/store/bolt"
	. "kindling/internal/testkit"
)

const bundleKey = "machines/a/0123456789abcdef0123456789abcdef"

func numberedItem(i, size int) store.Item {
	data := fmt.Appendf(nil, "item %d;%*s", i, size, "")
	return store.Item{Kind: "machine", Name: fmt.Sprint(i), Version: 1, Data: data}
}

func writeItems(t *testing.T, f *bolt.Folder, from, to, size int) {
	for i := from; i < to; i++ {
		Check(t, f.Records.Write(t.Context(), numberedItem(i, size)))
	}
}

func wantItems(t *testing.T, f *bolt.Folder, count int) {
	t.Helper()
	items, _, err := f.Records.List(t.Context(), "machine", store.Query{Limit: 1000})
	if err != nil || len(items) != count {
		t.Fatalf("got %d items and %v, want %d", len(items), err, count)
	}
	for _, item := range items {
		if !bytes.HasPrefix(item.Data, []byte("item "+item.Name+";")) {
			t.Errorf("%s holds %.20q", item.Name, item.Data)
		}
	}
}

// afterCrash copies a folder that is open, which is what a kill leaves.
func afterCrash(t *testing.T, dir string) string {
	copied := t.TempDir()
	Check(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func editFile(t *testing.T, path string, edit func([]byte) []byte) {
	Check(t, os.WriteFile(path, edit(Must(os.ReadFile(path))(t)), 0o600))
}

func garble(text string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.Replace(data, []byte(text), make([]byte, len(text)), 1) }
}

func TestEveryAcknowledgedWriteOutlastsACrash(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := open(t, dir, "")
	// These fill the journal more than once.
	for written := 0; written < 60; written += 20 {
		writeItems(t, f, written, written+20, 80_000)
		crashed := afterCrash(t, dir)
		recovered := open(t, crashed, "")
		writeItems(t, recovered, written+20, written+21, 1)
		wantItems(t, open(t, afterCrash(t, crashed), ""), written+21)
	}
}

func TestAWriteThatACrashToreIsDropped(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeItems(t, open(t, dir, ""), 0, 3, 1)
	crashed := afterCrash(t, dir)
	editFile(t, filepath.Join(crashed, "kindling.journal"), garble("item 2"))
	wantItems(t, open(t, crashed, ""), 2)
}

func TestAfterACleanStopTheDatabaseIsWholeByItself(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := open(t, dir, "")
	writeItems(t, f, 0, 3, 1)
	Check(t, f.Close())
	journal := filepath.Join(dir, "kindling.journal")
	editFile(t, journal, CutInHalf)
	if _, err := bolt.Open(dir, "", time.Now); err == nil || !strings.Contains(err.Error(), "remove the journal") {
		t.Errorf("with a damaged journal: %v", err)
	}
	Check(t, os.Remove(journal))
	wantItems(t, open(t, dir, ""), 3)
}

func TestAFolderWhoseRecordsAreNotWholeIsRefusedAndLosesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := open(t, dir, "")
	writeItems(t, f, 0, 100, 2000)
	Check(t, f.Objects.Put(t.Context(), bundleKey, []byte("config")))
	Check(t, f.Close())
	older := Must(os.ReadFile(filepath.Join(dir, bolt.RecordsFile)))(t)
	writeItems(t, open(t, dir, ""), 100, 103, 1)
	blankDir := t.TempDir()
	Check(t, open(t, blankDir, "").Close())
	blank := Must(os.ReadFile(filepath.Join(blankDir, bolt.RecordsFile)))(t)

	const db, journal = bolt.RecordsFile, "kindling.journal"
	become := func(data []byte) func([]byte) []byte { return func([]byte) []byte { return data } }
	cutTo := func(size int) func([]byte) []byte { return func(data []byte) []byte { return data[:size] } }
	zeroPages := func(data []byte) []byte {
		clear(data[2*os.Getpagesize():])
		return data
	}
	zeroFirstLength := func(data []byte) []byte {
		clear(data[4096:4100])
		return data
	}
	for name, c := range map[string]struct {
		removed []string
		edited  string
		edit    func([]byte) []byte
	}{
		"no database":                 {removed: []string{db}},
		"no database and no journal":  {removed: []string{db, journal}},
		"no database and no objects":  {removed: []string{db, "objects"}},
		"an empty database":           {edited: db, edit: cutTo(0)},
		"a database of 100 bytes":     {edited: db, edit: cutTo(100)},
		"a database of three pages":   {edited: db, edit: cutTo(3 * 4096)},
		"a database cut short":        {edited: db, edit: cutTo(100_000)},
		"a database of zeroed pages":  {edited: db, edit: zeroPages},
		"an older copy put back":      {edited: db, edit: become(older)},
		"another folder's database":   {edited: db, edit: become(blank), removed: []string{journal}},
		"no journal after a crash":    {removed: []string{journal}},
		"a journal cut short":         {edited: journal, edit: CutInHalf},
		"a journal with a bad middle": {edited: journal, edit: garble("item 101")},
		"a journal with a bad length": {edited: journal, edit: zeroFirstLength},
	} {
		damaged := afterCrash(t, dir)
		for _, file := range c.removed {
			Check(t, os.RemoveAll(filepath.Join(damaged, file)))
		}
		if c.edit != nil {
			editFile(t, filepath.Join(damaged, c.edited), c.edit)
		}
		for range 2 { // as a service manager tries again
			_, err := bolt.Open(damaged, "", time.Now)
			if err == nil || !strings.Contains(err.Error(), "kindling restore") {
				t.Errorf("%s: %v", name, err)
			}
		}
		_, err := os.Stat(filepath.Join(damaged, "objects", bundleKey))
		if err != nil && !strings.Contains(name, "objects") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARowThatCannotBeReadIsListedAndCanBeReplaced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := open(t, dir, "")
	Check(t, f.Records.Write(t.Context(), store.Item{Kind: "machine", Name: "0", Version: 1, Due: time.Now()}))
	writeItems(t, f, 1, 3, 1)
	Check(t, f.Close())
	editFile(t, filepath.Join(dir, bolt.RecordsFile), func(data []byte) []byte {
		return bytes.ReplaceAll(data, []byte(`"due":`), make([]byte, len(`"due":`)))
	})
	f = open(t, dir, "")
	items, _, err := f.Records.List(t.Context(), "machine", store.Query{Limit: 10})
	if err != nil || len(items) != 3 || items[0].Name != "0" || items[0].Data != nil {
		t.Fatalf("got %+v, %v", items, err)
	}
	mended := store.Item{Kind: "machine", Name: "0", Version: items[0].Version + 1, Data: []byte("item 0;")}
	Check(t, f.Records.Write(t.Context(), mended))
	wantItems(t, f, 3)
	if left := Must(f.Records.Due(t.Context(), "machine", time.Now()))(t); len(left) > 0 {
		t.Errorf("the index still has %v", left)
	}
}

func TestAnItemThatTheDatabaseWouldRefuseFailsAloneAndAtOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := open(t, dir, "")
	var writes errgroup.Group
	for name, item := range map[string]store.Item{
		"a long name":  {Name: strings.Repeat("n", 40_000)},
		"a long group": {Name: "a", Group: strings.Repeat("g", 40_000)},
		"much data":    {Name: "b", Data: make([]byte, 3<<20)},
		"a far time":   {Name: "c", Due: time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)},
	} {
		item.Kind, item.Version = "machine", 1
		writes.Go(func() error {
			if f.Records.Write(t.Context(), item) == nil {
				return fmt.Errorf("%s was acknowledged", name)
			}
			return nil
		})
	}
	// Together these are several times the size of the journal.
	const good = 20
	for i := range good {
		writes.Go(func() error { return f.Records.Write(t.Context(), numberedItem(i, 400_000)) })
	}
	Check(t, writes.Wait())
	wantItems(t, open(t, afterCrash(t, dir), ""), good)
}
