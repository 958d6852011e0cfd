// Package retry is the one loop for trying something again after a pause. A write that has lost a race
// needs no pause, and uses store.RetryOnConflict.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Forever is a Timeout that never passes.
const Forever = time.Duration(math.MaxInt64)

// ErrTimeout means that the last attempt was made, and was not the end.
var ErrTimeout = errors.New("timed out")

// Schedule says when to try again. The pause doubles each time, from FirstPause up to MaxPause.
type Schedule struct {
	FirstPause time.Duration
	MaxPause   time.Duration
	// Timeout is when the last attempt is made. With zero there is only one.
	Timeout time.Duration
}

// Backoff is the schedule for asking the service again: soon at first, and then every two seconds.
func Backoff(timeout time.Duration) Schedule {
	return Schedule{FirstPause: 100 * time.Millisecond, MaxPause: 2 * time.Second, Timeout: timeout}
}

// Every is the schedule with a fixed pause.
func Every(pause, timeout time.Duration) Schedule {
	return Schedule{FirstPause: pause, MaxPause: pause, Timeout: timeout}
}

// Until makes attempts until one reports that it is done. If none does, it returns ErrTimeout, or
// the context's error.
func (s Schedule) Until(ctx context.Context, attempt func() (done bool)) error {
	start := time.Now()
	for pause := s.FirstPause; ; pause = min(2*pause, s.MaxPause) {
		done := attempt()
		if done {
			return nil
		}
		left := s.Timeout - time.Since(start)
		if left <= 0 {
			return ErrTimeout
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause, left)):
		}
	}
}

// While repeats a call for as long as its error is worth a retry, and returns its last error. If the
// context ended the retries, the error wraps the context's too.
func (s Schedule) While(ctx context.Context, isWorthRetry func(error) bool, call func() error) error {
	var last error
	err := s.Until(ctx, func() bool {
		last = call()
		return !isWorthRetry(last)
	})
	if err == nil || errors.Is(err, ErrTimeout) || errors.Is(last, err) {
		return last
	}
	return fmt.Errorf("%w, after: %w", err, last)
}
