package simulation

import "time"

// spawn starts an actor after a delay.
func (w *world) spawn(delay time.Duration, act func()) {
	at := w.reserveWakeup(delay)
	w.actors.Go(func() {
		time.Sleep(time.Until(at))
		w.awake.Lock()
		defer w.awake.Unlock()
		act()
	})
}

// sleep lets the other actors run for a time.
func (w *world) sleep(d time.Duration) {
	at := w.reserveWakeup(d)
	w.awake.Unlock()
	time.Sleep(time.Until(at))
	w.awake.Lock()
}

// sleepTicks sleeps until just after the nth tick from now. If n is 0, it sleeps only for a moment.
func (w *world) sleepTicks(n int) {
	if n == 0 {
		w.sleep(w.upTo(w.jitter / 2))
		return
	}
	tickAt := time.Now().Truncate(w.tick).Add(time.Duration(n) * w.tick)
	w.sleep(time.Until(tickAt) + w.upTo(w.jitter))
}

func (w *world) waitForActors() {
	w.awake.Unlock()
	w.actors.Wait()
	w.awake.Lock()
}

// reserveWakeup returns a time about d from now at which no other actor wakes: each wakeup gets a
// nanosecond of its own. Otherwise Go's scheduler, and not the seed, would decide who goes first.
func (w *world) reserveWakeup(d time.Duration) time.Time {
	w.wakeups++
	nextMillisecond := time.Now().Add(max(d, 0)).Truncate(time.Millisecond).Add(time.Millisecond)
	return nextMillisecond.Add(time.Duration(w.wakeups) * time.Nanosecond)
}

// serviceNow returns the time as the service reads it.
func serviceNow() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
