// Package service carries out Kindling's operations: it reads a record, applies a transition and
// writes it back on condition, in an order that is safe under crashes and lost replies.
// docs/design.md numbers the ordering rules that the comments here cite.
package service

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/store"
	"kindling/internal/telemetry"
	"kindling/internal/token"
)

// Config is what a Service works with. A function leaves out what its role does not allow.
type Config struct {
	Records store.Records
	Objects store.Objects
	Ring    store.Ring
	Secrets store.Secrets
	// Region is what a signed check-in is signed for. It is empty where nothing verifies signatures.
	Region string
	// Settings is nil where there is no bucket to misconfigure.
	Settings store.Settings
	// Check validates a config. It is passed in so that only the admin function links a validator.
	Check func(config []byte, format string, template bool) (provisioner.Config, error)

	Now     func() time.Time
	Random  io.Reader
	Workers int // how many records a sweep works on at once
	Log     *slog.Logger
	Metrics *telemetry.Metrics
}

// Service keeps no state but the cached key ring.
type Service struct {
	Config
	keys token.Cache
}

// New makes a Service.
func New(c Config) *Service {
	s := &Service{Config: c}
	s.keys.Now = c.Now
	s.keys.Load = func(ctx context.Context) (token.Ring, error) {
		ring, _, err := s.loadRing(ctx)
		return ring, err
	}
	return s
}

// Caller is who sent a request.
type Caller struct {
	Address  string
	Identity string // proven by IAM or the admin token; empty on open routes
	Endpoint string // the URL at which machines reach this service
}

// moved warns of a pointer that was made when the service had another address.
func (c Caller) moved(endpoint, fix string) []string {
	if endpoint == c.Endpoint {
		return nil
	}
	return []string{fmt.Sprintf("the pointer names %s, and the service is now at %s: %s for one with that address", endpoint, c.Endpoint, fix)}
}

func (s *Service) now() time.Time { return s.Now().UTC().Truncate(time.Millisecond) }

func (s *Service) visit(c Caller) machine.Visit {
	return machine.Visit{At: s.now(), Address: c.Address, By: c.Identity}
}

func (s *Service) newID() (string, error) {
	var id [machine.IDBytes]byte
	if _, err := io.ReadFull(s.Random, id[:]); err != nil {
		return "", fmt.Errorf("making an ID: %w", err)
	}
	return hex.EncodeToString(id[:]), nil
}

func (s *Service) loadRing(ctx context.Context) (ring token.Ring, version string, err error) {
	data, version, err := s.Ring.Load(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("reading the key ring: %w", err)
	}
	ring, err = token.ParseRing(data)
	return ring, version, err
}

// forEach works on all n items, so that one which fails blocks no other. It returns how many
// failed, and the first error.
func (s *Service) forEach(ctx context.Context, n int, work func(i int) error) (failed int, err error) {
	var group errgroup.Group
	var failures atomic.Int64
	group.SetLimit(max(s.Workers, 1))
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
