//go:build bench

package bench

import (
	"crypto/rand"
	"io"
	"net/http"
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
	serviceHost = "kindling.example.com"
	serviceURL  = "https://" + serviceHost
	operatorARN = "arn:aws:sts::123456789012:assumed-role/operator/session"
)

// stack stands in for API Gateway and for the way to S3. As the clients' transport it hands every
// request to a function or to the canned AWS, and opens no connection.
type stack struct {
	register, admin lambda.HTTPHandler
	aws             aws.HTTPClient
	instanceARN     string // the caller that a signed check-in proves
}

func newStack(env lambda.Env) *stack {
	return &stack{
		register: lambda.Register(env),
		admin:    lambda.Admin(env, validate.Validate, validate.Unchecked),
		aws:      env.HTTP,
	}
}

func (s *stack) adminClient(t *testing.T) *client.Client {
	config := client.Config{Endpoint: serviceURL, Token: "signed", HTTPClient: &http.Client{Transport: s}}
	return Must(client.New(config))(t)
}

func (s *stack) bootClient(t *testing.T, pointer string) *bootclient.Machine {
	m := Must(bootclient.New([]byte(pointer), 0))(t)
	m.HTTP.Transport = s
	return m
}

func (s *stack) createMachine(t *testing.T, name string, config []byte) *bootclient.Machine {
	created := Must(s.adminClient(t).CreateMachine(t.Context(), name, api.CreateMachineRequest{Config: config}))(t)
	return s.bootClient(t, created.Pointer)
}

func (s *stack) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host != serviceHost {
		return s.aws.Do(r)
	}
	handler, callerARN := s.route(r.URL.Path)
	event, err := eventOf(r, callerARN)
	if err != nil {
		return nil, err
	}
	answer, err := handler(r.Context(), event)
	if err != nil {
		return nil, err
	}
	resp := &http.Response{
		StatusCode: answer.StatusCode,
		Header:     http.Header{},
		Body:       io.NopCloser(strings.NewReader(answer.Body)),
		Request:    r,
	}
	for name, value := range answer.Headers {
		resp.Header.Set(name, value)
	}
	return resp, nil
}

// route returns the function that serves the path, and the caller whom API Gateway would have verified, if any.
func (s *stack) route(path string) (handler lambda.HTTPHandler, callerARN string) {
	switch {
	case strings.HasPrefix(path, "/v1/admin/"):
		return s.admin, operatorARN
	case path == "/v1/checkin/aws":
		return s.register, s.instanceARN
	default:
		return s.register, ""
	}
}

// signedCheckins sends a check-in to the signed route, for which the stack asks for no real signature.
type signedCheckins struct{ http.RoundTripper }

func (s signedCheckins) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.URL.Path == "/v1/checkin" {
		r.URL.Path = "/v1/checkin/aws"
	}
	return s.RoundTripper.RoundTrip(r)
}

func eventOf(r *http.Request, callerARN string) (events.APIGatewayV2HTTPRequest, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return events.APIGatewayV2HTTPRequest{}, err
	}
	event := newEvent(r.Method, r.URL.Path, map[string]string{})
	event.Body = string(body)
	event.RawQueryString = r.URL.RawQuery
	for name := range r.Header {
		event.Headers[strings.ToLower(name)] = r.Header.Get(name)
	}
	if callerARN != "" {
		event.RequestContext.Authorizer = &events.APIGatewayV2HTTPRequestContextAuthorizerDescription{
			IAM: &events.APIGatewayV2HTTPRequestContextAuthorizerIAMDescription{UserARN: callerARN},
		}
	}
	return event, nil
}

func newEvent(method, path string, headers map[string]string) events.APIGatewayV2HTTPRequest {
	description := events.APIGatewayV2HTTPRequestContextHTTPDescription{
		Method: method, Path: path, Protocol: "HTTP/1.1", SourceIP: "192.0.2.10",
	}
	return events.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: method + " " + path, RawPath: path, Headers: headers,
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			DomainName: serviceHost, RequestID: rand.Text()[:16], Stage: "$default", HTTP: description,
		},
	}
}

// bootEvent is Ignition's request, with the headers that API Gateway adds.
func bootEvent(token string) events.APIGatewayV2HTTPRequest {
	return newEvent("GET", "/v1/boot", map[string]string{
		"authorization":     "Bearer " + token,
		"accept":            "application/vnd.coreos.ignition+json;version=3.3.0, */*;q=0.1",
		"accept-encoding":   "identity",
		"content-length":    "0",
		"host":              serviceHost,
		"user-agent":        "Ignition/2.14.0",
		"x-amzn-trace-id":   "Root=1-00000000-000000000000000000000000",
		"x-forwarded-for":   "192.0.2.10",
		"x-forwarded-port":  "443",
		"x-forwarded-proto": "https",
	})
}

// operationOf names a call to AWS as awstest does.
func operationOf(r *http.Request) string {
	if _, name, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		return name
	}
	return "S3 " + r.Method
}
