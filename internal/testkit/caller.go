package testkit

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"kindling/client"
	"kindling/internal/doctor"
	"kindling/internal/server"
	"kindling/internal/service"
)

// This file has the ways to call the service other than through World.Admin.

// HandlerAs serves every route as API Gateway would pass it on, having proven the caller's identity.
// If the caller has no endpoint, it gets the world's.
func (w *World) HandlerAs(caller service.Caller) http.Handler {
	svc, config := w.Service(), w.Config()
	info := server.RequestInfo{Identity: caller.Identity, Endpoint: cmp.Or(caller.Endpoint, w.endpoint)}
	doc := doctor.New(svc, config, doctor.Host{})
	return server.New(server.Config{
		Routes:   slices.Concat(server.MachineRoutes(svc), server.AdminRoutes(svc, doc)),
		Identify: func(*http.Request) server.RequestInfo { return info },
		Log:      config.Log,
		Metrics:  config.Metrics,
	})
}

// ClientAs returns a client whose every request goes to HandlerAs, with no network between.
func (w *World) ClientAs(caller service.Caller) *client.Client {
	handler := w.withChecks(func() http.Handler { return w.HandlerAs(caller) })
	direct := &http.Client{Transport: handlerTransport{handler}}
	return Must(client.New(client.Config{Endpoint: w.endpoint, HTTPClient: direct}))(w.T)
}

// handlerTransport answers a request by calling a handler in this process.
type handlerTransport struct{ http.Handler }

func (t handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	t.ServeHTTP(answer, r.Clone(r.Context()))
	return answer.Result(), nil
}

// Answer is an HTTP response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes one request that has no credentials and follows no redirect. The headers are pairs of
// name and value.
func (w *World) Send(method, path, body string, headers ...string) Answer {
	w.T.Helper()
	url := w.Admin.Endpoint() + path
	req := Must(http.NewRequestWithContext(w.T.Context(), method, url, strings.NewReader(body)))(w.T)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := w.http.Transport.RoundTrip(req)
	Check(w.T, err)
	defer resp.Body.Close()
	answer := Must(io.ReadAll(resp.Body))(w.T)
	return Answer{Status: resp.StatusCode, Header: resp.Header, Body: string(answer)}
}
