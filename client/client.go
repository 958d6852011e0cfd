// Package client calls a Kindling service from Go: a stack on AWS, or `kindling serve`.
//
// For `kindling serve`, give [New] the admin token. For a stack, give it a [Signer] from package
// kindling/client/awsauth. This package itself needs no module but Kindling's, so a program that uses
// only the token links no AWS SDK.
//
// When the service refuses a request, the error is an [*api.Problem]. Match it with [errors.As], or ask
// [api.ReasonOf]. No error holds a token, a config or a signed URL.
package client

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"kindling/internal/naming"
)

// Signer signs a request for a stack's API Gateway. It is called before each attempt.
type Signer interface {
	Sign(r *http.Request, body []byte) error
}

// Config says which service a Client calls, and as whom.
//
// The admin routes need either Token or Signer. The routes that machines call need neither, and are
// never sent either.
type Config struct {
	// Endpoint is the service's URL, like https://boot.example.com. It is required.
	Endpoint string
	// Token is the admin token of `kindling serve`, or a named token. White space around it is ignored.
	Token string
	// Signer signs for a stack.
	Signer Signer

	// HTTPClient makes the requests. The default has a timeout of a minute. Whichever is used, no
	// redirect is followed, so that no credential can leave with one.
	HTTPClient *http.Client
	// RetryFor is how long a call is repeated while it fails for a reason that [IsTransient]. With zero,
	// each call is made once.
	//
	// A rotation, a create with Replace, the create of a token, and a removal that names no ID are repeated only
	// if they are sure not to have reached the service. After a lost answer their error says to look first.
	RetryFor time.Duration
}

// Client calls one service. It is safe for concurrent use.
type Client struct {
	endpoint string
	token    string
	signer   Signer
	http     *http.Client
	retryFor time.Duration
}

// New checks the config and makes a Client. It makes no request.
func New(c Config) (*Client, error) {
	if !isEndpoint(c.Endpoint) {
		return nil, errors.New("the endpoint must be a URL like https://boot.example.com, " +
			"with no user, query or fragment, and any port from 1 to 65535")
	}
	if c.Token != "" && c.Signer != nil {
		return nil, errors.New("both a token and a signer are set: give the token for `kindling serve`, " +
			"or the signer for a stack")
	}
	token := strings.TrimSpace(c.Token)
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the admin token has a line break or a control character in it: " +
			"it must be the contents of admin-token in the service's data folder")
	}
	httpClient := http.Client{Timeout: time.Minute}
	if c.HTTPClient != nil {
		httpClient = *c.HTTPClient
	}
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		endpoint: strings.TrimRight(c.Endpoint, "/"),
		token:    token,
		signer:   c.Signer,
		http:     &httpClient,
		retryFor: c.RetryFor,
	}, nil
}

func isEndpoint(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return false
	}
	return (u.Scheme == "http" || u.Scheme == "https") && naming.HasValidPort(u)
}

// String leaves out the credentials, so that printing or logging a Client cannot leak them.
func (c *Client) String() string { return "kindling client for " + c.endpoint }

// GoString does the same for %#v.
func (c *Client) GoString() string { return c.String() }

// Endpoint returns the service's URL, with no slash at its end.
func (c *Client) Endpoint() string { return c.endpoint }
