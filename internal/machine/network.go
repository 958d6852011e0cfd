package machine

import (
	"crypto/x509"
	"encoding/pem"
	"net/url"
	"strings"

	"kindling/internal/charset"
	"kindling/internal/naming"
	"kindling/internal/refusal"
)

const (
	maxURL      = 512
	maxNoProxy  = 64
	maxHostText = 253
	// MaxCA bounds the CA certificates, in bytes. An Ignition pointer has room for less.
	MaxCA = 64 << 10
)

// Network is how a machine reaches the service and the bucket.
type Network struct {
	Proxy   string   `json:"proxy,omitempty"`
	NoProxy []string `json:"noProxy,omitempty"`
	CA      string   `json:"ca,omitempty"` // in PEM
}

// IsDefault reports whether the machine connects directly, and trusts only what its image trusts.
func (n Network) IsDefault() bool { return n.Proxy == "" && len(n.NoProxy) == 0 && n.CA == "" }

// ProxyHasCredentials reports whether the proxy's URL holds a user name or a password.
func (n Network) ProxyHasCredentials() bool {
	proxy, err := url.Parse(n.Proxy)
	return err == nil && proxy.User != nil
}

// Normalize checks the settings, and leaves nothing but certificates in CA.
func (n Network) Normalize() (Network, error) {
	if err := n.checkProxy(); err != nil {
		return Network{}, err
	}
	if len(n.NoProxy) == 0 {
		n.NoProxy = nil
	}
	var err error
	if n.CA != "" {
		n.CA, err = normalizeCA(n.CA)
	}
	return n, err
}

func (n Network) checkProxy() error {
	if n.Proxy != "" {
		proxy, ok := parseSafeURL(n.Proxy)
		if !ok || strings.Trim(proxy.Path, "/") != "" {
			return refusal.New(refusal.InvalidRequest,
				"`proxy` must be a URL like http://proxy.example:3128, of at most %d characters, "+
					"with any port from 1 to 65535", maxURL)
		}
	}
	if len(n.NoProxy) > 0 && n.Proxy == "" {
		return refusal.New(refusal.InvalidRequest, "`noProxy` has no effect without `proxy`: add one or drop the other")
	}
	if len(n.NoProxy) > maxNoProxy {
		return refusal.New(refusal.TooLarge, "`noProxy` has %d entries and the limit is %d", len(n.NoProxy), maxNoProxy)
	}
	for i, host := range n.NoProxy {
		if host == "" || len(host) > maxHostText || !charset.Only(host, charset.Alphanumeric+".-_:/*[]") {
			return refusal.New(refusal.InvalidRequest,
				"entry %d of `noProxy` is not a host, a domain, an address or a CIDR range", i+1)
		}
	}
	return nil
}

// plainLines undoes other systems' line ends, and the byte-order marks that joined files leave between blocks.
var plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "")

func normalizeCA(text string) (string, error) {
	if len(text) > MaxCA {
		return "", refusal.New(refusal.TooLarge, "`ca` is %d bytes and the limit is %d: "+
			"keep only the certificates that this service and its bucket need", len(text), MaxCA)
	}
	var certificates strings.Builder
	count := 0
	for block, rest := pem.Decode([]byte(plainLines.Replace(text))); block != nil; block, rest = pem.Decode(rest) {
		count++
		if block.Type != "CERTIFICATE" {
			return "", refusal.New(refusal.InvalidRequest,
				"block %d of `ca` is not a certificate: remove it; a private key must never go into user data", count)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", refusal.New(refusal.InvalidRequest, "certificate %d of `ca` is damaged: export it again", count)
		}
		certificates.Write(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes}))
	}
	// pem.Decode passes over a block that is cut short, so the beginnings are counted too.
	if count == 0 || count != strings.Count(text, "-----BEGIN") {
		return "", refusal.New(refusal.InvalidRequest, "`ca` is not a list of whole PEM certificates: "+
			"export it again, or convert it from DER to PEM")
	}
	return certificates.String(), nil
}

// NormalizeEndpoint checks the URL at which machines reach the service, and drops a final slash.
func NormalizeEndpoint(endpoint string) (string, error) {
	parsed, ok := parseSafeURL(endpoint)
	if !ok || parsed.User != nil {
		return "", refusal.New(refusal.InvalidRequest,
			"the endpoint must be a URL like https://boot.example.com, with no user, query or fragment, "+
				"and any port from 1 to 65535")
	}
	return strings.TrimRight(endpoint, "/"), nil
}

// parseSafeURL accepts an HTTP or HTTPS URL that has no character which a shell, curl's config or JSON
// would take as anything but text.
func parseSafeURL(text string) (*url.URL, bool) {
	if len(text) > maxURL || !charset.Only(text, charset.Alphanumeric+"-._~:/@%[]+=,") {
		return nil, false
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return nil, false
	}
	isHTTP := parsed.Scheme == "http" || parsed.Scheme == "https"
	return parsed, isHTTP && parsed.Hostname() != "" && naming.HasValidPort(parsed)
}
