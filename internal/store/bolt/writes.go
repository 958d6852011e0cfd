package bolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"kindling/internal/store"
)

// This file takes writes into the journal. Whoever has the turn does that for those that are waiting, so that they
// share one sync.

// These limits are above DynamoDB's. With them every batch fits the journal, and every key fits the database, which
// could otherwise refuse a write that the journal has acknowledged.
const (
	maxNameBytes = 4 << 10 // of an item's kind, name and group together
	maxDataBytes = 1 << 20
	fullBatch    = 512 << 10
	// A row's header is JSON, in which a byte may take six.
	jsonEscapeFactor = 6
	maxRowOverhead   = 256
)

var errNotStored = errors.New("the write was not stored, because another that was waiting with it failed")

// pendingWrite is an item that waits to be stored with a version one above the stored one.
type pendingWrite struct {
	item       store.Item
	mayReplace func(stored int64) bool // is given 0 if the name has nothing
	err        error
	done       chan struct{}
}

func (r *Records) takeTurn() { r.turn <- struct{}{} }

func (r *Records) endTurn() { <-r.turn }

func nameBytes(item store.Item) int { return len(item.Kind) + len(item.Name) + len(item.Group) }

// writeNextVersion returns ErrConflict if mayReplace refuses the stored version.
func (r *Records) writeNextVersion(ctx context.Context, item store.Item, mayReplace func(stored int64) bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if nameBytes(item) > maxNameBytes || len(item.Data) > maxDataBytes {
		return fmt.Errorf("a record may have %d bytes, and its name and group %d", maxDataBytes, maxNameBytes)
	}
	w := &pendingWrite{item: item, mayReplace: mayReplace, err: errNotStored, done: make(chan struct{})}
	r.mu.Lock()
	r.waiting = append(r.waiting, w)
	r.mu.Unlock()
	for {
		select {
		case <-w.done:
			return w.err
		case r.turn <- struct{}{}:
			r.storeBatchAndEndTurn()
		}
	}
}

// takeBatch takes the writes that have waited longest.
func (r *Records) takeBatch() (writes []*pendingWrite) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for size := 0; size < fullBatch && len(r.waiting) > 0; r.waiting = r.waiting[1:] {
		item := r.waiting[0].item
		size += jsonEscapeFactor*nameBytes(item) + len(item.Data) + maxRowOverhead
		writes = append(writes, r.waiting[0])
	}
	return writes
}

// storeBatchAndEndTurn answers every write that it takes, even if bbolt panics on a damaged page.
func (r *Records) storeBatchAndEndTurn() {
	defer r.endTurn()
	writes := r.takeBatch()
	defer func() {
		for _, w := range writes {
			close(w.done)
		}
	}()
	b := batch{versions: map[itemID]int64{}}
	refusals := make([]error, len(writes))
	for i, w := range writes {
		refusals[i] = r.accept(&b, w)
	}
	err := r.store(b)
	for i, w := range writes {
		w.err = cmp.Or(err, refusals[i]) // a conflict may have been with a write that has now failed
	}
}

// batch is the writes that go into one frame of the journal.
type batch struct {
	items    []store.Item
	versions map[itemID]int64 // of those items
	frame    []byte
}

func (r *Records) accept(b *batch, w *pendingWrite) (err error) {
	item := w.item
	id := itemID{item.Kind, item.Name}
	stored, isInBatch := b.versions[id]
	if !isInBatch {
		if stored, err = r.storedVersion(id); err != nil {
			return err
		}
	}
	if !w.mayReplace(stored) {
		return store.ErrConflict
	}
	item.Version = stored + 1
	row, err := encodeRow(item)
	if err != nil {
		return err
	}
	b.items = append(b.items, item)
	b.versions[id] = item.Version
	b.frame = appendToFrame(b.frame, itemKey(item.Kind, item.Name), row)
	return nil
}

func (r *Records) storedVersion(id itemID) (int64, error) {
	item, err := r.get(id)
	if errors.Is(err, store.ErrNotFound) {
		return 0, nil
	}
	return item.Version, err
}

// store shows the items to readers only once they are on disk. That is why none goes straight into the database,
// which shows a commit before its last sync.
func (r *Records) store(b batch) (err error) {
	if len(b.items) == 0 {
		return nil
	}
	defer func() { r.hasFailed.Store(err != nil) }()
	if r.mustCommit || !r.journal.hasRoomFor(b.frame) {
		if err := r.commit(changeNothing); err != nil {
			return err
		}
	}
	if err := r.journal.append(b.frame); err != nil {
		return err
	}
	r.remember(b.items)
	return nil
}
