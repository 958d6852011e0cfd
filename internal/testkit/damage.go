package testkit

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"kindling/internal/store"
)

// EditObject changes the file of the one object under a prefix, as a failing disk would.
func (w *World) EditObject(prefix string, edit func([]byte) []byte) {
	w.T.Helper()
	keys := w.Objects(prefix)
	if len(keys) != 1 {
		w.T.Fatalf("%s has the objects %v", prefix, keys)
	}
	// Stored again like this, it has a file of its own.
	objects, ctx := w.Folder.Objects, w.T.Context()
	data := Must(objects.Get(ctx, keys[0]))(w.T)
	Check(w.T, objects.Delete(ctx, keys[0]))
	Check(w.T, objects.Put(ctx, keys[0], data))
	Check(w.T, os.WriteFile(filepath.Join(w.Dir, "objects", keys[0]), edit(data), 0o600))
}

// CutInHalf is an edit that truncates.
func CutInHalf(data []byte) []byte { return data[:len(data)/2] }

// EditRecord changes what is stored of a record.
func (w *World) EditRecord(kind store.Kind, name string, edit func([]byte) []byte) {
	w.T.Helper()
	item := Must(w.Folder.Records.Get(w.T.Context(), kind, name))(w.T)
	item.Version++
	item.Data = edit(bytes.Clone(item.Data))
	Check(w.T, w.Folder.Records.Write(w.T.Context(), item))
}

// CopyMachine stores copies of a machine's record, with no bundles. Their names are the prefix and a number.
func (w *World) CopyMachine(name, prefix string, copies int) {
	w.T.Helper()
	model := Must(w.Folder.Records.Get(w.T.Context(), "machine", name))(w.T)
	var group errgroup.Group
	group.SetLimit(500)
	for i := range copies {
		item := model
		item.Name, item.Version = fmt.Sprintf("%s%06d", prefix, i), 1
		item.Data = []byte(strings.Replace(string(model.Data), `"name":"`+name+`"`, `"name":"`+item.Name+`"`, 1))
		group.Go(func() error { return w.Folder.Records.Write(w.T.Context(), item) })
	}
	Check(w.T, group.Wait())
}

// AfterLoss starts a service on a folder that has this one's keys, secrets and audit trail, and no record or object.
func (w *World) AfterLoss() *World {
	w.T.Helper()
	dir := w.T.TempDir()
	Check(w.T, os.CopyFS(dir, os.DirFS(w.Dir)))
	for _, lost := range []string{"kindling.db", "kindling.journal", "objects"} {
		Check(w.T, os.RemoveAll(filepath.Join(dir, lost)))
	}
	return Open(w.T, dir, w.Now())
}
