//go:build vm

package vm

import (
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// route is how the path of a guest's request begins. The rest of the path may hold a token.
type route string

const (
	fetch    route = "/v1/boot"
	download route = "/v1/download"
	checkin  route = "/v1/checkin"
	report   route = "/v1/status"
)

func routeOf(path string) route {
	for _, r := range []route{fetch, download, checkin, report} {
		if strings.HasPrefix(path, string(r)) {
			return r
		}
	}
	return route(path)
}

// stage is how far a request has come.
type stage int

const (
	arrived  stage = iota // The service has not seen it.
	answered              // The service has acted on it, and the guest has not heard.
	replied               // The reply has been sent to the guest.
)

// moment is a point in a boot that the gateway can see.
type moment struct {
	route route
	stage stage
}

// exchange is one request, with the status of its reply.
type exchange struct {
	route                 route
	status                int
	arrivedAt, answeredAt time.Time
}

// gateway stands between the guests and a service.
type gateway struct {
	publicURL string // where the guests find it
	service   http.Handler

	mu        sync.Mutex
	exchanges []exchange
	toFail    map[route]int
	actions   map[moment]func()
}

func startGateway(t *testing.T, serviceAddress string) *gateway {
	g := &gateway{
		service: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: serviceAddress}),
		toFail:  map[route]int{},
		actions: map[moment]func(){},
	}
	server := httptest.NewServer(g)
	g.publicURL = fmt.Sprintf("http://%s:%d", hostAddress, server.Listener.Addr().(*net.TCPAddr).Port)
	t.Cleanup(func() {
		server.Close()
		if t.Failed() {
			for _, e := range g.exchanges {
				t.Logf("%s %s: %d", e.arrivedAt.Format(time.TimeOnly), e.route, e.status)
			}
		}
	})
	return g
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e := exchange{route: routeOf(r.URL.Path), arrivedAt: time.Now()}
	g.act(moment{e.route, arrived})

	reply := httptest.NewRecorder()
	fails := g.takeFailure(e.route)
	if fails {
		http.Error(reply, "the service is out", http.StatusBadGateway)
	} else {
		g.service.ServeHTTP(reply, r)
	}
	e.status, e.answeredAt = reply.Code, time.Now()
	g.record(e)
	g.act(moment{e.route, answered})

	maps.Copy(w.Header(), reply.Header())
	w.Header().Set("Content-Length", strconv.Itoa(reply.Body.Len()))
	w.WriteHeader(reply.Code)
	// These fail if the guest has lost its power.
	_, _ = reply.Body.WriteTo(w)
	_ = http.NewResponseController(w).Flush()
	g.act(moment{e.route, replied})
}

// at runs the action when the moment next comes. The request waits for it.
func (g *gateway) at(m moment, action func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.actions[m] = action
}

func (g *gateway) act(m moment) {
	g.mu.Lock()
	action := g.actions[m]
	delete(g.actions, m)
	g.mu.Unlock()
	if action != nil {
		action()
	}
}

// everyRequest is a count for failNext that never runs out.
const everyRequest = math.MaxInt

// failNext answers that many requests with a 502, and keeps them from the service. A count of 0 ends the outage.
func (g *gateway) failNext(r route, count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.toFail[r] = count
}

func (g *gateway) takeFailure(r route) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.toFail[r] == 0 {
		return false
	}
	g.toFail[r]--
	return true
}

func (g *gateway) record(e exchange) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.exchanges = append(g.exchanges, e)
}

// seen returns the exchanges on a route so far.
func (g *gateway) seen(r route) []exchange {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.exchanges), func(e exchange) bool { return e.route != r })
}

func (g *gateway) count(r route) int { return len(g.seen(r)) }
