package service

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

const (
	// copiesOfConfig is how many times its size a config takes while a bundle or a sealed piece is made of it.
	copiesOfConfig = 4
	// smallConfig is the size up to which a config takes about as much as its connection, and waits for nothing.
	smallConfig = 32 << 10
	// memoryWait leaves a machine's request the time to do its work.
	memoryWait = 2 * time.Second
	// maxKnownSizes bounds memory.sizes.
	maxKnownSizes = 10_000
)

var errBusy = refusal.New(refusal.Unavailable, "the service is busy with other large configs: try again")

// memory makes the requests of one process take turns with large configs. A nil one lets all go at once.
type memory struct {
	total int64
	bytes *semaphore.Weighted

	mu    sync.Mutex
	sizes map[string]int // of the revisions that have been read, by ID
}

func newMemory(total int64) *memory {
	if total == 0 {
		return nil
	}
	return &memory{total: total, bytes: semaphore.NewWeighted(total), sizes: map[string]int{}}
}

// reservation is the memory that one request may use.
type reservation struct {
	memory *memory
	bytes  int64
}

func (m *memory) bytesFor(configSize int) int64 {
	if configSize <= smallConfig {
		return 0
	}
	return min(copiesOfConfig*int64(configSize), m.total)
}

// reserve waits for room for a config of the size, until the context ends.
func (m *memory) reserve(ctx context.Context, configSize int) (*reservation, error) {
	if m == nil || m.bytesFor(configSize) == 0 {
		return &reservation{}, nil
	}
	r := &reservation{memory: m, bytes: m.bytesFor(configSize)}
	if m.bytes.Acquire(ctx, r.bytes) != nil {
		return nil, errBusy
	}
	return r, nil
}

// reserveForRevision takes a revision that it has not met to be of the largest size.
func (m *memory) reserveForRevision(ctx context.Context, id string) (*reservation, error) {
	if m == nil {
		return &reservation{}, nil
	}
	m.mu.Lock()
	size, isKnown := m.sizes[id]
	m.mu.Unlock()
	if !isKnown {
		size = provisioner.MaxConfig
	}
	if size > smallConfig {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, memoryWait)
		defer cancel()
	}
	return m.reserve(ctx, size)
}

func (m *memory) noteSize(revisionID string, size int) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.sizes) >= maxKnownSizes {
		clear(m.sizes)
	}
	m.sizes[revisionID] = size
}

// shrinkTo gives back what a config of the size does not need.
func (r *reservation) shrinkTo(configSize int) {
	if r.bytes == 0 {
		return
	}
	kept := min(r.bytes, r.memory.bytesFor(configSize))
	r.memory.bytes.Release(r.bytes - kept)
	r.bytes = kept
}

func (r *reservation) release() { r.shrinkTo(0) }
