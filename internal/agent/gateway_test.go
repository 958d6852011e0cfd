//go:build linux

package agent_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// An interceptor handles a request on its way to the service, which is next.
type interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// gateway stands between one agent and the service, as a proxy or API Gateway would.
type gateway struct {
	url string

	mu          sync.Mutex
	interceptor interceptor
	requests    []string
}

func newGateway(t *testing.T, serviceURL string) *gateway {
	t.Helper()
	target, err := url.Parse(serviceURL)
	check(t, err)
	next := httputil.NewSingleHostReverseProxy(target)
	next.Transport = &http.Transport{DisableKeepAlives: true}

	g := &gateway{interceptor: passOn}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		g.requests = append(g.requests, r.Method+" "+r.URL.RequestURI())
		handle := g.interceptor
		g.mu.Unlock()
		handle(w, r, next)
	}))
	t.Cleanup(listener.Close)
	g.url = listener.URL
	return g
}

func (g *gateway) intercept(i interceptor) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.interceptor = i
}

// takeRequests returns the method and path of each request since the last call.
func (g *gateway) takeRequests() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	requests := g.requests
	g.requests = nil
	return requests
}

func passOn(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }

// onRequest applies an interceptor to the nth request alone, counting from 1.
func onRequest(n int64, i interceptor) interceptor {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if count.Add(1) == n {
			i(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// after does something, and then passes the request on.
func after(action func()) interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		action()
		next.ServeHTTP(w, r)
	}
}

// loseReply lets the service do the work, and closes the connection without an answer.
func loseReply(_ http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// answerWith answers in the service's place.
func answerWith(status int, body string) interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// answerWithProblem answers with a problem document that is not Kindling's.
func answerWithProblem(status int) interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		w.Header().Set("Content-Type", "application/problem+json")
		answerWith(status, `{"type":"about:blank","detail":"no route for urn:kindling:problem:x"}`)(w, r, next)
	}
}

// editReply changes the body of the service's answer. The result is still well-formed HTTP.
func editReply(edit func(body string) string) interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(reply.Code)
		_, _ = io.WriteString(w, edit(reply.Body.String()))
	}
}
