//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"kindling/api"
	"kindling/internal/service"
)

const caFingerprint = "sha256:1f0c5a7e9b3d1f0c5a7e9b3d1f0c5a7e9b3d1f0c5a7e9b3d1f0c5a7e9b3d1f0c"

// interfaces is a script that prints what `ip -o addr` would on host N. Other hosts can reach only
// the first two addresses.
const interfaces = `cat <<'END'
2: eth0    inet 192.0.2.N/24 brd 192.0.2.255 scope global dynamic eth0\       valid_lft 3000sec preferred_lft 3000sec
2: eth0    inet6 2001:db8::N/64 scope global \       valid_lft forever preferred_lft forever
2: eth0    inet6 2001:db8::ffff/64 scope global temporary dynamic \       valid_lft 600sec preferred_lft 600sec
3: docker0    inet 172.17.0.1/16 brd 172.17.255.255 scope global docker0\       valid_lft forever preferred_lft forever
END`

// newClusterMember provisions host n of the cluster prod, and returns it with its SSH host key.
func (o operator) newClusterMember(n int, flags ...string) (h *host, hostKey string) {
	o.t.Helper()
	h = o.createAndIgnite(fmt.Sprint("node-", n), append(flags, "--cluster", "prod")...)
	numberer := strings.NewReplacer(".N/", fmt.Sprintf(".%d/", n), ":N/", fmt.Sprintf(":%d/", n))
	h.install("ip", numberer.Replace(interfaces))
	const keyHeader = "\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"
	key := (rand.Text() + rand.Text())[:32]
	hostKey = "ssh-ed25519 " + base64.StdEncoding.EncodeToString([]byte(keyHeader+key))
	h.write("/etc/ssh/ssh_host_ed25519_key.pub", hostKey+" root@host\n")
	return h, hostKey
}

// expectSameDirectory compares the agent's three formats with the CLI's, and returns them all.
func (o operator) expectSameDirectory(h *host) (d api.Directory, printed string) {
	o.t.Helper()
	for _, format := range []string{"json", "hosts", "known_hosts"} {
		got := h.agent("directory --format "+format).exits(o.t, 0).stdout
		want := o.stdoutOf("directory", "prod", "--format", format)
		printed += got + want
		if format != "json" {
			equal(o.t, "the agent's "+format, got, want)
			equal(o.t, "the file "+format, h.read("/etc/kindling/"+format), want)
			continue
		}
		var agents, operators any
		check(o.t, json.Unmarshal([]byte(got), &agents))
		check(o.t, json.Unmarshal([]byte(want), &operators))
		if !reflect.DeepEqual(agents, operators) {
			o.t.Fatalf("the agent's JSON is\n%s\nand the CLI's\n%s", got, want)
		}
		check(o.t, json.Unmarshal([]byte(got), &d))
	}
	return d, printed
}

func TestThreeMachinesFindEachOtherInTheDirectory(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.kindling("cluster", "set", "prod", "--ca-fingerprint", caFingerprint).exits(t, 0)
	outsider := s.createAndIgnite("outsider", "--cluster", "other")
	outsider.startUnit(checkinUnit).exits(t, 0)
	waiting, _ := s.newClusterMember(4, "--approve")
	waiting.startUnit(checkinUnit).exits(t, 0)
	early := waiting.agent("directory").exits(t, 1).output()
	contains(t, "the answer before the approval", early, "403")

	var nodes []*host
	var hosts, knownHosts string
	for n := 1; n <= 3; n++ {
		h, hostKey := s.newClusterMember(n)
		h.startUnit(checkinUnit).exits(t, 0)
		nodes = append(nodes, h)
		hosts += fmt.Sprintf("192.0.2.%d node-%[1]d\n2001:db8::%[1]d node-%[1]d\n", n)
		knownHosts += fmt.Sprintf("node-%d %s\n", n, hostKey)
		equal(t, "hosts when the check-in ends", h.read("/etc/kindling/hosts"), hosts)
		equal(t, "known_hosts when the check-in ends", h.read("/etc/kindling/known_hosts"), knownHosts)
		equal(t, "the CA fingerprint", h.read("/etc/kindling/ca-fingerprint"), caFingerprint+"\n")
	}
	nodes[1].install("sh", `exec bash --posix "$@"`)
	for _, h := range nodes {
		s.expectSameDirectory(h)
		equal(t, "hosts in the end", h.read("/etc/kindling/hosts"), hosts)
	}

	s.kindling("machine", "approve", "node-4").exits(t, 0)
	s.kindling("machine", "revoke", "node-1").exits(t, 0)
	waiting.startUnit("kindling-finish.service").exits(t, 0)
	_, rest, _ := strings.Cut(hosts, "::1 node-1\n")
	want := rest + "192.0.2.4 node-4\n2001:db8::4 node-4\n"
	equal(t, "hosts after an approval and a revocation", waiting.read("/etc/kindling/hosts"), want)
	revoked := nodes[0].agent("directory").exits(t, 1).output()
	contains(t, "the answer to a revoked machine", revoked, "410")
}

func TestTheAgentReadsEveryPageOfTheDirectory(t *testing.T) {
	t.Parallel()
	cli := startServe(t, t.TempDir()).operator
	pointer := tempFile(t, cli.applyFleet(ignitionConfig("3.3.0"), "--cluster", "prod"))
	const checkInMany = `seq "$1" | xargs -P 4 -I N "$2" fetch "$3" --checkin`
	fillOnePage := program(nil, "sh", "-c", checkInMany, "sh", fmt.Sprint(service.MaxPage), binDir+"/kindling", pointer)
	run(t, fillOnePage).exits(t, 0)
	h, _ := cli.newClusterMember(1)
	h.startUnit(checkinUnit).exits(t, 0)
	d, _ := cli.expectSameDirectory(h)
	equal(t, "members", len(d.Members), service.MaxPage+1)
}

