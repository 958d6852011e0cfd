package bolt

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/store"
)

// prepare makes the top folders, and reports whether there is any object.
func (o *Objects) prepare() (hasObjects bool, err error) {
	for _, prefix := range []string{machine.BundlePrefix, fleet.RevisionPrefix} {
		if err := os.MkdirAll(filepath.Join(o.dir, prefix), 0o700); err != nil {
			return false, err
		}
		keys, err := o.appendKeys(nil, prefix, store.Query{Prefix: prefix})
		o.listings.forget(prefix)
		if err != nil {
			return false, err
		}
		hasObjects = hasObjects || len(keys) > 0
	}
	return hasObjects || !isMissingOrEmpty(filepath.Join(o.dir, slotsFile)), nil
}

// List implements store.Objects. A cursor is the last key of the page before.
func (o *Objects) List(_ context.Context, q store.Query) (keys []string, next string, err error) {
	folder := q.Prefix[:strings.LastIndexByte(q.Prefix, '/')+1]
	// One key more than the page holds shows whether there is another page.
	keys, err = o.appendKeys(nil, folder, q)
	keys = append(keys, o.slots.keysAfter(q.Prefix, q.Cursor)...)
	slices.Sort(keys)
	keys = slices.Compact(keys)
	if len(keys) <= q.Limit {
		o.listings.forget(folder)
		return keys, "", err
	}
	return keys[:q.Limit], keys[q.Limit-1], err
}

// appendKeys adds the matching keys below a folder in their order, until there is one more than the limit.
func (o *Objects) appendKeys(keys []string, folder string, q store.Query) ([]string, error) {
	cursorInFolder, isResumed := strings.CutPrefix(q.Cursor, folder)
	names, err := o.namesIn(folder, isResumed && q.Cursor != "")
	if err != nil {
		return nil, err
	}
	if isResumed {
		firstName := strings.SplitAfter(cursorInFolder, "/")[0]
		first, _ := slices.BinarySearch(names, firstName)
		names = names[first:]
	}
	for _, name := range names {
		key := folder + name
		switch {
		case len(keys) > q.Limit:
			return keys, nil
		case !strings.HasPrefix(key, q.Prefix), key == slotsFile:
		case strings.HasSuffix(name, "/"):
			if keys, err = o.appendKeys(keys, key, q); err != nil {
				return nil, err
			}
		case key > q.Cursor:
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// namesIn returns a folder's names in order, each folder's with a slash at its end. A file system has them in no order,
// so those of a large folder are kept for the later pages of a listing.
func (o *Objects) namesIn(folder string, isResumed bool) (names []string, err error) {
	if kept, found := o.listings.get(folder); found && isResumed {
		return kept, nil
	}
	dir, err := o.pathOf(path.Clean(folder))
	if err != nil {
		return nil, err
	}
	names, err = readNames(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // the prefix has no folder, or a Delete has just removed it
	}
	slices.Sort(names)
	if err == nil {
		o.listings.keep(folder, names)
	}
	return names, err
}

// readNames reads a part at a time, since an entry takes several times the memory of its name.
func readNames(dir string) (names []string, err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for {
		entries, err := f.ReadDir(largeFolder)
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name()+"/")
			} else {
				names = append(names, entry.Name())
			}
		}
		if err == io.EOF {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// largeFolder is the number of names from which reading them again for each page would be slow.
const largeFolder = 1000

// listings has the names in large folders. Each first page renews them, so a listing sees every object that
// is older than itself.
type listings struct{ byFolder sync.Map }

func (l *listings) get(folder string) ([]string, bool) {
	names, found := l.byFolder.Load(folder)
	if !found {
		return nil, false
	}
	return names.([]string), true
}

func (l *listings) keep(folder string, names []string) {
	if len(names) < largeFolder {
		l.forget(folder)
		return
	}
	l.byFolder.Store(folder, names)
}

func (l *listings) forget(folder string) { l.byFolder.Delete(folder) }
