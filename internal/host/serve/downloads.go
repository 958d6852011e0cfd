package serve

import (
	"io"
	"net/http"

	"kindling/internal/refusal"
	"kindling/internal/server"
	"kindling/internal/service"
	"kindling/internal/store/bolt"
)

// downloads takes the place of S3. Unlike a disk, S3 checks what it stores, so each bundle is checked here:
// against what this process has stored, which is quick, or else against the hash in its record.
type downloads struct {
	objects *bolt.Objects
	boots   *service.Boots
}

func (d downloads) open(r *http.Request) (server.Bundle, error) {
	key := r.PathValue("key")
	download, err := d.objects.OpenSigned(key, r.URL.Query())
	if refusal.ReasonOf(err) == refusal.Deleted {
		if lost := d.boots.CheckDownload(r.Context(), key, nil); lost != nil {
			return server.Bundle{}, lost
		}
	}
	if err != nil {
		return server.Bundle{}, err
	}
	size := download.Contents.Size()
	if !download.IsChecked {
		err := d.boots.CheckDownload(r.Context(), key, io.NewSectionReader(download.Contents, 0, size))
		if err != nil {
			download.Close()
			return server.Bundle{}, err
		}
	}
	return server.Bundle{Contents: download.Contents, Size: size, Close: download.Close}, nil
}