func TestStatusStandsUntilItIsChanged(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h, hostKey := s.newClusterMember(1)
	h.write("/etc/os-release", "ID=debian\nPRETTY_NAME=\"Debian GNU/Linux 12\"\n")
	h.agent("status").exits(t, 1)
	const timer = "kindling-status.service"
	expect := func(addresses, failed string) {
		t.Helper()
		r := s.onlyMachine().Reported
		equal(t, "the addresses", strings.Join(r.Addresses, " "), addresses)
		equal(t, "the failure", r.Failed, failed)
	}
	h.sh("hostname web.example && sh /etc/kindling/agent checkin").exits(t, 0)
	r := s.onlyMachine().Reported
	equal(t, "the report", r.Hostname+", "+r.OS+", "+r.SSHHostKey, "web.example, Debian GNU/Linux 12, "+hostKey)
	expect("192.0.2.1 2001:db8::1", "")

	h.agent("status --address 198.51.100.7 --address 2001:DB8::7 --failed 'the join failed'").exits(t, 0)
	contains(t, "the list", s.stdoutOf("machine", "list"), "reports failed: the join failed")
	h.agent("status --address 198.51.100").exits(t, 1)
	h.agent("status --failed").exits(t, 2)
	h.write("/etc/os-release", "PRETTY_NAME='Debian 13'\n")
	h.startUnit(timer).exits(t, 0)
	equal(t, "the OS after a refresh", s.onlyMachine().Reported.OS, "Debian 13")
	expect("198.51.100.7 2001:db8::7", "the join failed")
	h.agent("status --ok").exits(t, 0)
	expect("198.51.100.7 2001:db8::7", "")
	h.agent("status --address auto").exits(t, 0)
	expect("192.0.2.1 2001:db8::1", "")

	s.kindling("machine", "revoke", "node-1").exits(t, 0)
	before := s.gateway.requests.Load()
	h.startUnit(timer).exits(t, 0)
	h.startUnit(timer).exits(t, 0)
	equal(t, "requests of two refreshes after a revocation", s.gateway.requests.Load()-before, 1)
}

func TestOddStatusFieldsAreRefusedOrInert(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h, hostKey := s.newClusterMember(1)
	const odd = "a\"b'c\\ $(touch /ran) \x1b[2J\u009b\u202e\r\n203.0.113.9 node-2"
	h.write("/odd", odd)
	h.write("/etc/os-release", "PRETTY_NAME="+odd)
	h.write("/etc/ssh/ssh_host_ed25519_key.pub", hostKey+" "+odd)
	h.startUnit(checkinUnit).exits(t, 0)
	h.agent(`status --address "192.0.2.1$(cat /odd)"`).exits(t, 1)
	h.agent(`status --failed "$(cat /odd)"`).exits(t, 0)
	reported := s.onlyMachine().Reported.Status
	equal(t, "the failure", reported.Failed, `a"b'c\ $(touch /ran) ?[2J?????? 203.0.113.9 node-2`)

	// A machine need not use the agent.
	keys, _ := filepath.Glob(h.root + "/etc/kindling/state/*/key")
	put := func(name string, status api.Status) int {
		body, err := json.Marshal(status)
		check(t, err)
		url := s.gateway.url + "/v1/status"
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, url, bytes.NewReader(body))
		check(t, err)
		req.Header.Set("Authorization", "Bearer "+name+"/"+readFile(t, keys[0]))
		resp, err := http.DefaultClient.Do(req)
		check(t, err)
		check(t, resp.Body.Close())
		return resp.StatusCode
	}
	equal(t, "the answer to the same status", put("node-1", reported), http.StatusOK)
	for _, text := range []string{"\n203.0.113.9 node-2", "\x1b[2J", "\u009b2J", "\u202e", `"`} {
		refused := []api.Status{
			{Hostname: "a" + text},
			{Addresses: []string{"192.0.2.1" + text}},
			{Addresses: []string{"fe80::1%" + text}},
			{SSHHostKey: hostKey + text},
		}
		if text != `"` {
			refused = append(refused, api.Status{OS: text}, api.Status{Failed: text})
		}
		for _, status := range refused {
			equal(t, fmt.Sprintf("the answer to %q", status), put("node-1", status), http.StatusBadRequest)
		}
	}
	other, _ := s.newClusterMember(2)
	other.startUnit(checkinUnit).exits(t, 0)
	equal(t, "the answer to a status for another machine", put("node-2", reported), http.StatusUnauthorized)

	_, printed := s.expectSameDirectory(other)
	equal(t, "the directory has the forged line", strings.Contains(printed, "203.0.113.9"), false)
	for _, command := range []string{"machine list", "machine show node-1", "machine receipt node-1"} {
		printed += s.kindling(strings.Fields(command)...).exits(t, 0).output()
		printed += s.kindling(strings.Fields(command+" --json")...).exits(t, 0).output()
	}
	contains(t, "the outputs", printed, reported.Failed)
	isControl := func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }
	equal(t, "an output has a control character", strings.ContainsFunc(printed, isControl), false)
	equal(t, "an output has the forged line", strings.Contains(printed, "\n203.0.113.9"), false)
	equal(t, "a field was run", h.has("/ran") || other.has("/ran"), false)
}
