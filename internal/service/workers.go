package service

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// workers is how many store calls one request may make at once.
type workers int

// forEach calls work for 0 to n-1. It goes on after a failure, so that one item blocks no other. It
// returns how many failed, and the first error.
func (w workers) forEach(ctx context.Context, n int, work func(i int) error) (failed int, err error) {
	var group errgroup.Group
	var failures atomic.Int64
	group.SetLimit(max(int(w), 1))
	for i := range n {
		group.Go(func() error {
			err := ctx.Err()
			if err == nil {
				err = work(i)
			}
			if err != nil {
				failures.Add(1)
			}
			return err
		})
	}
	err = group.Wait()
	return int(failures.Load()), err
}
