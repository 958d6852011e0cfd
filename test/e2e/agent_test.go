//go:build e2e

package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"kindling/api"
	"kindling/internal/testkit/awstest"
)

// agentRun is a machine that Ignition has provisioned, and one shell to run its agent in.
type agentRun struct {
	*stack
	host   *host
	shell  string
	output string
}

func (a *agentRun) agent(args string) result {
	a.t.Helper()
	r := a.host.sh(a.shell + " /etc/kindling/agent " + args)
	a.output += r.output()
	return r
}

// expectNoRequest runs the agent, which must succeed and send nothing.
func (a *agentRun) expectNoRequest(args string) {
	a.t.Helper()
	before := a.gateway.requests.Load()
	a.agent(args).exits(a.t, 0)
	equal(a.t, "requests of agent "+args, a.gateway.requests.Load()-before, 0)
}

// retriesAfter returns a case in which the agent gets an answer that is not Kindling's. It must give up
// for now, and finish once the service answers again.
func retriesAfter(answer interceptor) func(*testing.T, *agentRun) {
	return func(t *testing.T, a *agentRun) {
		a.gateway.intercept(answer)
		a.agent("checkin --hold 2").exits(t, 75)
		a.gateway.intercept(nil)
		a.expectState("node", api.StateBooting)
		a.agent("finish").exits(t, 0)
		a.expectPurged("node", api.StateRegistered)
	}
}

var agentCases = map[string]func(*testing.T, *agentRun){
	"checks in once": func(t *testing.T, a *agentRun) {
		out := a.agent("checkin").exits(t, 0).output()
		m := a.expectPurged("node", api.StateRegistered)
		contains(t, "the output", out, "fingerprint "+m.KeyFingerprint)
		equal(t, "the check-in secret is still there", a.host.has("/etc/kindling/checkin-secret"), false)
		a.expectNoRequest("checkin")
		a.expectNoRequest("finish")
	},
	"repeats after a lost reply": func(t *testing.T, a *agentRun) {
		before := a.gateway.requests.Load()
		a.gateway.intercept(once(dropReply))
		a.agent("checkin").exits(t, 0)
		equal(t, "requests", a.gateway.requests.Load()-before, 2)
		m := a.expectPurged("node", api.StateRegistered)
		equal(t, "check-ins", countEvents(m, api.EventCheckedIn), 1)
		equal(t, "conflicts", countEvents(m, api.EventConflict), 0)
	},
	"keeps its key over a reboot": func(t *testing.T, a *agentRun) {
		a.gateway.intercept(dropReply)
		a.agent("checkin --hold 2").exits(t, 75)
		a.gateway.intercept(nil)
		a.agent("checkin").exits(t, 0)
		m := a.expectPurged("node", api.StateRegistered)
		equal(t, "conflicts", countEvents(m, api.EventConflict), 0)
	},
	"stops at a refusal": func(t *testing.T, a *agentRun) {
		a.kindling("machine", "revoke", "node").exits(t, 0)
		output := a.agent("checkin").exits(t, 1).output()
		contains(t, "the output", output, "revoked")
		a.expectNoRequest("finish")
	},
	"loses to an earlier machine": func(t *testing.T, a *agentRun) {
		pointer := a.create("node", ignitionConfig("3.3.0"))
		a.kindling("fetch", tempFile(t, pointer), "--checkin").exits(t, 0)
		output := a.agent("checkin").exits(t, 1).output()
		contains(t, "the output", output, "409")
		equal(t, "conflicts", countEvents(a.expectState("node", api.StateRegistered), api.EventConflict), 1)
	},
	"outlasts an outage":     retriesAfter(answerUnavailable),
	"doubts a proxy's page":  retriesAfter(answerWith(http.StatusOK, "<html>Please sign in</html>\n")),
	"doubts a proxy's block": retriesAfter(answerWith(http.StatusForbidden, "<html>Blocked</html>\n")),
}

func TestAgent(t *testing.T) {
	t.Parallel()
	// Where sh is bash, it runs in POSIX mode.
	for name, shell := range map[string]string{"dash": "dash", "bash": "bash --posix"} {
		for title, test := range agentCases {
			t.Run(name+"/"+title, func(t *testing.T) {
				t.Parallel()
				s := newStack(t)
				a := &agentRun{stack: s, host: s.createAndIgnite("node"), shell: shell}
				a.host.spyOn("curl")
				test(t, a)

				keys, _ := filepath.Glob(a.host.root + "/etc/kindling/state/*/key")
				equal(t, "machine keys", len(keys), 1)
				key := strings.TrimSpace(readFile(t, keys[0]))
				noSecrets(t, "curl's arguments and environment", a.host.read("/spied"), key)
				noSecrets(t, "the agent's output", a.output, key)
				noSecrets(t, "the table and the log", s.tableAsText()+s.functions["register"].log(), key)
				left, _ := filepath.Glob(a.host.root + "/run/kindling.*")
				equal(t, "work folders left", len(left), 0)
			})
		}
	}
}

func TestTheAgentOutlivesItsSigningKey(t *testing.T) {
	t.Parallel()
	// The ring's key must be old. For a minute after a key is made, an unknown key gets a 503 and not a 401.
	data := t.TempDir()
	writeFile(t, data+"/keyring.json", awstest.Ring, 0o600)
	s := startServe(t, data)
	joined := s.createAndIgnite("joined")
	late := s.createAndIgnite("late")
	s.kindling("machine", "revoke", "late").exits(t, 0)
	// The service stores the check-in, and the agent is left as if it had not heard so.
	joined.sh(`cd /etc/kindling &&
		cp checkin-secret kept &&
		sh agent checkin &&
		mv kept checkin-secret &&
		rm state/*/checked-in`).exits(t, 0)
	s.kindling("key", "rotate").exits(t, 0)
	s.kindling("key", "retire", s.expectState("joined", api.StateRegistered).KeyID).exits(t, 0)

	for h, code := range map[*host]int{joined: 0, late: 1} {
		output := h.sh("sh /etc/kindling/agent checkin").exits(t, code).output()
		contains(t, "the output", output, "401")
	}
}
