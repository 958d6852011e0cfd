package bolt

import (
	"errors"
	"sync"
	"sync/atomic"
)

// sharedSync lets all who wait for the sync of one file share the next.
type sharedSync struct {
	sync   func() error
	begun  atomic.Int64 // how many syncs
	failed atomic.Int64 // how many

	mu        sync.Mutex // held during one
	succeeded int64      // the number of the last that did
}

var errSyncFailed = errors.New("the disk failed while this write was on its way")

// after runs a write, and returns once it is on disk. Linux reports a page that it could not write to one sync only,
// and then drops it. So any sync that fails meanwhile fails this write too.
func (s *sharedSync) after(write func() error) error {
	failedBefore := s.failed.Load()
	if err := write(); err != nil {
		return err
	}
	begunBefore := s.begun.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed.Load() > failedBefore {
		return errSyncFailed
	}
	if s.succeeded > begunBefore {
		return nil
	}
	number := s.begun.Add(1)
	if err := s.sync(); err != nil {
		s.failed.Add(1)
		return err
	}
	s.succeeded = number
	return nil
}
