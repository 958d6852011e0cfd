package server

import (
	"io"
	"io/fs"
	"net/http"
	"strconv"
)

// DownloadRoute serves the file that open returns, where there is no S3 to do it.
func DownloadRoute(path string, open func(*http.Request) (fs.File, error)) Route {
	return Route{Pattern: "GET " + path, handle: func(r *request) error {
		f, err := open(r.Request)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		// With the length declared, a download that breaks off is an error and not a shorter config.
		r.w.Header().Set("Content-Length", strconv.FormatInt(info.Size(), 10))
		r.w.Header().Set("Content-Type", "application/octet-stream")
		r.sendStatus(http.StatusOK)
		_, _ = io.Copy(r.w, f)
		return nil
	}}
}
