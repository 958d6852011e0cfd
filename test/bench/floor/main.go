//go:build bench

// Floor does the least that a first fetch and its download need: it syncs a record, redirects, and sends a file. It
// checks no token and no hash, decodes nothing and logs nothing. Requests that wait together share one sync.
//
// Usage: floor ADDRESS DIR
package main

import (
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const recordSize, bundleSize, journalSize = 1000, 16_000, 1 << 20

func main() {
	journal, bundle := filepath.Join(os.Args[2], "journal"), filepath.Join(os.Args[2], "bundle")
	check(os.WriteFile(journal, make([]byte, journalSize), 0o600))
	check(os.WriteFile(bundle, make([]byte, bundleSize), 0o600))
	writes := make(chan chan struct{}, journalSize/recordSize)
	go syncRecords(journal, writes)

	http.HandleFunc("/boot", func(w http.ResponseWriter, _ *http.Request) {
		synced := make(chan struct{})
		writes <- synced
		<-synced
		w.Header().Set("Location", "/bundle")
		w.WriteHeader(http.StatusFound)
	})
	http.HandleFunc("/bundle", func(w http.ResponseWriter, _ *http.Request) {
		data, err := os.ReadFile(bundle)
		check(err)
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data) // the client reports a short answer
	})
	check(http.ListenAndServe(os.Args[1], nil))
}

func syncRecords(path string, writes chan chan struct{}) {
	journal, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(err)
	for first := range writes {
		batch := []chan struct{}{first}
		for len(writes) > 0 {
			batch = append(batch, <-writes)
		}
		_, err := journal.WriteAt(make([]byte, len(batch)*recordSize), 0)
		check(err)
		check(syscall.Fdatasync(int(journal.Fd())))
		for _, synced := range batch {
			close(synced)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
