package testkit

import (
	"context"
	"time"

	"kindling/internal/service"
	"kindling/internal/store"
)

// Call is one call of a store.
type Call struct {
	Op  string // get, write, increment, list, due or group; put, get-object, delete or list-objects; load-ring or swap-ring; read-secret
	Key string // KIND/NAME, or an object's key
}

// Interceptor stands between the service and its stores. It makes a call by running do, and may
// instead fail it, delay it, or make it and report a failure all the same.
type Interceptor func(ctx context.Context, call Call, do func() error) error

// Wrap puts the interceptor around the stores in a config.
func (e Interceptor) Wrap(c service.Config) service.Config {
	c.Records, c.Objects, c.Ring = records{c.Records, e}, objects{c.Objects, e}, ring{c.Ring, e}
	c.Secrets = secrets{c.Secrets, e}
	return c
}

// through makes a call that has a result, and withholds the result if the interceptor reports a failure.
func through[T any](ctx context.Context, e Interceptor, call Call, do func() (T, error)) (result T, err error) {
	var got T
	if err = e(ctx, call, func() (err error) {
		got, err = do()
		return err
	}); err == nil {
		result = got
	}
	return result, err
}

func throughPage[T any](ctx context.Context, e Interceptor, call Call, do func() (T, string, error)) (page T, next string, err error) {
	page, err = through(ctx, e, call, func() (page T, err error) {
		page, next, err = do()
		return page, err
	})
	return page, next, err
}

type records struct {
	inner       store.Records
	interceptor Interceptor
}

func (r records) Get(ctx context.Context, kind store.Kind, name string) (store.Item, error) {
	return through(ctx, r.interceptor, Call{"get", string(kind) + "/" + name}, func() (store.Item, error) { return r.inner.Get(ctx, kind, name) })
}

func (r records) Write(ctx context.Context, item store.Item) error {
	return r.interceptor(ctx, Call{"write", string(item.Kind) + "/" + item.Name}, func() error { return r.inner.Write(ctx, item) })
}

func (r records) Increment(ctx context.Context, kind store.Kind, name string, limit int64, expires time.Time) error {
	return r.interceptor(ctx, Call{"increment", string(kind) + "/" + name}, func() error { return r.inner.Increment(ctx, kind, name, limit, expires) })
}

func (r records) List(ctx context.Context, kind store.Kind, q store.Query) ([]store.Item, string, error) {
	return throughPage(ctx, r.interceptor, Call{"list", string(kind) + "/" + q.Prefix}, func() ([]store.Item, string, error) { return r.inner.List(ctx, kind, q) })
}

func (r records) Due(ctx context.Context, kind store.Kind, now time.Time) ([]string, error) {
	return through(ctx, r.interceptor, Call{"due", string(kind) + "/"}, func() ([]string, error) { return r.inner.Due(ctx, kind, now) })
}

func (r records) Group(ctx context.Context, group, after string, limit int) ([]string, error) {
	return through(ctx, r.interceptor, Call{"group", group}, func() ([]string, error) { return r.inner.Group(ctx, group, after, limit) })
}

type secrets struct {
	store.Secrets // for CheckName, which makes no call
	interceptor   Interceptor
}

func (s secrets) Read(ctx context.Context, name string) ([]byte, error) {
	return through(ctx, s.interceptor, Call{"read-secret", name}, func() ([]byte, error) { return s.Secrets.Read(ctx, name) })
}

type objects struct {
	store.Objects // for URL, which makes no call
	interceptor   Interceptor
}

func (o objects) Put(ctx context.Context, key string, data []byte) error {
	return o.interceptor(ctx, Call{"put", key}, func() error { return o.Objects.Put(ctx, key, data) })
}

func (o objects) Get(ctx context.Context, key string) ([]byte, error) {
	return through(ctx, o.interceptor, Call{"get-object", key}, func() ([]byte, error) { return o.Objects.Get(ctx, key) })
}

func (o objects) Delete(ctx context.Context, key string) error {
	return o.interceptor(ctx, Call{"delete", key}, func() error { return o.Objects.Delete(ctx, key) })
}

func (o objects) List(ctx context.Context, q store.Query) ([]string, string, error) {
	return throughPage(ctx, o.interceptor, Call{"list-objects", q.Prefix}, func() ([]string, string, error) { return o.Objects.List(ctx, q) })
}

type ring struct {
	inner       store.Ring
	interceptor Interceptor
}

func (r ring) Load(ctx context.Context) ([]byte, string, error) {
	return throughPage(ctx, r.interceptor, Call{Op: "load-ring"}, func() ([]byte, string, error) { return r.inner.Load(ctx) })
}

func (r ring) Swap(ctx context.Context, version string, data []byte) error {
	return r.interceptor(ctx, Call{Op: "swap-ring"}, func() error { return r.inner.Swap(ctx, version, data) })
}
