package serve

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"kindling/internal/store"
)

// A limit on the size of files stands for a full disk. It binds the whole process, so this test is not parallel.
func TestHealthFailsOnAFullDiskBeforeAWriteDoesAndThenRecovers(t *testing.T) {
	s, folder := newOnFolder(t)
	defer folder.Close()
	var usual syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	makeRoom := func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
	defer makeRoom()
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 3 << 20, Max: usual.Max}))

	written := 0
	for ; written < 100 && s.sweep(t.Context()) == nil; written++ {
		item := store.Item{Kind: "ballast", Name: fmt.Sprint(written), Version: 1, Data: make([]byte, 100_000)}
		check(t, folder.Records.Write(t.Context(), item))
	}
	wantHealth(t, s, http.StatusServiceUnavailable)
	items, _, err := folder.Records.List(t.Context(), "ballast", store.Query{Limit: 100})
	if err != nil || len(items) != written {
		t.Errorf("listed %d of %d items: %v", len(items), written, err)
	}

	makeRoom()
	check(t, s.sweep(t.Context()))
	wantHealth(t, s, http.StatusOK)
}
