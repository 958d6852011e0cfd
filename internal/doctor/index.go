package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"kindling/internal/machine"
	"kindling/internal/retry"
	"kindling/internal/store"
)

const (
	// indexTimeout is what a directory's notice allows the index for catching up.
	indexTimeout = 15 * time.Second
	probeKind    = store.Kind("probe")
)

// checkMembersIndex writes an item that is in a group of its own, and waits for the index to name it. Directories and
// the opening of latches depend on that index. The store drops the item by itself.
func (e *examination) checkMembersIndex(ctx context.Context) (Finding, error) {
	id, err := machine.NewID(e.random)
	if err != nil {
		return Finding{}, err
	}
	probe := store.Item{
		Kind: probeKind, Name: id, Format: store.FirstFormat, Version: 1, Data: []byte("{}"),
		Group: "probe:" + id, Expires: e.now().Add(time.Hour), // no cluster's name has a colon
	}
	if err := e.records.Write(ctx, probe); err != nil {
		return Finding{}, err
	}
	timeout := min(indexTimeout, e.eventTimeout)
	waitErr := retry.Every(probeInterval, timeout).Until(ctx, func() bool {
		var names []string
		names, err = e.records.Group(ctx, probe.Group, "", 1)
		return err != nil || len(names) > 0
	})
	if errors.Is(waitErr, retry.ErrTimeout) {
		return failed(fmt.Sprintf("a new item was not in it after %s", timeout),
			"see whether the table's index members is active, and whether it is throttled"), nil
	}
	return passed("a new item was found in it"), cmp.Or(err, waitErr)
}
