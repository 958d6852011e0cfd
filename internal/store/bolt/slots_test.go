package bolt_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"kindling/internal/store"
	"kindling/internal/store/bolt"
	. "kindling/internal/testkit"
)

func keyOf(i int) string { return fmt.Sprintf("machines/m%03d/id", i) }

func bundleOf(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "secret %03d;", i), 1+i) }

func slotsIn(t *testing.T, dir string) []byte {
	return Must(os.ReadFile(filepath.Join(dir, "objects", "slots")))(t)
}

// openWithSlots returns a folder with a record, and with the first bundles in slots.
func openWithSlots(t *testing.T, bundles int) (f *bolt.Folder, dir string) {
	dir = t.TempDir()
	f = open(t, dir, "")
	writeItems(t, f, 0, 1, 1)
	for i := range bundles {
		Check(t, f.Objects.Put(store.WithShortLife(t.Context()), keyOf(i), bundleOf(i)))
	}
	return f, dir
}

// wantBundles lists in pages of two.
func wantBundles(t *testing.T, f *bolt.Folder, numbers ...int) {
	t.Helper()
	var got, want []string
	Check(t, store.EachPage(t.Context(), store.Query{Prefix: "machines/", Limit: 2}, f.Objects.List,
		func(keys []string) error {
			got = append(got, keys...)
			return nil
		}))
	for _, i := range numbers {
		want = append(want, keyOf(i))
		if data := Must(f.Objects.Get(t.Context(), keyOf(i)))(t); !bytes.Equal(data, bundleOf(i)) {
			t.Errorf("%s holds %.30q", keyOf(i), data)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
}

func TestSlotsAndFilesAreOneStoreThatOutlastsACrash(t *testing.T) {
	t.Parallel()
	f, dir := openWithSlots(t, 2)
	shortLived := store.WithShortLife(t.Context())
	Check(t, f.Objects.Put(t.Context(), keyOf(2), bundleOf(2)))
	Check(t, f.Objects.Put(shortLived, keyOf(3), bundleOf(3)))
	const tooLarge = 6000
	Check(t, f.Objects.Put(shortLived, keyOf(tooLarge), bundleOf(tooLarge)))
	for i := range 3 { // None is overwritten.
		Check(t, f.Objects.Put(shortLived, keyOf(i), []byte("other")))
		Check(t, f.Objects.Put(t.Context(), keyOf(i), []byte("other")))
	}
	wantBundles(t, f, 0, 1, 2, 3, tooLarge)
	wantBundles(t, open(t, afterCrash(t, dir), ""), 0, 1, 2, 3, tooLarge)
}

func TestADeleteOverwritesItsSlotAndTheLastEmptiesTheFile(t *testing.T) {
	t.Parallel()
	f, dir := openWithSlots(t, 3)
	Check(t, f.Objects.Delete(t.Context(), keyOf(1)))
	if slots := slotsIn(t, dir); bytes.Contains(slots, []byte("001")) || !bytes.Contains(slots, bundleOf(2)) {
		t.Error("the file does not hold just the other two")
	}
	wantBundles(t, open(t, afterCrash(t, dir), ""), 0, 2)
	Check(t, f.Objects.Delete(t.Context(), keyOf(0)))
	Check(t, f.Objects.Delete(t.Context(), keyOf(2)))
	if left := len(slotsIn(t, dir)); left > 0 {
		t.Errorf("%d bytes are left", left)
	}
}

func TestASlotThatACrashToreIsWiped(t *testing.T) {
	t.Parallel()
	_, dir := openWithSlots(t, 3)
	crashed := afterCrash(t, dir)
	editFile(t, filepath.Join(crashed, "objects", "slots"), func(data []byte) []byte {
		clear(data[:4])
		return data[:len(data)-1]
	})
	wantBundles(t, open(t, crashed, ""), 1)
	if slots := slotsIn(t, crashed); bytes.Contains(slots, []byte("000")) || bytes.Contains(slots, []byte("002")) {
		t.Error("a part of a bundle is left")
	}
}

func TestWhatAFailedWipeLeftBehindALaterBundleIsWiped(t *testing.T) {
	t.Parallel()
	_, dir := openWithSlots(t, 2)
	crashed := afterCrash(t, dir)
	editFile(t, filepath.Join(crashed, "objects", "slots"), func(data []byte) []byte {
		copy(data[8192:], "old secret")
		return data
	})
	wantBundles(t, open(t, crashed, ""), 0, 1)
	if bytes.Contains(slotsIn(t, crashed), []byte("old secret")) {
		t.Error("it is left")
	}
}

func TestACleanStopLeavesEachObjectInAFile(t *testing.T) {
	t.Parallel()
	f, dir := openWithSlots(t, 3)
	Check(t, f.Close())
	if left := len(slotsIn(t, dir)); left > 0 {
		t.Errorf("%d bytes are left", left)
	}
	wantBundles(t, open(t, dir, ""), 0, 1, 2)
}

func TestAReusedSlotNeverShowsAnotherObject(t *testing.T) {
	t.Parallel()
	f, _ := openWithSlots(t, 0)
	ctx := store.WithShortLife(t.Context())
	var group errgroup.Group
	group.SetLimit(16)
	for i := range 300 {
		group.Go(func() error {
			if err := f.Objects.Put(ctx, keyOf(i), bundleOf(i)); err != nil {
				return err
			}
			deleted := make(chan error)
			go func() { deleted <- f.Objects.Delete(ctx, keyOf(i)) }()
			if data, err := f.Objects.Get(ctx, keyOf(i)); err == nil && !bytes.Equal(data, bundleOf(i)) {
				t.Errorf("%s holds %.30q", keyOf(i), data)
			}
			return <-deleted
		})
	}
	Check(t, group.Wait())
	wantBundles(t, f)
}
