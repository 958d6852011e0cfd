// Package storetest is the contract that every store must pass, races included.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kindling/internal/store"
)

// Stores is one set of stores: no records, no objects, and a valid key ring.
type Stores struct {
	Records store.Records
	Objects store.Objects
	Ring    store.Ring
}

// Run runs the contract, calling open for each case.
func Run(t *testing.T, open func(*testing.T) Stores) {
	for _, c := range slices.Concat(storeCases, serviceCases) {
		t.Run(c.name, func(t *testing.T) { c.run(t, open(t)) })
	}
}

type contractCase struct {
	name string
	run  func(*testing.T, Stores)
}

var storeCases = []contractCase{
	{"writes are conditional", conditionalWrites},
	{"one of many racing writes wins", racingWrites},
	{"a counter stops at its limit", boundedCounter},
	{"lists page through everything", pagedLists},
	{"the due index follows the record", dueIndex},
	{"the group index follows the record", groupIndex},
	{"objects are written once and deleted for good", objectLife},
	{"objects list by prefix", objectLists},
	{"one of many racing ring swaps wins", racingSwaps},
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// race runs work n times at once and counts the successes. Any error but loss fails the test.
func race(t *testing.T, n int, lost func(error) bool, work func(i int) error) int {
	t.Helper()
	var wins atomic.Int64
	var group sync.WaitGroup
	start := make(chan struct{})
	for i := range n {
		group.Go(func() {
			<-start
			if err := work(i); err == nil {
				wins.Add(1)
			} else if lost == nil || !lost(err) {
				t.Errorf("racer %d: %v", i, err)
			}
		})
	}
	close(start)
	group.Wait()
	return int(wins.Load())
}

func conflicted(err error) bool { return errors.Is(err, store.ErrConflict) }

func item(name string, version int64) store.Item {
	return store.Item{Kind: "thing", Name: name, Version: version, Data: fmt.Appendf(nil, "{\"é\":\n%d}", version)}
}

func conditionalWrites(t *testing.T, s Stores) {
	ctx := t.Context()
	if _, err := s.Records.Get(ctx, "thing", "a"); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("get of nothing: %v", err)
	}
	for _, step := range []struct {
		version int64
		allowed bool
	}{{2, false}, {1, true}, {1, false}, {3, false}, {2, true}, {2, false}, {1, false}} {
		if err := s.Records.Write(ctx, item("a", step.version)); step.allowed && err != nil || !step.allowed && !conflicted(err) {
			t.Fatalf("write of version %d: %v", step.version, err)
		}
	}
	if got := must(s.Records.Get(ctx, "thing", "a"))(t); got.Version != 2 || got.Name != "a" || string(got.Data) != string(item("a", 2).Data) {
		t.Errorf("got %+v", got)
	}
	if _, err := s.Records.Get(ctx, "other", "a"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("another kind has the item too: %v", err)
	}
}

func racingWrites(t *testing.T, s Stores) {
	for version := int64(1); version <= 3; version++ {
		if wins := race(t, 16, conflicted, func(int) error { return s.Records.Write(t.Context(), item("a", version)) }); wins != 1 {
			t.Fatalf("%d writers stored version %d", wins, version)
		}
	}
}

func boundedCounter(t *testing.T, s Stores) {
	increment := func(limit int64) error {
		return s.Records.Increment(t.Context(), "counter", "a/b", limit, time.Now().Add(time.Hour))
	}
	wins := race(t, 30, conflicted, func(int) error { return increment(10) })
	check(t, increment(11))
	if counter := must(s.Records.Get(t.Context(), "counter", "a/b"))(t); wins != 10 || counter.Version != 11 || counter.Expires.IsZero() {
		t.Errorf("%d increments won, and the counter is %+v", wins, counter)
	}
}

// pages follows a listing to its end.
func pages[T any](t *testing.T, q store.Query, list func(store.Query) ([]T, string, error)) (all []T) {
	t.Helper()
	for range 1000 {
		page, next, err := list(q)
		if err != nil || len(page) > q.Limit {
			t.Fatalf("a page of %d with limit %d: %v", len(page), q.Limit, err)
		}
		if all, q.Cursor = append(all, page...), next; next == "" {
			return all
		}
	}
	t.Fatal("the listing does not end")
	return nil
}

