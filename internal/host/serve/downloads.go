package serve

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"

	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store/bolt"
)

// downloads takes the place of S3. Unlike a disk, S3 checks what it stores, so each bundle is checked here:
// against what this process has stored, which is quick, or else against the hash in its record.
type downloads struct {
	objects *bolt.Objects
	boots   *service.Boots
}

// smallBundle is the size up to which a bundle is read only once, into memory.
const smallBundle = 64 << 10

var buffers = sync.Pool{New: func() any { return new([smallBundle]byte) }}

func (d downloads) open(r *http.Request) (bundle io.ReadCloser, size int64, err error) {
	key := r.PathValue("key")
	f, err := d.objects.OpenSigned(key, r.URL.Query())
	if refusal.ReasonOf(err) == refusal.Deleted {
		if lost := d.boots.CheckDownload(r.Context(), key, nil); lost != nil {
			return nil, 0, lost
		}
	}
	if err != nil {
		return nil, 0, err
	}
	contents, err := keepIfSmall(f)
	if err != nil {
		return nil, 0, err
	}
	if small, isSmall := contents.(inMemory); isSmall && d.objects.IsAsStored(key, small.buffer[:small.Size()]) {
		return small, small.Size(), nil
	}
	size, err = contents.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = contents.Seek(0, io.SeekStart)
	}
	if err == nil {
		err = d.boots.CheckDownload(r.Context(), key, contents)
	}
	if err == nil {
		_, err = contents.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = contents.Close()
		return nil, 0, err
	}
	return contents, size, nil
}

// keepIfSmall returns the object itself if it is large, and otherwise closes it.
func keepIfSmall(f bolt.Object) (io.ReadSeekCloser, error) {
	buffer := buffers.Get().(*[smallBundle]byte)
	n, err := f.ReadAt(buffer[:], 0)
	if err == nil {
		clear(buffer[:])
		buffers.Put(buffer)
		return f, nil
	}
	_ = f.Close() // it was only read
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return inMemory{bytes.NewReader(buffer[:n]), buffer}, nil
}

type inMemory struct {
	*bytes.Reader
	buffer *[smallBundle]byte
}

// Close wipes the bundle, which must not outlast its purge in a pool.
func (m inMemory) Close() error {
	clear(m.buffer[:m.Size()])
	buffers.Put(m.buffer)
	return nil
}
