package bolt

import (
	bolt "go.etcd.io/bbolt"

	"kindling/internal/store"
)

// This file moves the journal's items into the database.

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

// Flush puts every write that has returned into the database. While that fails, the journal fills up.
func (r *Records) Flush() error {
	r.mu.Lock()
	isUpToDate := len(r.journaled) == 0
	r.mu.Unlock()
	if isUpToDate {
		return nil
	}
	r.takeTurn()
	defer r.endTurn()
	return r.commit(changeNothing)
}

// viewAll reads the database with every write in it that has returned.
func (r *Records) viewAll(read func(*bolt.Tx) error) error {
	if r.Flush() == nil {
		return r.db.View(read)
	}
	// The disk may be full, and the sweep that frees it has to read. So the items go into a transaction that is undone.
	r.takeTurn()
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
