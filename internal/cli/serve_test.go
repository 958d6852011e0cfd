package cli_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"kindling/internal/cli"
	. "kindling/internal/testkit"
)

// serve starts `kindling serve`, and returns a shell that is set up for it and a way to stop it.
func serve(t *testing.T, dir string, flags ...string) (*shell, func()) {
	ctx, cancel := context.WithCancel(t.Context())
	stdout, w := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		args := append([]string{"serve", "--json", "--data", dir, "--listen", "127.0.0.1:0"}, flags...)
		exited <- cli.Run(ctx, args, cli.Env{Stdout: w, Stderr: io.Discard})
		_ = w.Close()
	}()
	var ready struct{ Endpoint, Listen, AdminTokenFile string }
	Check(t, json.NewDecoder(stdout).Decode(&ready))
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	stop := sync.OnceFunc(func() {
		if cancel(); <-exited != 0 {
			t.Error("serve did not stop cleanly")
		}
	})
	t.Cleanup(stop)
	scheme, _, _ := strings.Cut(ready.Endpoint, ":")
	return &shell{t: t, env: map[string]string{
		"KINDLING_ENDPOINT": scheme + "://" + ready.Listen, "KINDLING_ADMIN_TOKEN": string(Must(os.ReadFile(ready.AdminTokenFile))(t)),
	}}, stop
}

func TestServeKeepsItsFolderAndSweepsIt(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	// The pointers name an address that stays bound, and leads to whichever serve is running.
	var current atomic.Pointer[url.URL]
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(current.Load()) }})
	defer front.Close()
	s, stop := serve(t, dir, "--public-url", front.URL)
	pointer := s.pipe(Ignition).run(0, "machine create kept --config -").stdout
	s.pipe("x").run(0, "machine create brief --config - --format raw --window 4s")
	stop()

	s, _ = serve(t, dir, "--public-url", front.URL)
	current.Store(Must(url.Parse(s.env["KINDLING_ENDPOINT"]))(t))
	s.pipe(pointer).run(0, "fetch - --checkin")
	s.pipe(s.pipe("x").run(0, "machine create brief --config - --format raw --window 4s").stdout).run(0, "fetch -")
	Contains(t, s.run(0, "machine wait brief --timeout 1m").stdout, "delivered", "purged")
	if left := Must(os.ReadDir(filepath.Join(dir, "objects", "machines")))(t); len(left) != 0 {
		t.Errorf("left: %v", left)
	}
}

func TestServeWithTLS(t *testing.T) {
	borrowed := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	borrowed.Close()
	pair := borrowed.TLS.Certificates[0]
	cert := file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	key := file(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))(t)})))
	s, _ := serve(t, t.TempDir(), "--tls-cert", cert, "--tls-key", key)
	Contains(t, s.run(1, "machine list").stderr, "certificate", "KINDLING_CA_FILE")
	Contains(t, s.run(1, "machine list --endpoint", strings.Replace(s.env["KINDLING_ENDPOINT"], "https", "http", 1)).stderr, "https://")
	s.env["KINDLING_CA_FILE"] = cert
	pointer := s.pipe(Ignition).run(0, "machine create a --config - --ca-file", cert).stdout
	(&shell{t: t, stdin: pointer}).run(0, "fetch - --checkin")
}

func TestServePutsItsPublicURLInPointers(t *testing.T) {
	s, _ := serve(t, t.TempDir(), "--public-url", "http://boot.example.com/kindling/")
	Contains(t, s.pipe(CloudInit).run(0, "machine create a --config -").stdout, "\nhttp://boot.example.com/kindling/v1/boot?token=")
}

func TestServeNamesTheFlagThatIsWrong(t *testing.T) {
	s := &shell{t: t}
	Contains(t, s.run(0, "serve --help").stdout, `default "127.0.0.1:8080"`)
	Contains(t, s.run(1, "serve --listen nonsense --data", t.TempDir()).stderr, "--listen")
	Contains(t, s.run(1, "serve --listen 127.0.0.1:0 --data", file(t, "")).stderr, "--data")
	Contains(t, s.run(2, "serve --listen 127.0.0.1:0 --public-url boot --data", t.TempDir()).stderr, "--public-url")
	Contains(t, s.run(1, "serve --listen 127.0.0.1:0 --tls-cert none --tls-key none --data", t.TempDir()).stderr, "--tls-cert")
}
