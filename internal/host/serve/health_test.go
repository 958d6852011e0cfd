package serve

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"kindling/internal/store/bolt"
)

func newOnFolder(t *testing.T) (*Server, *bolt.Folder) {
	folder, err := bolt.Open(t.TempDir(), "", time.Now)
	check(t, err)
	return New(folder, Settings{Log: slog.New(slog.DiscardHandler)}), folder
}

func wantHealth(t *testing.T, s *Server, want int) {
	t.Helper()
	answer := httptest.NewRecorder()
	s.withHealth(s.handler).ServeHTTP(answer, httptest.NewRequest("GET", healthPath, nil))
	if answer.Code != want {
		t.Errorf("got %d, want %d", answer.Code, want)
	}
}

func TestHealthFailsWhileTheRecordsCannotBeUsed(t *testing.T) {
	s, folder := newOnFolder(t)
	wantHealth(t, s, http.StatusOK)
	check(t, folder.Close())
	if s.sweep(t.Context()) == nil {
		t.Fatal("the sweep read a closed folder")
	}
	wantHealth(t, s, http.StatusServiceUnavailable)
}
