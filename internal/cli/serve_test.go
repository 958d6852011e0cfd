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

	"kindling/api"
	"kindling/internal/cli"
	. "kindling/internal/testkit"
)

// startServe starts `kindling serve`, and returns a shell that is set up for it and a way to stop it.
func startServe(t *testing.T, dir string, flags ...string) (*shell, func()) {
	return startServeIn(t, cli.Env{Stderr: io.Discard}, dir, flags...)
}

// startServeIn gives the shell the address of the metrics in METRICS.
func startServeIn(t *testing.T, env cli.Env, dir string, flags ...string) (*shell, func()) {
	ctx, cancel := context.WithCancel(t.Context())
	stdout, w := io.Pipe()
	env.Stdout = w
	exited := make(chan int, 1)
	go func() {
		args := append([]string{"serve", "--json", "--data", dir, "--listen", "127.0.0.1:0"}, flags...)
		exited <- cli.Run(ctx, args, env)
		_ = w.Close()
	}()
	var ready struct{ Endpoint, Listen, MetricsListen, AdminTokenFile string }
	Check(t, json.NewDecoder(stdout).Decode(&ready))
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	stop := sync.OnceFunc(func() {
		cancel()
		code := <-exited
		if code != 0 {
			t.Error("serve did not stop cleanly")
		}
	})
	t.Cleanup(stop)
	scheme, _, _ := strings.Cut(ready.Endpoint, ":")
	adminToken := Must(os.ReadFile(ready.AdminTokenFile))(t)
	s := shellAt(t, scheme+"://"+ready.Listen, string(adminToken))
	s.env["METRICS"] = "http://" + ready.MetricsListen
	return s, stop
}

// loopbackKeyPair returns httptest's certificate, which names 127.0.0.1, and its private key.
func loopbackKeyPair(t *testing.T) (certPEM, keyPEM string) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	pair := server.TLS.Certificates[0]
	key := Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))(t)
	certPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}))
	keyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return certPEM, keyPEM
}

func TestServeKeepsItsFolderAndSweepsIt(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	// The pointers name an address that stays bound, and leads to whichever serve is running.
	var current atomic.Pointer[url.URL]
	toCurrent := func(r *httputil.ProxyRequest) { r.SetURL(current.Load()) }
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: toCurrent})
	defer front.Close()
	s, stop := startServe(t, dir, "--public-url", front.URL)
	pointer := s.pipe(Ignition).run(0, "machine create kept --config -").stdout
	s.pipe("x").run(0, "machine create brief --config - --format raw --window 4s")
	stop()

	s, _ = startServe(t, dir, "--public-url", front.URL)
	current.Store(Must(url.Parse(s.env["KINDLING_ENDPOINT"]))(t))
	s.pipe(pointer).run(0, "fetch - --checkin")
	briefPointer := s.pipe("x").run(0, "machine create brief --config - --format raw --window 4s").stdout
	s.pipe(briefPointer).run(0, "fetch -")
	Contains(t, s.run(0, "machine wait brief --timeout 1m").stdout, "delivered", "purged")
	if left := Must(os.ReadDir(filepath.Join(dir, "objects", "machines")))(t); len(left) != 0 {
		t.Errorf("left: %v", left)
	}
}

func TestServeWithTLS(t *testing.T) {
	t.Parallel()
	certPEM, keyPEM := loopbackKeyPair(t)
	cert := tempFile(t, certPEM)
	key := tempFile(t, keyPEM)
	s, _ := startServe(t, t.TempDir(), "--tls-cert", cert, "--tls-key", key)
	Contains(t, s.run(1, "machine list").stderr, "certificate", "KINDLING_CA_FILE")
	withoutTLS := strings.Replace(s.env["KINDLING_ENDPOINT"], "https", "http", 1)
	Contains(t, s.run(1, "machine list --endpoint", withoutTLS).stderr, "https://")
	s.env["KINDLING_CA_FILE"] = cert
	pointer := s.pipe(Ignition).run(0, "machine create a --config - --ca-file", cert).stdout
	(&shell{t: t, stdin: pointer}).run(0, "fetch - --checkin")
}

func TestServePutsItsPublicURLInPointers(t *testing.T) {
	t.Parallel()
	s, _ := startServe(t, t.TempDir(), "--public-url", "http://boot.example.com/kindling/")
	pointer := s.pipe(CloudInit).run(0, "machine create a --config -").stdout
	Contains(t, pointer, "\nhttp://boot.example.com/kindling/v1/boot?token=")
}

func TestServeReadsSecretsFromAFolderAndRefusesRoles(t *testing.T) {
	t.Parallel()
	secrets, parent := t.TempDir(), t.TempDir()
	Check(t, os.WriteFile(filepath.Join(secrets, "token"), []byte("value"), 0o600))
	s, _ := startServe(t, t.TempDir(), "--secrets", secrets)
	pointer := s.pipe(Ignition).run(0, "machine create a --config - --secret-file /etc/token=token").stdout
	got := runJSON[struct{ Checkin api.CheckinResponse }](s.pipe(pointer), "fetch - --checkin").Checkin
	if string(got.Files[0].Contents) != "value" {
		t.Errorf("got %+v", got)
	}
	const role = "arn:aws:iam::123456789012:role/node"
	withRole := s.pipe(Ignition).run(2, "machine create b --config - --require-role", role)
	Contains(t, withRole.stderr, "API Gateway", "--approve")
	dataInSecrets := s.run(1, "serve --listen 127.0.0.1:0 --secrets", parent, "--data", filepath.Join(parent, "data"))
	Contains(t, dataInSecrets.stderr, "signing keys")
}

func TestServeNamesTheFlagThatIsWrong(t *testing.T) {
	t.Parallel()
	s := &shell{t: t}
	Contains(t, s.run(0, "serve --help").stdout, `default "127.0.0.1:8080"`)
	for _, address := range []string{"nonsense", "127.0.0.1:99999", "127.0.0.1:-1"} {
		Contains(t, s.run(1, "serve --listen", address, "--data", t.TempDir()).stderr, "--listen", "65535")
		badMetrics := s.run(1, "serve --listen 127.0.0.1:0 --metrics-listen", address, "--data", t.TempDir())
		Contains(t, badMetrics.stderr, "--metrics-listen", "65535")
	}
	badURL := s.run(2, "serve --listen 127.0.0.1:0 --public-url https://boot.example:99999 --data", t.TempDir())
	Contains(t, badURL.stderr, "--public-url", "65535")
	Contains(t, shellAt(t, "http://127.0.0.1:99999", "token").run(2, "machine list").stderr, "65535")
	Contains(t, s.run(2, "serve --trusted-proxy proxy.example --data", t.TempDir()).stderr, "--trusted-proxy", "CIDR")
	Contains(t, s.run(1, "serve --listen 127.0.0.1:0 --data", tempFile(t, "")).stderr, "--data")
	Contains(t, s.run(2, "serve --listen 127.0.0.1:0 --public-url boot --data", t.TempDir()).stderr, "--public-url")
	missingFiles := s.run(1, "serve --listen 127.0.0.1:0 --tls-cert none --tls-key none --data", t.TempDir())
	Contains(t, missingFiles.stderr, "--tls-cert")
}
