package serve

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"kindling/internal/store/bolt"
)

func TestHealthFailsWhileTheRecordsCannotBeUsed(t *testing.T) {
	folder, err := bolt.Open(t.TempDir(), "", time.Now)
	check(t, err)
	s := New(folder, Settings{Log: slog.New(slog.DiscardHandler)})
	wantStatus := func(want int) {
		t.Helper()
		answer := httptest.NewRecorder()
		s.withHealth(s.handler).ServeHTTP(answer, httptest.NewRequest("GET", healthPath, nil))
		if answer.Code != want {
			t.Errorf("got %d, want %d", answer.Code, want)
		}
	}
	wantStatus(http.StatusOK)
	check(t, folder.Close())
	if s.sweep(t.Context()) == nil {
		t.Fatal("the sweep read a closed folder")
	}
	wantStatus(http.StatusServiceUnavailable)
}
