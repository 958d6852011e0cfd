package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"kindling/internal/machine"
	"kindling/internal/naming"
	"kindling/internal/retry"
	"kindling/internal/service"
	"kindling/internal/store"
)

// This file checks that unwanted objects get deleted.

const (
	// overdueAfter allows for a few missed sweeps.
	overdueAfter  = 5 * time.Minute
	probeInterval = 250 * time.Millisecond
)

func (e *examination) checkSweep(ctx context.Context) (Finding, error) {
	const fix = "enable the stack's PurgeSweep rule in EventBridge, and read the purge function's log"
	last, err := e.service.Purger.LastSweep(ctx)
	switch {
	case err != nil:
		return Finding{}, err
	case last.IsZero():
		return failed("it has never run", "just after a deploy, wait a minute; otherwise "+fix), nil
	case e.now().Sub(last) > overdueAfter:
		return failed("it last ran at "+last.Format(time.RFC3339), fix), nil
	default:
		return passed("it is running"), nil
	}
}

func (e *examination) checkOverdue(ctx context.Context) (Finding, error) {
	overdue, err := e.service.Purger.NamesDueBy(ctx, e.now().Add(-overdueAfter))
	if err != nil {
		return Finding{}, err
	}
	if len(overdue) == 0 {
		return passed("none"), nil
	}
	detail := fmt.Sprintf("%s: more than %s late", naming.Summarize(overdue), machine.Duration(overdueAfter))
	return failed(detail, `search the purge function's log for "purge overdue"; `+
		"a policy that denies s3:DeleteObject is the usual cause"), nil
}

// checkEvents writes an object that no record wants, and waits for the bucket's event to delete it.
func (e *examination) checkEvents(ctx context.Context) (Finding, error) {
	id, err := machine.NewID(e.random)
	if err != nil {
		return Finding{}, err
	}
	key := service.ProbePrefix + id
	if err := e.objects.Put(ctx, key, []byte("kindling doctor\n")); err != nil {
		return Finding{}, err
	}
	deleted, err := e.waitForDelete(ctx, key)
	if err != nil {
		return Finding{}, err
	}
	if deleted {
		return passed("an object that no record wants was deleted"), nil
	}
	if err := e.objects.Delete(ctx, key); err != nil {
		return Finding{}, err
	}
	return failed(fmt.Sprintf("an object that no record wants was still there after %s", e.eventTimeout),
		"turn on the bucket's EventBridge notifications, which take five minutes to start, "+
			"and enable the stack's PurgeObjectCreated rule"), nil
}

func (e *examination) waitForDelete(ctx context.Context, key string) (deleted bool, err error) {
	var stored bool
	waitErr := retry.Every(probeInterval, e.eventTimeout).Until(ctx, func() bool {
		stored, err = store.Exists(ctx, e.objects, key)
		return err != nil || !stored
	})
	if errors.Is(waitErr, retry.ErrTimeout) {
		return false, nil
	}
	return !stored, cmp.Or(err, waitErr)
}
