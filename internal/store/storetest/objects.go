package storetest

import (
	"io"
	"net/http"
	"slices"
	"testing"

	"kindling/internal/store"
)

func objectLife(t *testing.T, s Stores) {
	ctx := t.Context()
	const key = "machines/a/1"
	check(t, s.Objects.Delete(ctx, key))
	check(t, s.Objects.Put(ctx, key, []byte("first\x00\xff")))
	check(t, s.Objects.Put(ctx, key, []byte("second")))
	check(t, s.Objects.Put(ctx, key+"0", []byte("neighbour")))
	url := must(s.Objects.URL(ctx, key))(t)
	if status, body := download(t, url); status != http.StatusOK || body != "first\x00\xff" {
		t.Errorf("download: %d %q", status, body)
	}
	if got := must(s.Objects.Get(ctx, key))(t); string(got) != "first\x00\xff" {
		t.Errorf("get: %q", got)
	}
	if status, _ := download(t, url+"0"); status < 400 {
		t.Errorf("a changed URL got %d", status)
	}
	race(t, 4, nil, func(int) error { return s.Objects.Delete(ctx, key) })
	if status, _ := download(t, url); status < 400 || must(store.Exists(ctx, s.Objects, key))(t) {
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
	got := listAll(t, store.Query{Prefix: "machines/", Limit: 2}, s.Objects.List)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("listed %v", got)
	}
}

func download(t *testing.T, url string) (status int, body string) {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body))(t))
}
