//go:build e2e

package e2e

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"kindling/api"
)

// Only the proxy resolves these. httptest's certificate, which is its own CA, covers both.
const (
	serviceHost = "boot.example.com"
	bucketHost  = "s3.example.com"
)

// tunnelTo is a proxy that connects the hosts, and no other, to one address.
func tunnelTo(address string, hosts ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		host, isHTTPS := strings.CutSuffix(r.Host, ":443")
		if r.Method != http.MethodConnect || !isHTTPS || !slices.Contains(hosts, host) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
	}
}

// behindProxy serves the two hosts over TLS, and returns the proxy's URL and the CA's file.
func behindProxy(t testing.TB, hosts http.Handler) (proxy, ca string) {
	front := httptest.NewTLSServer(hosts)
	t.Cleanup(front.Close)
	tunnel := httptest.NewServer(tunnelTo(front.Listener.Addr().String(), serviceHost, bucketHost))
	t.Cleanup(tunnel.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	return tunnel.URL, tempFile(t, string(certificate))
}

// newProxiedStack starts a stack, and adds its gateway and S3 to the hosts behind the proxy. The
// functions use the proxy too, because a presigned URL names the host that they know S3 by.
func newProxiedStack(t testing.TB, hosts *http.ServeMux, proxy, ca string) *stack {
	t.Helper()
	s := newStack(t,
		"KINDLING_ENDPOINT=https://"+serviceHost,
		"AWS_ENDPOINT_URL_S3=https://"+bucketHost,
		"HTTPS_PROXY="+proxy,
		"SSL_CERT_FILE="+ca)
	hosts.Handle(serviceHost+"/", forwardTo(t, s.gateway.url))
	hosts.Handle(bucketHost+"/", forwardTo(t, s3URL))
	return s
}

func TestBothHostsOnlyThroughAProxyWithAPrivateCA(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var hops []string
	hosts := http.NewServeMux()
	proxy, ca := behindProxy(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.UserAgent(), "aws-sdk-go") {
			mu.Lock()
			hops = append(hops, r.Method+" "+r.Host)
			mu.Unlock()
		}
		hosts.ServeHTTP(w, r)
	}))
	s := newProxiedStack(t, hosts, proxy, ca)

	h := s.createAndIgnite("node", "--proxy", proxy, "--ca-file", ca)
	h.sh("mv /etc/kindling/ca.pem /ca.pem").exits(t, 0)
	withoutCA := h.agent("checkin --hold 2").exits(t, 75)
	contains(t, "the output without the CA", withoutCA.output(), "cert")
	h.sh("mv /ca.pem /etc/kindling/ca.pem").exits(t, 0)
	h.startUnit(checkinUnit).exits(t, 0)
	s.expectPurged("node", api.StateRegistered)

	mu.Lock()
	defer mu.Unlock()
	want := []string{"GET " + serviceHost, "GET " + bucketHost, "POST " + serviceHost}
	if !slices.Equal(hops, want) {
		t.Errorf("the hops were %q, want %q", hops, want)
	}
}
