package testkit

import (
	"context"
	"errors"
	"strings"
)

// This file lets a test watch the calls that the service makes to its stores, and make them fail.

// ErrFault is what an injected fault returns.
var ErrFault = errors.New("injected fault")

// recordAndIntercept sees every store call. It passes the call to the test's interceptor, if there is one.
func (w *World) recordAndIntercept(ctx context.Context, call Call, do func() error) error {
	w.mu.Lock()
	w.calls = append(w.calls, call)
	interceptor := w.interceptor
	w.mu.Unlock()
	if interceptor == nil {
		return do()
	}
	return interceptor(ctx, call, do)
}

// Intercept passes every call with the operation and key prefix to interceptor, until the next Intercept or Heal.
func (w *World) Intercept(op, prefix string, interceptor Interceptor) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.interceptor = func(ctx context.Context, call Call, do func() error) error {
		if call.Op == op && strings.HasPrefix(call.Key, prefix) {
			return interceptor(ctx, call, do)
		}
		return do()
	}
}

// Heal ends the interception, so that every call reaches its store again.
func (w *World) Heal() { w.Intercept("", "", nil) }

// Fail makes every call with the operation and key prefix return ErrFault, without reaching the store.
func (w *World) Fail(op, prefix string) {
	w.Intercept(op, prefix, func(context.Context, Call, func() error) error { return ErrFault })
}

// Once is like Intercept, but for the next matching call only.
func (w *World) Once(op, prefix string, interceptor func(do func() error) error) {
	w.Intercept(op, prefix, func(_ context.Context, _ Call, do func() error) error {
		w.Heal()
		return interceptor(do)
	})
}

// Before runs meanwhile just before the next call with the operation and key prefix.
func (w *World) Before(op, prefix string, meanwhile func()) {
	w.Once(op, prefix, func(do func() error) error {
		meanwhile()
		return do()
	})
}

// Lose lets the next matching call reach the store and then returns ErrFault, as if its answer were lost.
func (w *World) Lose(op, prefix string) {
	w.Once(op, prefix, func(do func() error) error {
		_ = do()
		return ErrFault
	})
}

// Calls returns the operations of the store calls that work makes.
func (w *World) Calls(work func()) (ops []string) {
	w.mu.Lock()
	w.calls = nil
	w.mu.Unlock()
	work()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, call := range w.calls {
		ops = append(ops, call.Op)
	}
	return ops
}
