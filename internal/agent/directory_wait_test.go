//go:build linux

package agent_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// inTurn gives each request to the next interceptor, and passes on those that come after the last.
func inTurn(turns ...interceptor) interceptor {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery += "&limit=2"
		if turn := int(count.Add(1)) - 1; turn < len(turns) {
			turns[turn](w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func TestWaitOutlastsAnApprovalAndAnOutageAndCountsEveryPage(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{cluster: "prod", approve: true})
	h.run(done, "checkin")
	h.gateway.intercept(inTurn(
		passOn, // refused, as the machine is not approved
		after(func() { s.kindling("machine", "approve", "node") }),
		passOn,
		loseReply,
		after(func() {
			s.addMember("a", "prod", "", "192.0.2.10")
			s.addMember("b", "prod", "")
		}),
		answerWith(http.StatusBadGateway, ""), // for the second page
	))

	r := h.run(done, "directory", "--wait", "3", "--format", "hosts")
	equal(t, "what was printed", r.stdout, "192.0.2.10 a\n192.0.2.1 node\n2001:db8::1 node\n")
	equal(t, "the file", h.read("hosts"), r.stdout)
	equal(t, "the requests", len(r.requests), 8)
	equal(t, "lines of progress", strings.Count(r.stderr, "cluster prod has 1 of 3 members"), 1)
	equal(t, "the requests for fewer members than there are", len(h.run(done, "directory", "--wait", "1").requests), 2)
}

func TestAWaitThatEndsEarlyPrintsAndReplacesNothing(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{cluster: "prod"})
	h.run(done, "checkin")
	before := h.read("directory.json")
	s.addMember("a", "prod", "", "192.0.2.10")

	late := h.run(tryAgain, "directory", "--hold", shortHold, "--wait", "3")
	contains(t, late.stderr, "gave up waiting for 3 members")

	h.gateway.intercept(onRequest(2, after(func() { s.kindling("machine", "revoke", "node") })))
	revoked := h.run(refused, "directory", "--wait", "3")
	contains(t, revoked.stderr, "410 from /v1/directory")
	equal(t, "what was printed", late.stdout+revoked.stdout, "")
	equal(t, "the directory", h.read("directory.json"), before)
}

func TestAWaitThatCannotEndIsRefused(t *testing.T) {
	t.Parallel()
	h := newHost(newService(t), "node", options{})
	h.run(done, "checkin")
	contains(t, h.run(refused, "directory", "--wait", "2").stderr, "in no cluster")
	h = newHost(newService(t), "member", options{cluster: "prod"})
	for _, options := range []string{
		"--wait", "--wait 0", "--wait 03", "--wait -1", "--wait three", "--wait 10001", "--wait 99999999999999999999",
		"--wait 3 --hold 0", "--wait 3 --hold 86401", "--wait 3 --format", "--wait 3 4",
	} {
		usage := h.runOffline(wrongUsage, strings.Fields("directory "+options)...).stderr
		contains(t, usage, "[--wait MEMBERS]")
	}
}
