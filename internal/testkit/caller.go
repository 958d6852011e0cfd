package testkit

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"

	"kindling/client"
	"kindling/internal/doctor"
	"kindling/internal/server"
	"kindling/internal/service"
)

// HandlerAs serves every route as API Gateway would pass it on, having proven the caller's identity.
// If the caller has no endpoint, it gets the world's.
func (w *World) HandlerAs(caller service.Caller) http.Handler {
	svc, config := w.Service(), w.Config()
	info := server.RequestInfo{Identity: caller.Identity, Endpoint: cmp.Or(caller.Endpoint, w.endpoint)}
	return server.New(server.Config{
		Routes:   slices.Concat(server.RegisterRoutes(svc), server.AdminRoutes(svc, doctor.New(svc, config, nil))),
		Identify: func(*http.Request) server.RequestInfo { return info },
		Log:      config.Log,
		Metrics:  config.Metrics,
	})
}

// ClientAs returns a client whose every request goes to HandlerAs, with no network between.
func (w *World) ClientAs(caller service.Caller) *client.Client {
	handler := w.checked(func() http.Handler { return w.HandlerAs(caller) })
	direct := &http.Client{Transport: handlerTransport{handler}}
	return Must(client.New(client.Config{Endpoint: w.endpoint, HTTPClient: direct}))(w.T)
}

type handlerTransport struct{ http.Handler }

func (t handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	t.ServeHTTP(answer, r.Clone(r.Context()))
	return answer.Result(), nil
}
