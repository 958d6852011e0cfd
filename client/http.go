// Package client calls a Kindling service, as an operator and as a machine.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"kindling/api"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

// maxAnswer has room for the largest bundle.
const maxAnswer = 16 << 20

// Error is an answer that is not a success.
type Error struct{ api.Problem }

func (e *Error) Error() string {
	if e.Status >= 500 && e.RequestID != "" {
		return fmt.Sprintf("%s (status %d, request %s)", e.Detail, e.Status, e.RequestID)
	}
	return e.Detail
}

// ReasonOf returns why a call was refused, by the service or before it was sent, and "" for any other error.
func ReasonOf(err error) refusal.Reason {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refusal.Reason(strings.TrimPrefix(refused.Type, api.ProblemPrefix))
	}
	return refusal.ReasonOf(err)
}

// NewHTTP makes an HTTP client that follows no redirect, so that no credential can leave with one.
// Without a proxy in network it takes the environment's.
func NewHTTP(network provisioner.Network) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost, transport.DisableCompression = 16, true
	if network.Proxy != "" {
		proxy := (&httpproxy.Config{HTTPProxy: network.Proxy, HTTPSProxy: network.Proxy, NoProxy: strings.Join(network.NoProxy, ",")}).ProxyFunc()
		transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	}
	if network.CA != "" {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		if !pool.AppendCertsFromPEM([]byte(network.CA)) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	return &http.Client{
		Transport: transport, Timeout: time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// answer is a response that is not an error, read whole.
type answer struct {
	host, location string
	status         int
	body           []byte
}

// exchange sends one request and reads the whole answer. Its errors hold the host and no more of
// the URL, which may be signed.
func exchange(client *http.Client, req *http.Request) (*answer, error) {
	resp, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if _, private := errors.AsType[x509.UnknownAuthorityError](err); private {
		err = fmt.Errorf("%w: for a private CA, set KINDLING_CA_FILE", err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", req.URL.Host, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return nil, fmt.Errorf("reading the answer of %s: %w", req.URL.Host, err)
	}
	if len(body) > maxAnswer {
		return nil, &Error{api.Problem{Detail: fmt.Sprintf("%s answered with more than %d bytes: check the endpoint", req.URL.Host, maxAnswer)}}
	}
	if resp.StatusCode < 400 {
		return &answer{req.URL.Host, resp.Header.Get("Location"), resp.StatusCode, body}, nil
	}
	var problem api.Problem
	if json.Unmarshal(body, &problem) != nil || !strings.HasPrefix(problem.Type, api.ProblemPrefix) {
		problem = api.Problem{Detail: fmt.Sprintf("%s answered %d %s", req.URL.Host, resp.StatusCode, http.StatusText(resp.StatusCode))}
		if resp.StatusCode == http.StatusForbidden && strings.Contains(req.URL.Path, "/v1/admin/") {
			problem.Detail += ": use --stack, with AWS credentials that have the stack's operator or viewer policy"
		}
		if resp.StatusCode == http.StatusBadRequest && req.URL.Scheme == "http" && bytes.Contains(body, []byte("HTTPS")) {
			problem.Detail += ": it speaks TLS, so begin the endpoint with https://"
		}
	}
	problem.Status = resp.StatusCode
	return nil, &Error{problem}
}

func newRequest(ctx context.Context, method, address string, in any) (*http.Request, []byte, error) {
	var body []byte
	if in != nil {
		body, _ = json.Marshal(in) // the API's types always encode
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, nil, &Error{api.Problem{Detail: "the service's address is not a valid URL"}}
	}
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, body, nil
}

// exchangeJSON is exchange for a route that answers in JSON.
func exchangeJSON(client *http.Client, req *http.Request, out any) error {
	a, err := exchange(client, req)
	if err == nil && (a.status >= 300 || json.Unmarshal(a.body, out) != nil) {
		return a.notKindling()
	}
	return err
}

func (a *answer) notKindling() error {
	return &Error{api.Problem{Detail: fmt.Sprintf("%s answered %d, but not as Kindling does: check the endpoint", a.host, a.status)}}
}

// Transient reports whether the same call may succeed later.
func Transient(err error) bool {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Status >= 500 || refused.Status == http.StatusTooManyRequests
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !untrusted
}

// persist repeats a call that fails for a passing reason, for about as long as patience.
// Every call of the API is safe to repeat.
func persist(ctx context.Context, patience time.Duration, call func() error) error {
	end := time.Now().Add(patience)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := call()
		if !Transient(err) || time.Now().Add(pause).After(end) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}