func pagedLists(t *testing.T, s Stores) {
	ctx := t.Context()
	var all []string
	for i := range 24 {
		all = append(all, fmt.Sprintf("%c-%02d", 'a'+i/12, i))
		check(t, s.Records.Write(ctx, item(all[i], 1)))
	}
	check(t, s.Records.Write(ctx, store.Item{Kind: "things", Name: "a-99", Version: 1, Data: []byte("{}")}))
	for q, want := range map[store.Query][]string{
		{Limit: 5}: all, {Limit: 24}: all, {Limit: 100}: all, {Prefix: "b-", Limit: 1}: all[12:], {Prefix: all[3], Limit: 1}: all[3:4], {Prefix: "c", Limit: 5}: nil,
	} {
		var got []string
		for _, item := range pages(t, q, func(q store.Query) ([]store.Item, string, error) { return s.Records.List(ctx, "thing", q) }) {
			got = append(got, item.Name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%+v listed %v", q, got)
		}
	}
	if _, _, err := s.Records.List(ctx, "thing", store.Query{Cursor: "nonsense", Limit: 1}); !errors.Is(err, store.ErrCursor) {
		t.Errorf("a made-up cursor: %v", err)
	}
}

func dueIndex(t *testing.T, s Stores) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	write := func(name string, version int64, due time.Time) {
		i := item(name, version)
		i.Due = due
		check(t, s.Records.Write(t.Context(), i))
	}
	expect := func(want ...string) {
		t.Helper()
		got := must(s.Records.Due(t.Context(), "thing", now))(t)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("due: %v, want %v", got, want)
		}
	}
	write("past", 1, now.Add(-time.Hour))
	write("exact", 1, now)
	write("future", 1, now.Add(time.Millisecond))
	write("never", 1, time.Time{})
	expect("exact", "past")
	write("past", 2, time.Time{})
	write("exact", 2, now.Add(time.Hour))
	write("never", 2, now.Add(-time.Second))
	expect("never")
}

func groupIndex(t *testing.T, s Stores) {
	for _, w := range []struct {
		name, group string
		version     int64
	}{{"c", "g", 1}, {"a", "g", 1}, {"a-1", "g", 1}, {"left", "g", 1}, {"left", "", 2}, {"b", "g2", 1}, {"d", "", 1}, {"d", "g", 2}} {
		i := item(w.name, w.version)
		i.Group = w.group
		check(t, s.Records.Write(t.Context(), i))
	}
	for after, want := range map[string][]string{"": {"a", "a-1", "c"}, "a": {"a-1", "c", "d"}, "b": {"c", "d"}, "d": nil} {
		if got := must(s.Records.Group(t.Context(), "g", after, 3))(t); !slices.Equal(got, want) {
			t.Errorf("after %q: %v", after, got)
		}
	}
}

func download(ctx context.Context, t *testing.T, url string) (int, string) {
	t.Helper()
	resp, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, "GET", url, nil))(t))
	check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body))(t))
}

func objectLife(t *testing.T, s Stores) {
	ctx, key := t.Context(), "machines/a/1"
	check(t, s.Objects.Delete(ctx, key))
	check(t, s.Objects.Put(ctx, key, []byte("first\x00\xff")))
	check(t, s.Objects.Put(ctx, key, []byte("second")))
	check(t, s.Objects.Put(ctx, key+"0", []byte("neighbour")))
	url := must(s.Objects.URL(ctx, key))(t)
	if status, body := download(ctx, t, url); status != http.StatusOK || body != "first\x00\xff" {
		t.Errorf("download: %d %q", status, body)
	}
	if got := must(s.Objects.Get(ctx, key))(t); string(got) != "first\x00\xff" {
		t.Errorf("get: %q", got)
	}
	if status, _ := download(ctx, t, url+"0"); status < 400 {
		t.Errorf("a changed URL got %d", status)
	}
	race(t, 4, nil, func(int) error { return s.Objects.Delete(ctx, key) })
	if status, _ := download(ctx, t, url); status < 400 || must(store.Exists(ctx, s.Objects, key))(t) {
		t.Errorf("the object outlived its delete: %d", status)
	}
	if _, err := s.Objects.Get(ctx, key); err == nil {
		t.Error("a deleted object can be read")
	}
	if !must(store.Exists(ctx, s.Objects, key+"0"))(t) {
		t.Error("the delete took a neighbour")
	}
}

func objectLists(t *testing.T, s Stores) {
	want := []string{"machines/a/1", "machines/a/2", "machines/b/1", "machines/c/1", "machines/d/1"}
	for _, key := range append(want, "elsewhere/a/1") {
		check(t, s.Objects.Put(t.Context(), key, []byte("x")))
	}
	got := pages(t, store.Query{Prefix: "machines/", Limit: 2}, func(q store.Query) ([]string, string, error) { return s.Objects.List(t.Context(), q) })
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("listed %v", got)
	}
}

func racingSwaps(t *testing.T, s Stores) {
	_, version, err := s.Ring.Load(t.Context())
	check(t, err)
	var winner atomic.Value
	wins := race(t, 8, conflicted, func(i int) error {
		ring := fmt.Sprintf(`{"writer":%d}`, i)
		err := s.Ring.Swap(t.Context(), version, []byte(ring))
		if err == nil {
			winner.Store(ring)
		}
		return err
	})
	if data, _, err := s.Ring.Load(t.Context()); err != nil || wins != 1 || string(data) != winner.Load() {
		t.Errorf("%d swaps won and the ring is %s: %v", wins, data, err)
	}
}
