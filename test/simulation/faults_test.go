package simulation

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/store/mem"
	"kindling/internal/testkit"
)

// How long the handlers let a request take.
const (
	machineBudget  = 4 * time.Second
	operatorBudget = 25 * time.Second
	triggerBudget  = 50 * time.Second
)

const (
	secretName  = "join-token"
	secretValue = "the value"
	// overtaken is long enough for a few commands that meet no trouble.
	overtaken = 400 * time.Millisecond
	// patience is how many failures in a row, with no fault to blame, count as being locked out.
	patience = 6
)

var errCrashed = errors.New("the function crashed, or its answer was lost")

// request is one invocation of a function.
type request struct {
	who, what string
	crashed   bool
}

type requestKey struct{}

func requestOf(ctx context.Context) *request { return ctx.Value(requestKey{}).(*request) }

func (w *world) faulty() bool { return time.Since(w.start) < w.healAfter }

// function returns an idle function or a cold one. Release 1 renders other bytes from the same
// input than release 0, as one with a newer agent would.
func (w *world) function(release int) *service.Service {
	if idle := w.idle[release]; len(idle) > 0 && w.chance(80) {
		w.idle[release] = idle[1:]
		return idle[0]
	}
	return service.New(testkit.Interceptor(w.intercept).Wrap(service.Config{
		Records: w.records, Objects: w.objects, Ring: w.ring, Secrets: mem.Secrets{secretName: []byte(secretValue)},
		Region: []string{"us-east-1", "us-east-2"}[release],
		Validate: func(config []byte, format string, _ bool) (provisioner.Config, error) {
			return provisioner.Config{Kind: machine.ConfigKind{Format: format, MIME: release == 1}, Data: config}, nil
		},
		Now: time.Now, Random: w.random, Workers: 1, Log: slog.New(slog.DiscardHandler),
	}))
}

// handler is the body of a request.
type handler[T any] func(context.Context, *service.Service) (T, error)

// call makes one request.
func call[T any](w *world, who, what string, budget time.Duration, handle handler[T]) (T, error) {
	release := 0
	if w.upgrading {
		release = w.IntN(2)
	}
	svc, r := w.function(release), &request{who: who, what: what}
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), requestKey{}, r), budget)
	defer cancel()
	w.logf("%s: %s, on release %d", who, what, release)
	answer, err := handle(ctx, svc)
	if r.crashed || w.faulty() && w.chance(w.faultRate) {
		var none T
		answer, err = none, errCrashed
	} else {
		w.idle[release] = append(w.idle[release], svc)
	}
	w.logf("%s: %s: answered, error %v", who, what, err)
	return answer, err
}

// insist repeats a request until its answer is final, as an honest client does.
func insist[T any](w *world, who, what string, budget time.Duration, handle handler[T]) (answer T, err error) {
	for failures := 0; failures < patience; {
		healthy := !w.faulty()
		if answer, err = call(w, who, what, budget, handle); err == nil || refusal.ReasonOf(err) != "" {
			return answer, err
		}
		if healthy {
			failures++
		}
		w.pause(max(w.IntN(2), failures*failures)) // in all, longer than a key counts as too new to judge
	}
	w.require(false, neverLockedOut, "%s: %s still fails long after the last fault: %v", who, what, err)
	return answer, err
}

// intercept carries one store call: there, through the store, and back. Others run on both ways.
func (w *world) intercept(ctx context.Context, c testkit.Call, do func() error) error {
	r := requestOf(ctx)
	if r.crashed {
		return errCrashed
	}
	var there, back time.Duration
	fault := w.chooseFault(c.Op)
	if c.Op == "write" && c.Key == "machine/"+singleName && w.faulty() && w.ambushes > 0 && w.chance(25) {
		// Whole commands overtake this write, or come between its two copies.
		w.ambushes--
		w.spawn(30*time.Millisecond, func() { pick(w, operator.recreate, operator.replace)(operator{w, "hasty operator"}) })
		if w.chance(50) {
			there = overtaken
		} else {
			fault, back = resent, overtaken
		}
	}
	if err := w.travel(ctx, there); err != nil {
		w.logf("%s:   %s %s: timed out", r.who, c.Op, c.Key)
		return err
	}
	w.seen[fault]++
	var err error
	switch fault {
	case callFailed:
		err = testkit.ErrFault
	case landedLate:
		w.spawn(w.upTo(pick(w, w.spread, 2*w.beat)), func() { w.logf("%s:   %s %s lands late: %v", r.who, c.Op, c.Key, do()) })
		err, r.crashed = testkit.ErrFault, w.chance(50)
	default:
		err = do()
	}
	if w.tracing {
		w.logf("%s:   %s %s: %s, error %v", r.who, c.Op, c.Key, fault, err)
	}
	switch fault {
	case replyLost:
		err = testkit.ErrFault
	case resent:
		w.sleep(back + w.upTo(w.spread)) // the SDK's back-off
		err = store.ErrConflict
	case crashed:
		err, r.crashed = errCrashed, true
	}
	if w.chance(30) {
		if timeout := w.travel(ctx, 0); timeout != nil {
			return timeout
		}
	}
	return err
}

// travel spends a call's latency, or what is left before its deadline.
func (w *world) travel(ctx context.Context, delay time.Duration) error {
	latency := w.upTo(20 * time.Millisecond)
	if w.faulty() && w.chance(w.slowRate) {
		latency = w.upTo(pick(w, w.spread, 2*w.spread, 6*time.Second))
	}
	deadline, _ := ctx.Deadline()
	w.sleep(min(delay+latency, time.Until(deadline)))
	if time.Now().After(deadline) {
		w.seen[timedOut]++
		return context.DeadlineExceeded
	}
	return nil
}

func (w *world) chooseFault(op string) situation {
	if !w.faulty() {
		return callMade
	}
	switch conditional := op == "write" || op == "increment" || op == "swap-ring"; {
	case conditional && w.chance(w.faultRate):
		return resent
	case (op == "put" || op == "delete") && w.chance(2*w.faultRate):
		return pick(w, landedLate, callFailed)
	case w.chance(w.faultRate):
		return pick(w, callFailed, replyLost, crashed)
	default:
		return callMade
	}
}

// deliver sends an event once or twice, each time after a delay of its own.
func (w *world) deliver(what string, handle handler[bool]) {
	for i := range pick(w, 1, 1, 1, 2) {
		w.seen[eventTwice] += i
		w.spawn(w.upTo(pick(w, 50*time.Millisecond, w.spread, 3*w.beat)), func() {
			_, err := insist(w, "event", what, triggerBudget, handle)
			w.require(err == nil, nothingRemains, "%s was refused: %v", what, err)
		})
	}
}

func (w *world) beats(choices ...int) time.Duration {
	return time.Duration(pick(w, choices...)) * w.beat
}
