package cli

import (
	"fmt"

	"golang.org/x/sync/errgroup"

	"kindling/api"
)

const (
	// maxParallelCalls stays under the concurrency quota of a new AWS account, which is 10.
	maxParallelCalls   = 4
	maxFailuresPrinted = 10
)

// forEachMachine acts on every machine, even after a failure, and returns those on which it succeeded.
// A machine that was deleted or changed after it was listed is neither a success nor a failure.
func (a *app) forEachMachine(machines []api.Machine, act func(api.Machine) error) ([]api.Machine, error) {
	errs := actInParallel(machines, act)
	succeeded := []api.Machine{} // JSON writes this as [], and would write nil as null.
	failures := 0
	for i, err := range errs {
		if err == nil {
			succeeded = append(succeeded, machines[i])
			continue
		}
		if isNotFound(err) || api.ReasonOf(err) == api.ReasonWrongState {
			continue
		}
		failures++
		if failures <= maxFailuresPrinted {
			a.stderrLinef("%s: %s", machines[i].Name, errorMessage(err))
		}
	}
	if failures > 0 {
		return succeeded, fmt.Errorf("%s failed: the command is safe to run again", formatCount(failures, "machine"))
	}
	return succeeded, nil
}

// actInParallel returns the result of act for each machine, in the machines' order.
func actInParallel(machines []api.Machine, act func(api.Machine) error) []error {
	errs := make([]error, len(machines))
	var group errgroup.Group
	group.SetLimit(maxParallelCalls)
	for i, m := range machines {
		group.Go(func() error {
			errs[i] = act(m)
			return nil
		})
	}
	_ = group.Wait()
	return errs
}
