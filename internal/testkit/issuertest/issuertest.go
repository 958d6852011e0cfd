// Package issuertest is an OpenID Connect issuer on loopback. Its signatures are real, and its tokens have
// the claims of STS's, of Compute Engine's or of any other issuer's.
//
//	issuer := issuertest.New(t, time.Now)
//	proof := issuer.Sign(issuer.GCP(audience, "my-project", "1234"))
//
// A trust names issuer.URL as its issuer. An Issuer is safe for concurrent use.
package issuertest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// The paths that an issuer serves.
const (
	DiscoveryPath = "/.well-known/openid-configuration"
	KeysPath      = "/keys"
)

// Issuer signs tokens and publishes its keys.
type Issuer struct {
	URL string
	now func() time.Time

	mu       sync.Mutex
	keys     []jose.JSONWebKey // private; the last one signs
	made     int               // keys so far
	isDown   bool
	requests int
}

// New starts an issuer with one RSA key, which stops when the test ends. Its tokens are dated by now.
func New(t testing.TB, now func() time.Time) *Issuer {
	issuer := Offline("", now)
	server := httptest.NewUnstartedServer(issuer)
	issuer.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return issuer
}

// Offline returns an issuer that does not listen. It is for a trust that pins its JWKS, or for a test that
// serves it by itself.
func Offline(url string, now func() time.Time) *Issuer {
	issuer := &Issuer{URL: url, now: now}
	issuer.Rotate()
	return issuer
}

// Rotate publishes a new RSA key beside the old ones, and signs with it from now on.
func (i *Issuer) Rotate() {
	i.RotateTo(jose.RS256, must(rsa.GenerateKey(rand.Reader, 2048)))
}

// RotateTo is Rotate with the caller's key.
func (i *Issuer) RotateTo(algorithm jose.SignatureAlgorithm, key crypto.Signer) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.made++
	id := fmt.Sprintf("key-%d", i.made)
	i.keys = append(i.keys, jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(algorithm), Use: "sig"})
}

// DropOldKeys stops publishing all keys but the one that signs.
func (i *Issuer) DropOldKeys() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// SetDown begins or ends an outage, in which every request gets a 503.
func (i *Issuer) SetDown(isDown bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.isDown = isDown
}

// Requests counts the requests so far. A load of the keys takes two, and one in an outage.
func (i *Issuer) Requests() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests
}

// JWKS returns the public keys, as the issuer publishes them and as a trust pins them.
func (i *Issuer) JWKS() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	var set jose.JSONWebKeySet
	for _, key := range i.keys {
		set.Keys = append(set.Keys, key.Public())
	}
	return string(must(json.Marshal(set)))
}

// SigningKey returns the private key that signs now.
func (i *Issuer) SigningKey() jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.keys[len(i.keys)-1]
}

// ServeHTTP serves the discovery document and the keys.
func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	i.requests++
	isDown := i.isDown
	i.mu.Unlock()

	w.Header().Set("Content-Type", "application/json")
	switch {
	case isDown:
		http.Error(w, "the issuer is down", http.StatusServiceUnavailable)
	case r.URL.Path == DiscoveryPath:
		fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %q}`, i.URL, i.URL+KeysPath)
	case r.URL.Path == KeysPath:
		fmt.Fprint(w, i.JWKS())
	default:
		http.NotFound(w, r)
	}
}

// must panics, since an issuer is also used in handlers, where a test cannot be ended.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
