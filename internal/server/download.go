package server

import (
	"io"
	"net/http"
	"strconv"
)

// Bundle is a bundle that is open for a download.
type Bundle struct {
	Contents io.Reader
	Size     int64
	Close    func()
}

// DownloadRoute serves the bundle that open returns, where there is no S3 to do it.
func DownloadRoute(path string, open func(*http.Request) (Bundle, error)) Route {
	return Route{Pattern: "GET " + path, handle: func(r *request) error {
		bundle, err := open(r.Request)
		if err != nil {
			return err
		}
		defer bundle.Close()
		// With the length declared, a download that breaks off is an error and not a shorter config.
		r.w.Header().Set("Content-Length", strconv.FormatInt(bundle.Size, 10))
		r.w.Header().Set("Content-Type", "application/octet-stream")
		r.sendStatus(http.StatusOK)
		_, _ = io.Copy(r.w, bundle.Contents)
		return nil
	}}
}
