package server

import (
	"io"
	"net/http"
	"strconv"
)

// DownloadRoute serves the bundle that open returns with its size, where there is no S3 to do it.
func DownloadRoute(path string, open func(*http.Request) (io.ReadCloser, int64, error)) Route {
	return Route{Pattern: "GET " + path, handle: func(r *request) error {
		bundle, size, err := open(r.Request)
		if err != nil {
			return err
		}
		defer bundle.Close()
		// With the length declared, a download that breaks off is an error and not a shorter config.
		r.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		r.w.Header().Set("Content-Type", "application/octet-stream")
		r.sendStatus(http.StatusOK)
		_, _ = io.Copy(r.w, bundle)
		return nil
	}}
}
