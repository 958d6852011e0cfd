//go:build bench

package bench

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
)

// bootFunc takes one machine through its whole boot, with any retries.
type bootFunc func(context.Context, *bootclient.Machine) error

// bootMany boots machines of one fleet, each on a connection of its own. It returns how long each took,
// and how many failed for good.
func bootMany(t *testing.T, pointer string, machines, atOnce int, boot bootFunc) (took []time.Duration, failed int64) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var failures atomic.Int64
	took = make([]time.Duration, machines)
	err := inParallel(machines, atOnce, func(i int) error {
		start := time.Now()
		m, err := bootclient.New([]byte(pointer), 0)
		if err == nil {
			defer m.HTTP.CloseIdleConnections()
			err = boot(ctx, m)
		}
		took[i] = time.Since(start)
		if err != nil {
			failures.Add(1)
		}
		return err
	})
	if err != nil {
		t.Errorf("the first final error: %v", err)
	}
	return took, failures.Load()
}

// listBooted returns the machines that have checked in and been purged, and the number of all records.
func listBooted(t *testing.T, admin *client.Client) (booted []api.Machine, records int) {
	all := Must(client.Collect(admin.Machines(t.Context(), api.MachineFilter{})))(t)
	for _, m := range all {
		if m.State == api.StateRegistered && m.PurgedAt != nil {
			booted = append(booted, m)
		}
	}
	if len(booted) == 0 {
		t.Fatal("no machine booted")
	}
	return booted, len(all)
}

// inParallel runs work n times, so many at once, and returns the first error.
func inParallel(n, atOnce int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
