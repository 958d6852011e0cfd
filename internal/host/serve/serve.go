// Package serve runs the service in one process, on a folder, with the same handlers and the same
// sweep as the stack. It does for itself what AWS does for the stack: tokens take the place of
// IAM, a download route that of S3, and a loop that of EventBridge.
package serve

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/store/bolt"
	"kindling/internal/telemetry"
	"kindling/internal/validate"
)

const (
	workers       = 32
	shutdownGrace = 5 * time.Second
	sweepInterval = 2 * time.Second
	tidyInterval  = 5 * time.Minute
	// configMemory is room for four boots of the largest config at once, which keeps four cores busy.
	configMemory = 64 << 20
)

// Settings is what a Server is told. Only Endpoint and Log are required.
type Settings struct {
	Endpoint       string // where machines reach it
	AuditRetention time.Duration
	TrustedProxies []netip.Prefix
	Log            *slog.Logger
}

// Server is the service on one folder.
type Server struct {
	folder  *bolt.Folder
	purger  *service.Purger
	handler http.Handler
	metrics *collector
	log     *slog.Logger

	sweepHasFailed atomic.Bool // the last one
}

// New makes a Server. The caller closes the folder after Run.
func New(folder *bolt.Folder, settings Settings) *Server {
	s := &Server{folder: folder, metrics: newCollector(), log: settings.Log}
	objects := &checkedObjects{Objects: folder.Objects, log: s.log}
	config := service.Config{
		Records:   folder.Records,
		Objects:   objects,
		Ring:      folder.Ring,
		Secrets:   folder.Secrets,
		Trail:     folder.Trail,
		Validate:  validate.Validate,
		Unchecked: validate.Unchecked,
		Now:       time.Now,
		Random:    rand.Reader,
		Workers:   workers,
		Log:       s.log,
		Metrics:   &telemetry.Metrics{Collector: s.metrics},

		AuditRetention: settings.AuditRetention,
		CanReadBundles: true,
		ConfigMemory:   configMemory,
	}
	svc := service.New(config)
	objects.purger, s.purger = svc.Purger, svc.Purger
	s.handler = NewHandler(folder, settings.Endpoint, svc, config, settings.TrustedProxies...)
	return s
}

// Run serves until the context ends, and then lets the requests that are under way finish. The listener for the
// metrics may be nil.
func (s *Server) Run(ctx context.Context, listener, metricsListener net.Listener) error {
	defer runtime.KeepAlive(newBallast())
	group, ctx := errgroup.WithContext(ctx)
	s.serveHTTP(ctx, group, listener, s.handler)
	if metricsListener != nil {
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", s.metrics.handler())
		s.serveHTTP(ctx, group, metricsListener, mux)
	}
	// The tidy has a loop of its own, because it reads every object and must not hold up the sweep.
	group.Go(func() error { return s.repeat(ctx, sweepInterval, "sweep failed", s.sweep) })
	group.Go(func() error { return s.repeat(ctx, tidyInterval, "tidy failed", s.tidy) })
	return group.Wait()
}

func (s *Server) serveHTTP(ctx context.Context, group *errgroup.Group, listener net.Listener, handler http.Handler) {
	httpServer := &http.Server{
		Handler:           s.withHealth(handler),
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		MaxHeaderBytes:    10 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * time.Minute,
		WriteTimeout:      10 * time.Minute,
		IdleTimeout:       30 * time.Second,
	}
	watchConnections(httpServer)
	group.Go(func() error {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		if err := httpServer.Shutdown(grace); err != nil {
			return httpServer.Close()
		}
		return nil
	})
}

// repeat runs a job now, and again after each pause, until the context ends. It only logs a failure.
func (s *Server) repeat(
	ctx context.Context, pause time.Duration, failure string, job func(context.Context) error,
) error {
	for {
		if err := job(ctx); err != nil && ctx.Err() == nil {
			s.log.ErrorContext(ctx, failure, "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// sweep takes the place of the stack's schedule.
func (s *Server) sweep(ctx context.Context) error {
	// The sweep's reads would flush too, but they get by without, and then nothing would tell of a full disk.
	flushErr := s.folder.Records.Flush()
	_, sweepErr := s.purger.Sweep(ctx)
	err := errors.Join(flushErr, sweepErr)
	s.sweepHasFailed.Store(err != nil)
	return err
}

// tidy does the work of the bucket's lifecycle rule and of the tables' time to live.
func (s *Server) tidy(ctx context.Context) error {
	_, _, reconcileErr := s.purger.Reconcile(ctx)
	dropErr := s.folder.Records.DropExpired(time.Now())
	trailErr := s.folder.Trail.DropExpired(time.Now())
	return errors.Join(reconcileErr, dropErr, trailErr)
}

// checkedObjects takes the place of S3's Object Created event: it checks each object that it has
// written. If a crash prevents that, the next tidy does it.
type checkedObjects struct {
	store.Objects
	purger *service.Purger
	log    *slog.Logger
}

func (o *checkedObjects) Put(ctx context.Context, key string, data []byte) error {
	putErr := o.Objects.Put(ctx, key, data)
	// A put that failed may have written the object all the same.
	if _, err := o.purger.DeleteIfUnwanted(context.WithoutCancel(ctx), key); err != nil {
		o.log.ErrorContext(ctx, "checking a new object", "key", key, "error", err)
	}
	return putErr
}
