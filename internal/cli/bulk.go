package cli

import (
	"iter"

	"golang.org/x/sync/errgroup"

	"kindling/api"
	"kindling/client"
)

const (
	// parallelCallsToStack stays under the concurrency quota of a new AWS account, which is 10.
	parallelCallsToStack = 4
	// parallelCallsToServe lets the calls share their syncs.
	parallelCallsToServe = 16
)

// bulk is one action on many machines, fleets or latches.
type bulk[Item any] struct {
	noun   string
	nameOf func(Item) string
	act    func(Item) error
	// hasChanged tells the error for an item that was deleted or changed after it was listed. Such an
	// item is neither a success nor a failure.
	hasChanged func(error) bool
}

func machineBulk(act func(api.Machine) error) bulk[api.Machine] {
	return bulk[api.Machine]{
		noun:       "machine",
		nameOf:     func(m api.Machine) string { return m.Name },
		act:        act,
		hasChanged: func(err error) bool { return client.IsNotFound(err) || api.ReasonOf(err) == api.ReasonWrongState },
	}
}

// run acts on every item, even after a failure, and returns those on which it succeeded.
func (b bulk[Item]) run(a *app, items []Item) ([]Item, error) {
	succeeded := []Item{} // JSON writes this as [], and would write nil as null.
	failures := b.actOnBatch(a, items, func(item Item) { succeeded = append(succeeded, item) })
	return succeeded, b.errorFor(failures)
}

// stream is run for a listing of any length. It shows each success to succeeded, in the listing's order.
func (b bulk[Item]) stream(a *app, items iter.Seq2[Item, error], succeeded func(Item)) error {
	var batch []Item
	failures := 0
	for item, err := range items {
		if err != nil {
			return err
		}
		if batch = append(batch, item); len(batch) == listBatch {
			failures += b.actOnBatch(a, batch, succeeded)
			batch = batch[:0]
		}
	}
	failures += b.actOnBatch(a, batch, succeeded)
	return b.errorFor(failures)
}

func (b bulk[Item]) actOnBatch(a *app, items []Item, succeeded func(Item)) (failures int) {
	atOnce := parallelCallsToServe
	if a.target.stack != nil {
		atOnce = parallelCallsToStack
	}
	for i, err := range b.actInParallel(items, atOnce) {
		if err == nil {
			succeeded(items[i])
		} else if !b.hasChanged(err) {
			failures++
			a.reportItemFailure(b.nameOf(items[i]), err)
		}
	}
	return failures
}

func (b bulk[Item]) errorFor(failures int) error {
	if failures == 0 {
		return nil
	}
	return failuref(reasonPartialFailure, "%s failed: the command is safe to run again", formatCount(failures, b.noun))
}

// actInParallel returns the result of act for each item, in the items' order.
func (b bulk[Item]) actInParallel(items []Item, atOnce int) []error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = b.act(item)
			return nil
		})
	}
	_ = group.Wait()
	return errs
}
