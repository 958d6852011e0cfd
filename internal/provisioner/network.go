package provisioner

import (
	"crypto/x509"
	"encoding/pem"
	"net/url"
	"strings"

	"kindling/internal/charset"
	"kindling/internal/refusal"
)

const (
	maxURL     = 512
	maxNoProxy = 64
	// MaxCA bounds the CA certificates. An Ignition pointer has room for less.
	MaxCA = 64 << 10
)

// Network is how a machine reaches the service and the bucket.
type Network struct {
	Proxy   string   `json:"proxy,omitempty"`
	NoProxy []string `json:"noProxy,omitempty"`
	CA      string   `json:"ca,omitempty"` // PEM
}

// IsZero reports whether the machine connects directly, trusting what its image trusts.
func (n Network) IsZero() bool { return n.Proxy == "" && len(n.NoProxy) == 0 && n.CA == "" }

// Clean checks the options and returns them in one spelling, with nothing but certificates in CA.
func (n Network) Clean() (Network, error) {
	if n.Proxy != "" {
		if u, ok := parseURL(n.Proxy); !ok || strings.Trim(u.Path, "/") != "" {
			return Network{}, refusal.New(refusal.InvalidRequest,
				"--proxy must be a URL like http://proxy.example:3128, of at most %d characters", maxURL)
		}
	}
	if len(n.NoProxy) > 0 && n.Proxy == "" {
		return Network{}, refusal.New(refusal.InvalidRequest, "--no-proxy has no effect without --proxy: add one or drop the other")
	}
	if len(n.NoProxy) > maxNoProxy {
		return Network{}, refusal.New(refusal.TooLarge, "--no-proxy has %d entries and the limit is %d", len(n.NoProxy), maxNoProxy)
	}
	for i, host := range n.NoProxy {
		if host == "" || len(host) > 253 || !charset.Only(host, charset.Alphanumeric+".-_:/*[]") {
			return Network{}, refusal.New(refusal.InvalidRequest, "entry %d of --no-proxy is not a host, a domain, an address or a CIDR range", i+1)
		}
	}
	if len(n.NoProxy) == 0 {
		n.NoProxy = nil
	}
	var err error
	if n.CA != "" {
		n.CA, err = cleanCA(n.CA)
	}
	return n, err
}

func cleanCA(text string) (string, error) {
	if len(text) > MaxCA {
		return "", refusal.New(refusal.TooLarge, "--ca-file is %d bytes and the limit is %d: "+
			"keep only the certificates that this service and its bucket need", len(text), MaxCA)
	}
	var clean strings.Builder
	count := 0
	for block, rest := pem.Decode([]byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(text))); block != nil; block, rest = pem.Decode(rest) {
		count++
		if block.Type != "CERTIFICATE" {
			return "", refusal.New(refusal.InvalidRequest, "block %d of --ca-file is not a certificate: remove it; a private key must never go into user data", count)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", refusal.New(refusal.InvalidRequest, "certificate %d of --ca-file is damaged: export it again", count)
		}
		clean.Write(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes}))
	}
	if count == 0 || count != strings.Count(text, "-----BEGIN") {
		return "", refusal.New(refusal.InvalidRequest, "--ca-file is not a list of whole PEM certificates: "+
			"export it again, or convert DER with `openssl x509 -inform der`")
	}
	return clean.String(), nil
}

// CleanEndpoint checks the URL at which machines reach the service, and drops a final slash.
func CleanEndpoint(endpoint string) (string, error) {
	if u, ok := parseURL(endpoint); !ok || u.User != nil {
		return "", refusal.New(refusal.InvalidRequest, "the endpoint must be a URL like https://boot.example.com, with no user, query or fragment")
	}
	return strings.TrimRight(endpoint, "/"), nil
}

// parseURL admits no character that a shell, curl's config or JSON would take as anything but text.
func parseURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && len(text) <= maxURL && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		charset.Only(text, charset.Alphanumeric+"-._~:/@%[]+=,")
}
