package cli_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/cli"
	. "kindling/internal/testkit"
)

func httpGet(t *testing.T, url string, wantStatus int, headers ...string) string {
	t.Helper()
	req := Must(http.NewRequestWithContext(t.Context(), "GET", url, nil))(t)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	Check(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != wantStatus {
		t.Errorf("got %s, want %d", resp.Status, wantStatus)
	}
	return string(Must(io.ReadAll(resp.Body))(t))
}

func TestServeHasHealthOnBothAddressesAndMetricsOnlyOnTheirOwn(t *testing.T) {
	t.Parallel()
	s, _ := startServe(t, t.TempDir(), "--metrics-listen", "127.0.0.1:0")
	pointer := s.pipe(Ignition).run(0, "machine create web-1 --config -").stdout
	s.pipe(pointer).run(0, "fetch - --checkin")
	s.pipe(pointer).run(1, "fetch -")

	public, private := s.env["KINDLING_ENDPOINT"], s.env["METRICS"]
	Contains(t, httpGet(t, public+"/healthz", 200)+httpGet(t, private+"/healthz", 200), "ok\nok\n")
	httpGet(t, public+"/metrics", 404)
	httpGet(t, private+"/v1/boot", 404)
	httpGet(t, public+"/web-1", 404)
	metrics := httpGet(t, private+"/metrics", 200)
	Contains(t, metrics, "\nkindling_boots_total 1\n", "\nkindling_checkins_total 1\n", "\nkindling_overdue_purges 0\n",
		`kindling_refusals_total{reason="spent"} 1`, "\nkindling_fetch_to_purge_seconds_count 1\n",
		`kindling_request_duration_seconds_count{route="GET /v1/boot",status="302"} 1`)
	if strings.Contains(metrics, "web-1") || strings.Contains(metrics, "kdl1.") {
		t.Error("a label has a caller's text")
	}
	manual := string(Must(os.ReadFile(Path("docs/serve.md")))(t))
	for line := range strings.Lines(metrics) {
		if rest, isOurs := strings.CutPrefix(line, "# TYPE kindling_"); isOurs {
			Contains(t, manual, "`kindling_"+strings.Fields(rest)[0]+"`")
		}
	}
}

func TestServeRecordsTheAddressThatOnlyATrustedProxyGives(t *testing.T) {
	t.Parallel()
	for proxies, want := range map[string]string{"10.0.0.0/8,127.0.0.1": "192.0.2.7", "10.0.0.0/8": "127.0.0.1"} {
		s, _ := startServe(t, t.TempDir(), "--trusted-proxy", proxies)
		url := s.pipe("x").run(0, "machine create a --config - --format raw").stdout
		httpGet(t, strings.TrimSpace(url), 200, "X-Forwarded-For", "198.51.100.1, 192.0.2.7")
		if got := runJSON[api.Machine](s, "machine show a").Timeline[1].Address; got != want {
			t.Errorf("behind %s, the fetch came from %s", proxies, got)
		}
	}
}

// newKeyPair returns a self-signed certificate for 127.0.0.1, and its key.
func newKeyPair(t *testing.T) (certPEM, keyPEM []byte) {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}},
	}
	cert := Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(key))(t)})
}

// certificateLog passes on the lines of a log that are about a reload.
type certificateLog chan string

func (c certificateLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "reloaded") {
		c <- string(line)
	}
	return len(line), nil
}

func TestServeReloadsItsCertificateOnAHangupAndKeepsItIfTheNewOneIsBad(t *testing.T) {
	t.Parallel()
	oldCert, oldKey := loopbackKeyPair(t)
	certPath, keyPath := tempFile(t, oldCert), tempFile(t, oldKey)
	hangups, log := make(chan os.Signal), make(certificateLog)
	env := cli.Env{Stderr: log, Hangups: func() <-chan os.Signal { return hangups }}
	s, _ := startServeIn(t, env, t.TempDir(), "--tls-cert", certPath, "--tls-key", keyPath)
	s.env["KINDLING_CA_FILE"] = tempFile(t, oldCert)

	newCert, newKey := newKeyPair(t)
	Check(t, os.WriteFile(certPath, newCert, 0o600))
	hangups <- syscall.SIGHUP
	Contains(t, <-log, "the old one stays")
	s.run(0, "machine list")

	Check(t, os.WriteFile(keyPath, newKey, 0o600))
	hangups <- syscall.SIGHUP
	Contains(t, <-log, "certificate reloaded")
	Contains(t, s.run(1, "machine list").stderr, "certificate")
	s.env["KINDLING_CA_FILE"] = certPath
	s.run(0, "machine list")
}
