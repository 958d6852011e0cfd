package identity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"kindling/internal/charset"
	"kindling/internal/naming"
)

const (
	maxIssuer    = 512
	maxDocument  = 256 << 10 // an issuer's keys often come with their certificates
	maxHeaders   = 32 << 10
	maxRedirects = 3
	// loadTimeout is for the discovery document and the keys together. It leaves a check-in the time to answer.
	loadTimeout = 3 * time.Second
)

func checkIssuer(issuer string) error {
	address, err := url.Parse(issuer)
	isPlain := len(issuer) <= maxIssuer && charset.Only(issuer, charset.Alphanumeric+"-._~:/[]%+=,")
	if err != nil || !isPlain || address.Hostname() == "" || !naming.HasValidPort(address) {
		return invalid("`issuer` must be a URL of at most %d characters, like https://id.example.com, "+
			"with no user, query or fragment, and any port from 1 to 65535", maxIssuer)
	}
	if address.Scheme != "https" && !isLoopbackHTTP(address) {
		return invalid("`issuer` must begin with https://, because its keys decide who gets in: " +
			"only a loopback address may use http://")
	}
	return nil
}

func isLoopbackHTTP(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname())
	return address.Scheme == "http" && (ip.IsLoopback() || address.Hostname() == "localhost")
}

// newIssuerClient returns a client that keeps no connection open, as its calls are an hour apart.
func newIssuerClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxHeaders,
		},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if next.URL.Scheme != "https" {
				return errors.New("it redirects to an address that is not https")
			}
			if len(earlier) > maxRedirects {
				return fmt.Errorf("it redirects more than %d times", maxRedirects)
			}
			return nil
		},
	}
}

// discoverKeys loads an issuer's keys by OpenID Connect discovery.
func discoverKeys(ctx context.Context, client *http.Client, issuer string) (keySet, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	keysURL, err := discoverKeysURL(ctx, client, issuer)
	if err != nil {
		return nil, fmt.Errorf("reading the discovery document of %s: %w", issuer, err)
	}
	var keys keySet
	document, err := download(ctx, client, keysURL)
	if err == nil {
		keys, err = parseKeySet(document)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the keys of %s: %w", issuer, err)
	}
	return keys, nil
}

func discoverKeysURL(ctx context.Context, client *http.Client, issuer string) (string, error) {
	document, err := download(ctx, client, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return "", err
	}
	var discovered struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	if json.Unmarshal(document, &discovered) != nil {
		return "", errors.New("it is not the JSON of an OpenID configuration")
	}
	if discovered.Issuer != issuer {
		return "", fmt.Errorf("it names the issuer %s, and the trust's must be exactly that", quote(discovered.Issuer))
	}
	address, err := url.Parse(discovered.KeysURL)
	if err != nil {
		return "", errors.New("its jwks_uri is not a URL")
	}
	isAllOnLoopback := strings.HasPrefix(issuer, "http://") && isLoopbackHTTP(address)
	if address.Scheme != "https" && !isAllOnLoopback {
		return "", errors.New("its jwks_uri does not begin with https://")
	}
	return discovered.KeysURL, nil
}

func download(ctx context.Context, client *http.Client, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	response, err := client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer has status %d", response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxDocument+1))
	if err != nil {
		return nil, err
	}
	if len(document) > maxDocument {
		return nil, fmt.Errorf("it has more than %d bytes", maxDocument)
	}
	return document, nil
}

// withoutURL drops the address from a client's error, because the issuer chose it and may have signed it.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
