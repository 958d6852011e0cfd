package simulation

import "time"

// chance is true in so many of a hundred calls.
func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

// upTo returns a random duration that is shorter than d.
func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

// pick returns one of the choices at random. To make a choice more likely, list it more than once.
func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// pickTicks picks a number of ticks, and returns how long they last.
func (w *world) pickTicks(choices ...int) time.Duration {
	return time.Duration(pick(w, choices...)) * w.tick
}
