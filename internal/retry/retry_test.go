package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"kindling/internal/retry"
)

func TestWhenAttemptsAreMade(t *testing.T) {
	for want, schedule := range map[string]retry.Schedule{
		"[0s]": retry.Backoff(0),
		"[0s 100ms 300ms 700ms 1.5s 3.1s 5.1s 6s]": retry.Backoff(6 * time.Second),
		"[0s 1s 2s 2.5s]":                          retry.Every(time.Second, 2500*time.Millisecond),
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			var times []time.Duration
			err := schedule.Until(t.Context(), func() bool {
				times = append(times, time.Since(start))
				return false
			})
			if got := fmt.Sprint(times); got != want || !errors.Is(err, retry.ErrTimeout) {
				t.Errorf("got %s and %v, want %s", got, err, want)
			}
		})
	}
}

func TestTheContextEndsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := retry.Every(time.Hour, retry.Forever).Until(ctx, func() bool { return false })
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestWhileReturnsTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passing, final := errors.New("passing"), errors.New("final")
		isPassing := func(err error) bool { return errors.Is(err, passing) }
		answers := []error{passing, passing, final, nil}
		err := retry.Backoff(time.Minute).While(t.Context(), isPassing, func() error {
			answer := answers[0]
			answers = answers[1:]
			return answer
		})
		if !errors.Is(err, final) {
			t.Errorf("got %v", err)
		}
		err = retry.Backoff(time.Minute).While(t.Context(), isPassing, func() error { return passing })
		if !errors.Is(err, passing) {
			t.Errorf("after the timeout: got %v", err)
		}
	})
}
