//go:build bench

package bench

import (
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/host/lambda"
	. "kindling/internal/testkit"
	"kindling/internal/validate"
)

const (
	host     = "kindling.example.com"
	operator = "arn:aws:sts::123456789012:assumed-role/operator/session"
)

// stack stands in for API Gateway and for the way to S3. As the clients' transport it hands every
// request to a function or to the canned AWS, and opens no connection.
type stack struct {
	register, admin lambda.HTTPHandler
	aws             aws.HTTPClient
	instance        string // the ARN that a signed check-in proves
}

func newStack(env lambda.Env) *stack {
	return &stack{
		register: lambda.Register(env),
		admin:    lambda.Admin(env, validate.Validate),
		aws:      env.HTTP,
	}
}

func newEvent(method, path string, headers map[string]string) events.APIGatewayV2HTTPRequest {
	return events.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: method + " " + path, RawPath: path, Headers: headers,
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			DomainName: host, RequestID: rand.Text()[:16], Stage: "$default",
			HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{Method: method, Path: path, Protocol: "HTTP/1.1", SourceIP: "192.0.2.10"},
		},
	}
}

// bootEvent is Ignition's request, with the headers that API Gateway adds.
func bootEvent(token string) events.APIGatewayV2HTTPRequest {
	return newEvent("GET", "/v1/boot", map[string]string{
		"authorization": "Bearer " + token, "accept": "application/vnd.coreos.ignition+json;version=3.3.0, */*;q=0.1",
		"accept-encoding": "identity", "content-length": "0", "host": host, "user-agent": "Ignition/2.14.0",
		"x-amzn-trace-id": "Root=1-00000000-000000000000000000000000", "x-forwarded-for": "192.0.2.10", "x-forwarded-port": "443", "x-forwarded-proto": "https",
	})
}

func (s *stack) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host != host {
		return s.aws.Do(r)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	event := newEvent(r.Method, r.URL.Path, map[string]string{})
	event.Body, event.RawQueryString = string(body), r.URL.RawQuery
	for name := range r.Header {
		event.Headers[strings.ToLower(name)] = r.Header.Get(name)
	}
	handler, caller := s.register, ""
	if strings.HasPrefix(r.URL.Path, "/v1/admin/") {
		handler, caller = s.admin, operator
	} else if r.URL.Path == "/v1/checkin/aws" {
		caller = s.instance
	}
	if caller != "" {
		event.RequestContext.Authorizer = &events.APIGatewayV2HTTPRequestContextAuthorizerDescription{
			IAM: &events.APIGatewayV2HTTPRequestContextAuthorizerIAMDescription{UserARN: caller},
		}
	}
	answer, err := handler(r.Context(), event)
	if err != nil {
		return nil, err
	}
	resp := &http.Response{StatusCode: answer.StatusCode, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(answer.Body)), Request: r}
	for name, value := range answer.Headers {
		resp.Header.Set(name, value)
	}
	return resp, nil
}

func (s *stack) operator(t *testing.T) *client.Client {
	return Must(client.New(client.Config{Endpoint: "https://" + host, Token: "signed", HTTPClient: &http.Client{Transport: s}}))(t)
}

func (s *stack) machine(t *testing.T, pointer string) *bootclient.Machine {
	m := Must(bootclient.New([]byte(pointer), 0))(t)
	m.HTTP.Transport = s
	return m
}

func (s *stack) create(t *testing.T, name string, config []byte) *bootclient.Machine {
	return s.machine(t, Must(s.operator(t).CreateMachine(t.Context(), name, api.CreateMachineRequest{Config: config}))(t).Pointer)
}

// doer makes an aws.HTTPClient of a function.
type doer func(*http.Request) (*http.Response, error)

func (d doer) Do(r *http.Request) (*http.Response, error) { return d(r) }

// listen serves a canned transport on loopback, and returns its URL.
func listen(t *testing.T, transport aws.HTTPClient) string {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resp, err := transport.Do(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body) // from memory
		maps.Copy(w.Header(), resp.Header)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(resp.StatusCode)
		_, _ = w.Write(body) // the function reports an answer that it missed
	}))
	t.Cleanup(endpoint.Close)
	return endpoint.URL
}

// operation names a call as awstest does.
func operation(r *http.Request) string {
	if _, name, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		return name
	}
	return "S3 " + r.Method
}
