package provider

import (
	"context"

	"kindling/client"
	"kindling/internal/retry"
)

// untilAnswered repeats a call that the client would not, because it may have been carried out. Here that does no
// harm: the resource owns its name, and a pointer in an answer that was lost has reached nobody.
func untilAnswered[T any](ctx context.Context, call func() (T, error)) (answer T, err error) {
	err = retry.Backoff(retryFor).While(ctx, client.IsTransient, func() (err error) {
		answer, err = call()
		return err
	})
	return answer, err
}
