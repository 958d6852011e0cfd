package agent

import (
	"bytes"
	"compress/gzip"
	"io"
)

// maxUnpacked is far above all that a bundle packs.
const maxUnpacked = 1 << 20

// Gzip packs a part that many bundles share. It is slow, so keep the result.
func Gzip(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid, and a buffer takes every write
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// Gunzip is the inverse of Gzip.
func Gunzip(packed io.Reader) ([]byte, error) {
	r, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, maxUnpacked))
}
