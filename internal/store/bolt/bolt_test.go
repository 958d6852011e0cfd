package bolt_test

import (
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kindling/internal/host/serve"
	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/store/bolt"
	"kindling/internal/store/storetest"
)

func open(t *testing.T, dir, url string) *bolt.Folder {
	t.Helper()
	f, err := bolt.Open(dir, url, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Stores {
		server := httptest.NewUnstartedServer(nil)
		f := open(t, t.TempDir(), "http://"+server.Listener.Addr().String())
		config := service.Config{Records: f.Records, Now: time.Now, Log: slog.New(slog.DiscardHandler)}
		server.Config.Handler = serve.NewHandler(f, "", service.New(config), config) // for the downloads
		server.Start()
		t.Cleanup(server.Close)
		return storetest.Stores{Records: f.Records, Objects: f.Objects, Ring: f.Ring, Trail: f.Trail}
	})
}

func TestSecondProcessIsRefused(t *testing.T) {
	t.Parallel() // it waits for the lock
	dir := t.TempDir()
	open(t, dir, "")
	_, err := bolt.Open(dir, "", time.Now)
	if err == nil || !strings.Contains(err.Error(), "another `kindling serve`") {
		t.Fatalf("got %v", err)
	}
}

func TestLostRingIsNotSilentlyReplaced(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir, "")
	if err := f.Records.Write(t.Context(), store.Item{Kind: "machine", Name: "a", Version: 1}); err != nil {
		t.Fatal(err)
	}
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(dir, "keyring.json")); err != nil {
		t.Fatal(err)
	}
	_, err := bolt.Open(dir, "", time.Now)
	if err == nil || !strings.Contains(err.Error(), "key ring is missing") {
		t.Fatalf("got %v", err)
	}
}

func TestOnlyExpiredItemsAreDropped(t *testing.T) {
	f := open(t, t.TempDir(), "")
	now := time.Now()
	for _, item := range []store.Item{
		{Name: "old", Version: 1, Expires: now},
		{Name: "young", Version: 1, Expires: now.Add(time.Hour)},
		{Name: "made-again", Version: 1, Expires: now},
		{Name: "made-again", Version: 2},
	} {
		item.Kind = "thing"
		if err := f.Records.Write(t.Context(), item); err != nil {
			t.Fatal(err)
		}
	}
	if err := f.Records.DropExpired(now); err != nil {
		t.Fatal(err)
	}
	left, _, err := f.Records.List(t.Context(), "thing", store.Query{Limit: 10})
	if err != nil || len(left) != 2 || left[0].Name != "made-again" || left[1].Name != "young" {
		t.Fatalf("left: %+v, %v", left, err)
	}
}
