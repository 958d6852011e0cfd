package bootclient

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"kindling/internal/machine"
)

// NewHTTPClient makes a client that uses the network's proxy, or else the environment's, and that
// trusts the network's CA as well as the system's.
func NewHTTPClient(network machine.Network) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	transport.DisableCompression = true
	if network.Proxy != "" {
		proxies := httpproxy.Config{
			HTTPProxy: network.Proxy, HTTPSProxy: network.Proxy, NoProxy: strings.Join(network.NoProxy, ","),
		}
		proxyFor := proxies.ProxyFunc()
		transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
	}
	if network.CA != "" {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		added := pool.AppendCertsFromPEM([]byte(network.CA))
		if !added {
			return nil, errors.New("the CA holds no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	return &http.Client{Transport: transport, Timeout: time.Minute}, nil
}
