//go:build linux

package agent_test

import (
	"strings"
	"testing"
)

func TestStatusOptionsStandUntilTheyAreChanged(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	expect := func(addresses, failed string) {
		t.Helper()
		r := s.show("node")
		equal(t, "the addresses", strings.Join(r.addresses, " "), addresses)
		equal(t, "the failure", r.failed, failed)
	}
	const detected, given = "192.0.2.1 2001:db8::1", "198.51.100.7 2001:db8::7"

	h.run(done, "checkin")
	expect(detected, "")
	h.run(done, "status", "--address", "198.51.100.7", "--failed", "the join failed", "--address", "2001:DB8::7")
	expect(given, "the join failed")

	contains(t, h.runOffline(refused, "status", "--address", "192.0.2.9/24").stderr, "takes one IP address")
	contains(t, h.run(refused, "status", "--address", "198.51.100").stderr, "400 from /v1/status: ")
	h.run(done, "refresh")
	expect(given, "the join failed")

	h.run(done, "status", "--ok")
	expect(given, "")
	h.run(done, "status", "--address", "auto")
	expect(detected, "")
}

func TestAFailureIsReducedToOneLineOfASCII(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	h.run(done, "checkin")

	h.run(done, "status", "--failed", "a\"b'c\\ %s $(id)\t\x1b[2Jü\n"+strings.Repeat("x", 600))
	const start = `a"b'c\ %s $(id) ?[2J?? `
	equal(t, "the failure", s.show("node").failed, start+strings.Repeat("x", 512-len(start)))
}

func TestRefreshReportsOnlyBetweenTheCheckinAndARevocation(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	h.runOffline(done, "refresh")
	h.run(done, "checkin")
	equalLines(t, "the requests", h.run(done, "refresh").requests, statusRequest)

	s.kindling("machine", "revoke", "node")
	contains(t, h.run(done, "refresh").stderr, "410 from /v1/status: ")
	h.expectState("checked-in", "ended", "key")
	h.runOffline(done, "refresh")
	h.run(refused, "status")
}
