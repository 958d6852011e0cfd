// Package server is Kindling's HTTP API: plain handlers that run behind API Gateway and in
// `kindling serve` alike.
//
// It is the only place where the wire types of package api meet the service's own. A handler converts
// the request, calls one operation, and converts the answer.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"kindling/internal/audit"
	"kindling/internal/naming"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/telemetry"
)

const (
	// machineTimeout gets a 503 out before cloud-init gives up on a request, which it does after 5 seconds.
	machineTimeout = 4 * time.Second
	// adminTimeout does the same for API Gateway, which gives up after 30.
	adminTimeout = 25 * time.Second
)

// RequestInfo is what the host, Lambda or `serve`, knows of a request. No header can set it, unless the
// host has reason to trust that header.
type RequestInfo struct {
	ID       string // made up if it is empty
	Identity string // proven; empty if the caller proved none
	Endpoint string // the URL at which machines reach this service
	Address  string // of the caller, if that is not the other end of the connection

	// Role is that of a named token. It is empty for the admin token, and on a stack, where IAM has decided already.
	Role string
	// Fault is why the caller's credential could not be checked.
	Fault error
}

// Config is what the handlers need from their host.
type Config struct {
	Routes   []Route
	Identify func(*http.Request) RequestInfo
	Log      *slog.Logger
	Metrics  *telemetry.Metrics
}

// Route is one method and path of the API.
type Route struct {
	Pattern       string
	NeedsIdentity bool     // whether the caller must have proven who it is
	Query         []string // the parameters that an admin route takes
	// Action is what the audit trail calls a request. It is empty if the route leaves no entry.
	Action audit.Action

	admin  bool
	handle handlerFunc
}

// handlerFunc sends an answer, or returns an error for the server to send as a problem.
type handlerFunc func(*request) error

// New serves the routes, and answers any other path or method with a problem.
func New(c Config) http.Handler {
	mux := http.NewServeMux()
	methodsByPath := map[string][]string{}
	for _, route := range c.Routes {
		method, path, _ := strings.Cut(route.Pattern, " ")
		methodsByPath[path] = append(methodsByPath[path], method)
		mux.Handle(route.Pattern, c.handler(route))
	}
	for path, methods := range methodsByPath {
		wrongMethod := c.handler(Route{Pattern: path, handle: refuseMethod(methods)})
		mux.Handle(path, wrongMethod)
		// A GET pattern matches HEAD too, and a link preview must not start a machine's window.
		mux.Handle("HEAD "+path, wrongMethod)
	}
	mux.Handle("/", c.handler(Route{Pattern: "unknown", handle: refusePath}))
	return mux
}

func refuseMethod(allowed []string) handlerFunc {
	return func(r *request) error {
		r.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return refusal.New(refusal.MethodNotAllowed, "this path takes %s", strings.Join(allowed, " or "))
	}
}

func refusePath(*request) error {
	return refusal.New(refusal.NotFound,
		"there is no such route: check the endpoint, and that the service is as new as the client")
}

// handler gives a route what every route has: a timeout, a problem for each error, and one log line.
func (c Config) handler(route Route) http.Handler {
	timeout := machineTimeout
	if route.admin {
		timeout = adminTimeout
	}
	return http.HandlerFunc(func(w http.ResponseWriter, incoming *http.Request) {
		start := time.Now()
		info := c.Identify(incoming)
		if info.ID == "" {
			info.ID = rand.Text()
		}
		ctx, cancel := context.WithTimeout(telemetry.With(incoming.Context(), info.logAttrs()...), timeout)
		defer cancel()
		caller := service.Caller{
			Address: sourceAddress(cmp.Or(info.Address, incoming.RemoteAddr)), Identity: info.Identity,
			Endpoint: info.Endpoint, RequestID: info.ID,
		}
		r := &request{Request: incoming.WithContext(ctx), route: route, w: w, info: info, caller: caller}

		w.Header().Set("Cache-Control", "no-store")
		err := r.run()
		r.finishChange(err)
		if err != nil {
			r.sendProblem(err, info.ID)
			c.countRefusal(route, reasonOf(err))
		}
		c.logRequest(r, err, time.Since(start))
	})
}

func (info RequestInfo) logAttrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("requestId", info.ID)}
	if info.Identity != "" {
		attrs = append(attrs, slog.String("identity", info.Identity))
	}
	return attrs
}

// reasonOf takes every error that is no refusal as a passing fault.
func reasonOf(err error) refusal.Reason { return cmp.Or(refusal.ReasonOf(err), refusal.Unavailable) }

// countRefusal leaves out an operator's mistakes, which should raise no alarm.
func (c Config) countRefusal(route Route, reason refusal.Reason) {
	if !route.admin || reason == refusal.Unavailable {
		c.Metrics.Refused(string(reason))
	}
}

// logRequest logs the route and never the URL, which may hold a token.
func (c Config) logRequest(r *request, err error, took time.Duration) {
	level := slog.LevelInfo
	attrs := make([]slog.Attr, 0, 7)
	attrs = append(attrs, slog.String("route", r.route.Pattern), slog.String("address", r.caller.Address))
	if err != nil {
		reason := reasonOf(err)
		attrs = append(attrs, slog.String("reason", string(reason)), slog.String("error", err.Error()))
		if reason == refusal.Unavailable {
			level = slog.LevelError
		}
	}
	if naming.IsValid(r.name()) {
		attrs = append(attrs, slog.String("name", r.name()))
	}
	// A refusal has the same status in the log for every client, so that one query finds them all.
	status := cmp.Or(r.statusInScript, r.status)
	if status != r.status {
		attrs = append(attrs, slog.Int("sentStatus", r.status))
	}
	attrs = append(attrs, slog.Int("status", status), slog.Int64("ms", took.Milliseconds()))
	c.Log.LogAttrs(r.Context(), level, "request", attrs...)
	c.Metrics.Answered(r.route.Pattern, status, took)
}

// sourceAddress reads a remote address, to which net/http adds a port and API Gateway does not.
func sourceAddress(remote string) string {
	address, isValid := ParseAddress(remote)
	if !isValid {
		return ""
	}
	return address.String()
}

// ParseAddress reads an IP address with or without a port.
func ParseAddress(text string) (netip.Addr, bool) {
	withPort, err := netip.ParseAddrPort(text)
	address := withPort.Addr()
	if err != nil {
		address, err = netip.ParseAddr(text)
	}
	return address.Unmap().WithZone(""), err == nil
}
