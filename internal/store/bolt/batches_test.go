package bolt

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"kindling/internal/store"
)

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

// bbolt panics on a page that was damaged under it, and net/http recovers.
func TestAPanicInABatchAcknowledgesNoneOfItsWrites(t *testing.T) {
	f, err := Open(t.TempDir(), "", time.Now)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	r := f.Records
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
