//go:build e2e

package e2e

import (
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"kindling/internal/testkit"
	"kindling/test/compat"
)

// A pending machine's bundle holds the agent of the release that made it, so this also runs old
// agents against today's service.
func TestPointersOfEarlierReleasesBootRealClients(t *testing.T) {
	t.Parallel()
	compat.Each(t, func(t *testing.T, w *testkit.World, r compat.Release) {
		service, err := url.Parse(w.Admin.Endpoint())
		check(t, err)
		front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(service))
		check(t, front.Listener.Close())
		front.Listener, err = net.Listen("tcp", compat.Address)
		check(t, err)
		front.Start()
		defer front.Close()

		booted := 0
		for name, pointer := range r.Pointers {
			h := newHost(t)
			switch {
			case strings.HasPrefix(name, "ignition"):
				h.ignite(pointer).exits(t, 0)
				h.startUnit(checkinUnit).exits(t, 0)
			case strings.HasPrefix(name, "cloud-init") && !strings.Contains(name, " "):
				h.cloudInit(pointer).exits(t, 0)
			default:
				continue
			}
			booted++
			contains(t, "the file of "+name, h.read("/etc/secret"), testkit.Marker)
			h.sh("sh /etc/kindling/agent status").exits(t, 0)
		}
		equal(t, "machines booted", booted, 9)
	})
}
