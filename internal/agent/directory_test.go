//go:build linux

package agent_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

const caFingerprint = "sha256:1f0c55d1"

var hostKey = "ssh-ed25519 " + base64.StdEncoding.EncodeToString(
	[]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"+strings.Repeat("k", 32)))

// inPagesOfTwo spares the tests the hundreds of machines that fill a page.
func inPagesOfTwo(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if r.URL.Path == "/v1/directory" {
		r.URL.RawQuery += "&limit=2"
	}
	next.ServeHTTP(w, r)
}

func expectSameJSON(t *testing.T, got, want string) {
	t.Helper()
	var gotValue, wantValue any
	check(t, json.Unmarshal([]byte(got), &gotValue))
	check(t, json.Unmarshal([]byte(want), &wantValue))
	if !reflect.DeepEqual(gotValue, wantValue) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTheDirectoryHasEveryPageAndEqualsTheCLIs(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.kindling("cluster", "set", "prod", "--ca-fingerprint", caFingerprint)
	s.addMember("a-both", "prod", hostKey, "192.0.2.10", "2001:db8::10")
	s.addMember("b-neither", "prod", "")
	s.addMember("c-key", "prod", hostKey)
	s.addMember("d-address", "prod", "", "192.0.2.13")
	s.addMember("outsider", "other", hostKey, "192.0.2.99")
	h := newHost(s, "node", options{cluster: "prod"})
	h.gateway.intercept(inPagesOfTwo)

	equalLines(t, "the requests", h.run(done, "checkin").requests,
		checkinRequest, directoryRequest, directoryRequest+"b-neither", directoryRequest+"d-address")
	equal(t, "hosts", h.read("hosts"),
		"192.0.2.10 a-both\n2001:db8::10 a-both\n192.0.2.13 d-address\n192.0.2.1 node\n2001:db8::1 node\n")
	contains(t, h.read("known_hosts"), "a-both "+hostKey+"\nc-key "+hostKey+"\n")
	equal(t, "ca-fingerprint", h.read("ca-fingerprint"), caFingerprint+"\n")
	for _, name := range []string{"directory.json", "hosts", "known_hosts", "ca-fingerprint"} {
		expectMode(t, filepath.Join(h.dir, name), 0o644)
	}
	h.expectState("checked-in", "key")

	s.kindling("machine", "revoke", "a-both")
	expectSameJSON(t, h.run(done, "directory").stdout, s.kindling("directory", "prod"))
	for _, format := range []string{"hosts", "known_hosts"} {
		want := s.kindling("directory", "prod", "--format", format)
		equal(t, "the file "+format, h.read(format), want)
		equal(t, "the printed "+format, h.run(done, "directory", "--format", format).stdout, want)
	}
}

func TestAFailedPageReplacesNoFile(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{cluster: "prod"})
	h.run(done, "checkin")
	before := h.read("directory.json") + h.read("hosts")
	equal(t, "ca-fingerprint when none is set", h.read("ca-fingerprint"), "")

	s.addMember("a", "prod", hostKey, "192.0.2.10")
	revokeAtPageTwo := onRequest(2, after(func() { s.kindling("machine", "revoke", "node") }))
	h.gateway.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery += "&limit=1"
		revokeAtPageTwo(w, r, next)
	})
	r := h.run(refused, "directory")
	contains(t, r.stderr, "410 from /v1/directory: ")
	equal(t, "what was printed", r.stdout, "")
	equal(t, "the files", h.read("directory.json")+h.read("hosts"), before)
}

func TestFinishFetchesTheDirectoryOnceTheMachineIsApproved(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{cluster: "prod", approve: true})
	equalLines(t, "the requests of the check-in", h.run(done, "checkin").requests, checkinRequest)
	contains(t, h.run(refused, "directory").stderr, "403 from /v1/directory: ")

	h.gateway.intercept(onRequest(2, after(func() { s.kindling("machine", "approve", "node") })))
	equalLines(t, "the requests of finish", h.run(done, "finish").requests, directoryRequest, directoryRequest)
	contains(t, h.read("hosts"), "192.0.2.1 node\n")
	h.runOffline(done, "finish")
}

// asAnOlderService drops the lines for the hosts files, which the first release does not send.
var asAnOlderService = editReply(func(body string) string {
	return regexp.MustCompile(`(?m)^(hosts|known_hosts) .*\n`).ReplaceAllString(body, "")
})

func TestAnOlderServiceLeavesTheHostsFilesAsTheyAre(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.kindling("cluster", "set", "prod", "--ca-fingerprint", caFingerprint)
	s.addMember("a", "prod", hostKey, "192.0.2.10")
	h := newHost(s, "node", options{cluster: "prod"})
	const warning = "hosts and known_hosts were not renewed"

	h.gateway.intercept(asAnOlderService)
	contains(t, h.run(done, "checkin").stderr, warning)
	equal(t, "a hosts file exists", h.has("hosts") || h.has("known_hosts"), false)
	equal(t, "ca-fingerprint", h.read("ca-fingerprint"), caFingerprint+"\n")
	expectSameJSON(t, h.run(done, "directory").stdout, s.kindling("directory", "prod"))

	h.gateway.intercept(passOn)
	h.run(done, "finish")
	before := h.read("hosts") + h.read("known_hosts")
	contains(t, before, "192.0.2.10 a\n")

	// Here only the first page comes from the older service.
	olderAtFirst := onRequest(1, asAnOlderService)
	h.gateway.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery += "&limit=1"
		olderAtFirst(w, r, next)
	})
	r := h.run(refused, "directory", "--format", "hosts")
	contains(t, r.stderr, warning)
	equal(t, "what was printed", r.stdout, "")
	equal(t, "the hosts files", h.read("hosts")+h.read("known_hosts"), before)
}

func TestAPageWithNoAddressOrKeyIsNotTakenForAnOlderService(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.addMember("a", "prod", "")
	s.addMember("b", "prod", "")
	h := newHost(s, "node", options{cluster: "prod"})
	h.gateway.intercept(inPagesOfTwo)

	h.run(done, "checkin")
	equal(t, "hosts", h.read("hosts"), "192.0.2.1 node\n2001:db8::1 node\n")
}
