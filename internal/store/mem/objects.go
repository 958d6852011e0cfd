package mem

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"kindling/internal/store"
)

// urlQuery ends every URL, where a real store puts its signature.
const urlQuery = "unsigned"

// Objects is a store.Objects. Its URLs have the key as their path below BaseURL, are not signed and
// do not expire. To make them work, serve the Objects itself at BaseURL.
type Objects struct {
	BaseURL string

	mu   sync.RWMutex
	data map[string][]byte
	keys index
}

// Put implements store.Objects.
func (o *Objects) Put(_ context.Context, key string, data []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.data == nil {
		o.data = map[string][]byte{}
	}
	if _, found := o.data[key]; !found {
		o.data[key] = data
		o.keys.add(entry{name: key})
	}
	return nil
}

// Get implements store.Objects.
func (o *Objects) Get(_ context.Context, key string) ([]byte, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	data, found := o.data[key]
	if !found {
		return nil, store.ErrNotFound
	}
	return data, nil
}

// Delete implements store.Objects.
func (o *Objects) Delete(_ context.Context, key string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.data, key)
	o.keys.remove(entry{name: key})
	return nil
}

// List implements store.Objects.
func (o *Objects) List(_ context.Context, q store.Query) ([]string, string, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.keys.page("", q)
}

// URL implements store.Objects.
func (o *Objects) URL(_ context.Context, key string) (string, error) {
	return o.BaseURL + "/" + key + "?" + urlQuery, nil
}

// ServeHTTP answers a download of a URL.
func (o *Objects) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, err := o.Get(r.Context(), strings.TrimPrefix(r.URL.Path, "/"))
	if err != nil || r.URL.RawQuery != urlQuery {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(data) // a reader that hung up needs no answer
}
