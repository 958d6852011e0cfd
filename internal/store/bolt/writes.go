package bolt

import (
	"context"
	"encoding/binary"
	"errors"

	bolt "go.etcd.io/bbolt"

	"kindling/internal/store"
)

// This file takes a write into the journal, and from there into the database. Whoever has the turn does that for
// every write that is waiting, so that they share one sync.

// pendingWrite is an item that waits to be stored with a version one above the stored one.
type pendingWrite struct {
	item       store.Item
	mayReplace func(stored int64) bool // is given 0 if the name has nothing
	err        error
	done       chan struct{}
}

func (r *Records) takeTurn() { r.turn <- struct{}{} }

func (r *Records) endTurn() { <-r.turn }

// writeNextVersion returns ErrConflict if mayReplace refuses the stored version.
func (r *Records) writeNextVersion(ctx context.Context, item store.Item, mayReplace func(stored int64) bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &pendingWrite{item: item, mayReplace: mayReplace, done: make(chan struct{})}
	r.mu.Lock()
	r.waiting = append(r.waiting, w)
	r.mu.Unlock()
	select {
	case <-w.done:
	case r.turn <- struct{}{}:
		defer r.endTurn()
		r.storeWaiting()
	}
	return w.err
}

func (r *Records) storeWaiting() {
	r.mu.Lock()
	batch := r.waiting
	r.waiting = nil
	r.mu.Unlock()

	var accepted []store.Item
	versions := map[itemID]int64{} // of the items in accepted
	for _, w := range batch {
		id := itemID{w.item.Kind, w.item.Name}
		stored, isInBatch := versions[id]
		if !isInBatch {
			stored, w.err = r.storedVersion(id)
		}
		if w.err == nil && !w.mayReplace(stored) {
			w.err = store.ErrConflict
		}
		if w.err == nil {
			w.item.Version = stored + 1
			versions[id] = w.item.Version
			accepted = append(accepted, w.item)
		}
	}
	err := r.store(accepted)
	for _, w := range batch {
		if err != nil {
			w.err = err // a conflict may have been with a write that has now failed
		}
		close(w.done)
	}
}

func (r *Records) storedVersion(id itemID) (int64, error) {
	item, err := r.get(id)
	if errors.Is(err, store.ErrNotFound) {
		return 0, nil
	}
	return item.Version, err
}

// store shows the items to readers only once they are on disk.
func (r *Records) store(items []store.Item) (err error) {
	if len(items) == 0 {
		return nil
	}
	defer func() { r.hasFailed.Store(err != nil) }()
	frame, err := encodeFrame(items)
	if err != nil {
		return err
	}
	if r.mustCommit || !r.journal.hasRoomFor(frame) {
		return r.commit(func(tx *bolt.Tx) error { return putItems(tx, items) })
	}
	if err := r.journal.append(frame); err != nil {
		return err
	}
	r.remember(items)
	return nil
}

// remember keeps items that are in the journal and not yet in the database.
func (r *Records) remember(items []store.Item) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, item := range items {
		id := itemID{item.Kind, item.Name}
		if position, found := r.positions[id]; found {
			r.journaled[position] = item
		} else {
			r.positions[id] = len(r.journaled)
			r.journaled = append(r.journaled, item)
		}
	}
}

// commit moves the journal's items into the database, together with any further change. The caller has the turn.
func (r *Records) commit(change func(*bolt.Tx) error) error {
	var transaction uint64
	err := r.db.Update(func(tx *bolt.Tx) error {
		transaction = uint64(tx.ID())
		if err := putItems(tx, r.journaled); err != nil {
			return err
		}
		return change(tx)
	})
	if err != nil {
		// If the commit may have reached the disk all the same, a new frame would not be read after a crash.
		r.mustCommit = lastTransaction(r.db) != r.journal.transaction
		return err
	}
	r.mustCommit = false
	r.mu.Lock()
	r.journaled = nil
	clear(r.positions)
	r.mu.Unlock()
	return r.journal.restart(transaction)
}

func changeNothing(*bolt.Tx) error { return nil }

// lastTransaction returns 0 for a database that is closed.
func lastTransaction(db *bolt.DB) (id uint64) {
	_ = db.View(func(tx *bolt.Tx) error {
		id = uint64(tx.ID())
		return nil
	})
	return id
}

// viewAll reads the database with every write in it that has returned.
func (r *Records) viewAll(read func(*bolt.Tx) error) error {
	r.mu.Lock()
	isUpToDate := len(r.journaled) == 0
	r.mu.Unlock()
	if isUpToDate {
		return r.db.View(read)
	}
	r.takeTurn()
	if err := r.commit(changeNothing); err == nil {
		r.endTurn()
		return r.db.View(read)
	}
	// The disk may be full, and the sweep that frees it has to read. So the items go into a transaction that is undone.
	defer r.endTurn()
	tx, err := r.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := putItems(tx, r.journaled); err != nil {
		return err
	}
	return read(tx)
}

// encodeFrame writes each item's key and its row, each after its length as a varint.
func encodeFrame(items []store.Item) (frame []byte, err error) {
	for _, item := range items {
		row, err := encodeRow(item)
		if err != nil {
			return nil, err
		}
		for _, field := range [][]byte{itemKey(item.Kind, item.Name), row} {
			frame = append(binary.AppendUvarint(frame, uint64(len(field))), field...)
		}
	}
	return frame, nil
}

// decodeFrame takes a frame whose checksum is right.
func decodeFrame(frame []byte) (items []store.Item, err error) {
	nextField := func() []byte {
		length, size := binary.Uvarint(frame)
		field := frame[size:][:length]
		frame = frame[size:][length:]
		return field
	}
	for len(frame) > 0 {
		key := nextField()
		item, err := decodeRow(key, nextField())
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
