package serve

import (
	"io"
	"net/http"
)

const healthPath = "/healthz"

// withHealth answers healthPath, and passes on every other request. A probe leaves no line in the log.
func (s *Server) withHealth(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != healthPath {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		// The sweep writes its heartbeat once a minute, and tries again while it fails. So this stays current.
		if !s.folder.Records.IsWritable() || s.sweepHasFailed.Load() {
			http.Error(w, "the records cannot be read or written: see the log", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
}
