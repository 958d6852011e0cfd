package bolt

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"kindling/internal/store"
)

func openNew(t *testing.T) *Folder {
	f, err := Open(t.TempDir(), "", time.Now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// Linux reports a lost page to one sync only.
func TestAFailedSyncFailsEveryWriteThatWasOnItsWay(t *testing.T) {
	results := []error{syscall.EIO, nil}
	s := sharedSync{sync: func() error {
		result := results[0]
		results = results[1:]
		return result
	}}
	writeNothing := func() error { return nil }
	var overtaking error
	overtaken := s.after(func() error {
		overtaking = s.after(writeNothing)
		return nil
	})
	if overtaken == nil || !errors.Is(overtaking, syscall.EIO) {
		t.Errorf("got %v and %v", overtaken, overtaking)
	}
	if err := s.after(writeNothing); err != nil {
		t.Errorf("a later write: %v", err)
	}
}

func TestAPutAfterOneWhoseSyncsFailedStoresTheObject(t *testing.T) {
	f := openNew(t)
	ctx := store.WithShortLife(t.Context())
	syncs := &f.Objects.slots.syncs
	working := syncs.sync
	syncs.sync = func() error { return syscall.EIO }
	if f.Objects.Put(ctx, "machines/a/id", []byte("bundle")) == nil {
		t.Fatal("the first put was acknowledged")
	}
	syncs.sync = working
	putErr := f.Objects.Put(ctx, "machines/a/id", []byte("bundle"))
	if data, err := f.Objects.Get(ctx, "machines/a/id"); putErr != nil || string(data) != "bundle" {
		t.Errorf("got %v, and then %q and %v", putErr, data, err)
	}
}

// bbolt panics on a page that was damaged under it, and net/http recovers.
func TestAPanicInABatchAcknowledgesNoneOfItsWrites(t *testing.T) {
	r := openNew(t).Records
	item := store.Item{Kind: "machine", Name: "a", Version: 1}
	r.takeTurn()
	result := make(chan error)
	go func() { result <- r.Write(t.Context(), item) }()
	for isWaiting := false; !isWaiting; time.Sleep(time.Millisecond) {
		r.mu.Lock()
		if isWaiting = len(r.waiting) > 0; isWaiting {
			panics := func(int64) bool { panic("a damaged page") }
			r.waiting = append(r.waiting, &pendingWrite{mayReplace: panics, done: make(chan struct{})})
		}
		r.mu.Unlock()
	}
	func() {
		defer func() { _ = recover() }()
		r.storeBatchAndEndTurn()
	}()
	if err := <-result; !errors.Is(err, errNotStored) {
		t.Errorf("got %v", err)
	}
	if err := r.Write(t.Context(), item); err != nil {
		t.Errorf("its repeat: %v", err)
	}
}
