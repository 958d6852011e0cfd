package simulation

import (
	"context"
	"time"

	"kindling/internal/store"
	"kindling/internal/testkit"
)

// overtakeTime is long enough for an operator to give a few commands that meet no fault.
const overtakeTime = 400 * time.Millisecond

// callPlan is what will happen to one store call.
type callPlan struct {
	outcome     situation
	sendDelay   time.Duration // extra time before the call reaches the store
	resendDelay time.Duration // extra time before the SDK sends it again
}

func (w *world) faultsAreOn() bool { return w.isSetUp && time.Since(w.start) < w.faultsLast }

// interceptStoreCall takes one call to the store and back. Other actors can run on both ways.
func (w *world) interceptStoreCall(ctx context.Context, c testkit.Call, do func() error) error {
	r := requestOf(ctx)
	if r.crashed {
		return errCrashed
	}
	planned := callPlan{outcome: w.chooseOutcome(c.Op)}
	if w.canOvertake(c) && w.chance(25) {
		planned = w.arrangeOvertake(planned)
	}
	if err := w.sleepForLatency(ctx, planned.sendDelay); err != nil {
		w.logf("%s:   %s %s: timed out", r.who, c.Op, c.Key)
		return err
	}

	w.seen[planned.outcome]++
	err := w.reachStore(r, c, planned.outcome, do)
	if w.tracing { // This spares an untraced run the cost of the arguments, in its busiest path.
		w.logf("%s:   %s %s: %s, error %v", r.who, c.Op, c.Key, planned.outcome, err)
	}

	switch planned.outcome {
	case replyLost:
		err = testkit.ErrFault
	case resendRefused:
		// The SDK misses the reply, backs off, and sends the write again. That conflicts with its first copy.
		w.sleep(planned.resendDelay + w.upTo(w.jitter))
		err = store.ErrConflict
	case crashAfter:
		r.crashed = true
		err = errCrashed
	}
	if w.chance(30) {
		if err := w.sleepForLatency(ctx, 0); err != nil {
			return err
		}
	}
	return err
}

func (w *world) chooseOutcome(op string) situation {
	conditional := op == "write" || op == "increment" || op == "swap-ring"
	changesObject := op == "put" || op == "delete"
	switch {
	case !w.faultsAreOn():
		return callMade
	case conditional && w.chance(w.faultPercent):
		return resendRefused
	case changesObject && w.chance(2*w.faultPercent):
		return pick(w, landsLate, callFailed)
	case w.chance(w.faultPercent):
		return pick(w, callFailed, replyLost, crashAfter)
	default:
		return callMade
	}
}

func (w *world) canOvertake(c testkit.Call) bool {
	return c.Op == "write" && c.Key == "machine/"+singleName && w.faultsAreOn() && w.overtakes > 0
}

// arrangeOvertake has an operator give the single machine's name to a new machine while a write of it
// is under way. It holds up either the write or the SDK's second copy of it, so that whole commands
// get there first. Chance alone would seldom bring that about.
func (w *world) arrangeOvertake(planned callPlan) callPlan {
	w.overtakes--
	w.spawn(30*time.Millisecond, func() {
		give := pick(w, operator.recreate, operator.replace)
		give(operator{w, "hasty operator"})
	})
	if w.chance(50) {
		return callPlan{outcome: planned.outcome, sendDelay: overtakeTime}
	}
	return callPlan{outcome: resendRefused, resendDelay: overtakeTime}
}

// reachStore makes the call now, later or never, as the outcome says.
func (w *world) reachStore(r *request, c testkit.Call, outcome situation, do func() error) error {
	switch outcome {
	case callFailed:
		return testkit.ErrFault
	case landsLate:
		delay := w.upTo(pick(w, w.jitter, 2*w.tick))
		w.spawn(delay, func() {
			err := do()
			w.logf("%s:   %s %s lands late: %v", r.who, c.Op, c.Key, err)
		})
		r.crashed = w.chance(50)
		return testkit.ErrFault
	default:
		return do()
	}
}

// sleepForLatency sleeps for a random latency and the extra time. If the request's deadline comes
// first, it wakes then and returns an error.
func (w *world) sleepForLatency(ctx context.Context, extra time.Duration) error {
	latency := w.upTo(20 * time.Millisecond)
	if w.faultsAreOn() && w.chance(w.slowPercent) {
		latency = w.upTo(pick(w, w.jitter, 2*w.jitter, 6*time.Second))
	}
	deadline, _ := ctx.Deadline()
	w.sleep(min(latency+extra, time.Until(deadline)))
	if time.Now().After(deadline) {
		w.seen[timedOut]++
		return context.DeadlineExceeded
	}
	return nil
}
