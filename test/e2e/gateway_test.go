//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// interceptor stands in front of the gateway, as the network would.
type interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// dropReply lets the request take effect and then cuts the connection.
func dropReply(_ http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// answerWith answers in the gateway's place.
func answerWith(status int, body string) interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

var answerUnavailable = answerWith(http.StatusServiceUnavailable, `{"message":"Service Unavailable"}`)

// once applies an interceptor to the first request alone.
func once(first interceptor) interceptor {
	var used atomic.Bool
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		alreadyUsed := used.Swap(true)
		if alreadyUsed {
			next.ServeHTTP(w, r)
		} else {
			first(w, r, next)
		}
	}
}

// principal is a dummy IAM identity.
type principal struct {
	aws.Credentials
	arn string
}

func (p principal) env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + p.AccessKeyID,
		"AWS_SECRET_ACCESS_KEY=" + p.SecretAccessKey,
		"AWS_SESSION_TOKEN=" + p.SessionToken,
	}
}

// gateway plays API Gateway's HTTP API, with the routes and authorizers of template.yaml.
type gateway struct {
	url         string
	close       func() // waits for the requests under way
	requests    atomic.Int64
	interceptor atomic.Pointer[interceptor]
	signers
}

// signers are the principals whose signatures AWS would accept.
type signers struct {
	principals sync.Map // by access key
}

func newGateway(t testing.TB, invoke func(function string, event []byte) ([]byte, error)) *gateway {
	g := &gateway{}
	mux := http.NewServeMux()
	for _, route := range templateRoutes(t) {
		pattern := strings.NewReplacer("ANY ", "", "+}", "...}").Replace(route.key)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			event := newEvent(r, route.key)
			if route.signed {
				p, ok := g.verify(r, "execute-api", region)
				if !ok {
					http.Error(w, `{"message":"Forbidden"}`, http.StatusForbidden)
					return
				}
				event.RequestContext.Authorizer = &events.APIGatewayV2HTTPRequestContextAuthorizerDescription{
					IAM: &events.APIGatewayV2HTTPRequestContextAuthorizerIAMDescription{
						AccessKey: p.AccessKeyID, AccountID: strings.Split(p.arn, ":")[4], UserARN: p.arn,
					},
				}
			}
			payload, _ := json.Marshal(event) // Strings always encode.
			reply, err := invoke(route.function, payload)
			var answer events.APIGatewayV2HTTPResponse
			if err == nil {
				err = json.Unmarshal(reply, &answer)
			}
			if err != nil || answer.StatusCode == 0 {
				t.Errorf("%s failed on %s: %v %s", route.function, route.key, err, reply)
				http.Error(w, `{"message":"Internal Server Error"}`, http.StatusInternalServerError)
				return
			}
			respond(w, answer)
		})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.requests.Add(1)
		if i := g.interceptor.Load(); i != nil && *i != nil {
			(*i)(w, r, mux)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	g.close = server.Close
	return g
}

// intercept puts an interceptor in front of every later request. Passing nil removes it.
func (g *gateway) intercept(i interceptor) { g.interceptor.Store(&i) }

// newPrincipal makes credentials that verify takes as proof of the ARN.
func (s *signers) newPrincipal(arn string) principal {
	credentials := aws.Credentials{
		AccessKeyID:     "DUMMY" + rand.Text()[:15],
		SecretAccessKey: rand.Text(),
		SessionToken:    rand.Text() + "+/=",
	}
	p := principal{credentials, arn}
	s.principals.Store(p.AccessKeyID, p)
	return p
}

var authorization = regexp.MustCompile(
	`^AWS4-HMAC-SHA256 Credential=(\w+)/[^,]+, ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// verify signs the request again, with the headers that the caller says it signed.
func (s *signers) verify(r *http.Request, service, region string) (principal, bool) {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if parts == nil || err != nil || time.Since(at).Abs() > 5*time.Minute {
		return principal{}, false
	}
	found, _ := s.principals.Load(parts[1])
	p, ok := found.(principal)
	if !ok || r.Header.Get("X-Amz-Security-Token") != p.SessionToken {
		return principal{}, false
	}
	address := *r.URL
	again := &http.Request{Method: r.Method, URL: &address, Host: r.Host, Header: http.Header{}}
	for name := range strings.SplitSeq(parts[2], ";") {
		switch name {
		case "host":
		case "content-length":
			again.ContentLength = r.ContentLength
		default:
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	sum := sha256.Sum256(peekBody(r))
	key := aws.Credentials{AccessKeyID: p.AccessKeyID, SecretAccessKey: p.SecretAccessKey}
	err = v4.NewSigner().SignHTTP(r.Context(), key, again, hex.EncodeToString(sum[:]), service, region, at)
	return p, err == nil && strings.HasSuffix(again.Header.Get("Authorization"), "Signature="+parts[3])
}

func newEvent(r *http.Request, routeKey string) events.APIGatewayV2HTTPRequest {
	source, _, _ := net.SplitHostPort(r.RemoteAddr)
	event := events.APIGatewayV2HTTPRequest{
		Version:               "2.0",
		RouteKey:              routeKey,
		RawPath:               r.URL.EscapedPath(),
		RawQueryString:        r.URL.RawQuery,
		Headers:               map[string]string{"host": r.Host},
		QueryStringParameters: map[string]string{},
		Body:                  string(peekBody(r)),
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			RouteKey:   routeKey,
			AccountID:  account,
			Stage:      "$default",
			RequestID:  rand.Text(),
			DomainName: r.Host,
			TimeEpoch:  time.Now().UnixMilli(),
			HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{
				Method: r.Method, Path: r.URL.Path, Protocol: r.Proto, SourceIP: source, UserAgent: r.UserAgent(),
			},
		},
	}
	for name, values := range r.Header {
		event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	for name, values := range r.URL.Query() {
		event.QueryStringParameters[name] = strings.Join(values, ",")
	}
	contentType := r.Header.Get("Content-Type")
	isText := strings.HasPrefix(contentType, "application/json") || strings.HasPrefix(contentType, "text/")
	if event.Body != "" && !isText {
		event.Body = base64.StdEncoding.EncodeToString([]byte(event.Body))
		event.IsBase64Encoded = true
	}
	return event
}

// respond writes a function's answer. It ignores multiValueHeaders, as version 2.0 of the payload does.
func respond(w http.ResponseWriter, answer events.APIGatewayV2HTTPResponse) {
	for name, value := range answer.Headers {
		w.Header().Set(name, value)
	}
	body := []byte(answer.Body)
	if answer.IsBase64Encoded {
		body, _ = base64.StdEncoding.DecodeString(answer.Body) // The client notices a bad body.
	}
	w.WriteHeader(answer.StatusCode)
	_, _ = w.Write(body)
}
