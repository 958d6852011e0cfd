package serve

import (
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

// With the kernel's own buffer, one write of this download would take longer than the patience.
func TestASlowDownloadKeepsItsPlaceWhileAnotherConnectionWaits(t *testing.T) {
	t.Parallel()
	const piece, pieces, slowPieces = 32 << 10, 256, 50
	address := serveWithLimit(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for range pieces {
			_, _ = w.Write(make([]byte, piece))
		}
	}), 1, 3*time.Second)
	resp, err := http.Get("http://" + address)
	check(t, err)
	defer resp.Body.Close()
	waiting, err := net.Dial("tcp", address)
	check(t, err)
	defer waiting.Close()
	for i := range pieces {
		if _, err := io.ReadFull(resp.Body, make([]byte, piece)); err != nil {
			t.Fatalf("cut after %d of %d pieces: %v", i, pieces, err)
		}
		if i < slowPieces {
			time.Sleep(100 * time.Millisecond)
		}
	}
}
