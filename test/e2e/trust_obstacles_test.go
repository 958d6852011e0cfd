//go:build e2e

package e2e

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"

	"kindling/api"
)

// obstacle is something on a node that keeps it from making a proof.
type obstacle struct {
	kind trustKind
	says string
	// raise puts the obstacle in place. If it returns a function, that removes it.
	raise func(*node) (remove func())
}

func answering(i interceptor) func(*node) func() {
	return func(n *node) func() {
		n.intercept(i)
		return func() { n.intercept(nil) }
	}
}

// running changes the node with one script, and changes it back with another.
func running(change, undo string) func(*node) func() {
	return func(n *node) func() {
		n.sh(change).exits(n.t, 0)
		return func() { n.sh(undo).exits(n.t, 0) }
	}
}

// signingWith makes the metadata give changed credentials.
func signingWith(change func(*principal)) func(*node) func() {
	return func(n *node) func() {
		right := n.credentials.Load()
		wrong := *right
		change(&wrong)
		n.credentials.Store(&wrong)
		return func() { n.credentials.Store(right) }
	}
}

const notAToken = "gave something other than one JSON Web Token"

var obstacles = map[string]obstacle{
	"no credentials": {awsTrust, "does the instance have its role?",
		signingWith(func(p *principal) { p.SessionToken = "" })},
	"a wrong signature": {awsTrust, "STS answered 403 SignatureDoesNotMatch",
		signingWith(func(p *principal) { p.SecretAccessKey = rand.Text() })},
	"no permission": {awsTrust, "allow the role sts:GetWebIdentityToken",
		answering(stsError(http.StatusForbidden, "AccessDenied"))},
	"no opt-in": {awsTrust, "enable outbound identity federation",
		answering(stsError(http.StatusForbidden, "OutboundWebIdentityFederationDisabledException"))},
	"STS hangs up":   {awsTrust, "no answer from STS", answering(dropReply)},
	"a proxy's page": {awsTrust, notAToken, answering(answerWith(http.StatusOK, "<html>Please sign in</html>"))},

	"no service account": {gcpTrust, "answered 404: does the instance have a service account?",
		answering(answerWith(http.StatusNotFound, marker))},
	"the metadata server hangs up": {gcpTrust, "no answer from the metadata server", answering(dropReply)},

	"a command that fails": {oidcTrust, "exited with 22", answering(answerUnavailable)},
	"no output":            {oidcTrust, notAToken, answering(answerWith(http.StatusOK, ""))},
	"two tokens":           {oidcTrust, notAToken, answering(answerWith(http.StatusOK, "a.b.c\na.b.c\n"))},
	"output that would end the JSON's string": {oidcTrust, notAToken,
		answering(answerWith(http.StatusOK, `a.b.c","key":"$(id)\`+"\x00\x1b[2J"+marker))},
	"an oversized token": {oidcTrust, "more than the 16384 bytes",
		answering(answerWith(http.StatusOK, "a.b."+strings.Repeat("c", 16381)))},

	"no tpm2-tools": {tpmTrust, "needs tpm2-tools",
		running("mv /opt/bin/tpm2_activatecredential /kept", "mv /kept /opt/bin/tpm2_activatecredential")},
	"no TPM": {tpmTrust, "the TPM is missing or refused", running("mv /tpm /kept", "mv /kept /tpm")},
	"a password on the TPM": {tpmTrust, "the TPM is missing or refused",
		running("tpm2_changeauth -c e password", "tpm2_changeauth -c e -p password")},
}

// skipPauses makes the agent's pauses take no time, and counts them in /pauses. A hold of 15 seconds then ends after
// five tries at most.
func (h *host) skipPauses() { h.install("sleep", "echo >>/pauses") }

func TestAnObstacleToAProofIsNamedOnceAndTriedAgain(t *testing.T) {
	t.Parallel()
	for name, o := range obstacles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, n := startServeAndCloud(t)
			instance := s.setTrust("nodes", o.kind, n)
			n.ignite(s.create("node", ignitionConfig("3.3.0"), "--trust", "nodes")).exits(t, 0)
			n.skipPauses()

			remove := o.raise(n)
			output := n.agent("checkin --hold 15").exits(t, 75).output()
			remove()
			contains(t, "the output", output, o.says)
			equal(t, "the agent tried again", n.has("/pauses"), true)
			equal(t, "the reason and the hold's end are all of "+output, strings.Count(output, "\n"), 2)
			n.expectNoCredentialIn("the output", output)
			equal(t, "refusals", countEvents(s.expectState("node", api.StateBooting), api.EventCheckinRefused), 0)

			n.agent("checkin").exits(t, 0)
			equal(t, "the instance", s.expectState("node", api.StateRegistered).InstanceID, instance)
		})
	}
}

func TestAMachineThatCannotMakeAProofStopsOnceItIsRevoked(t *testing.T) {
	t.Parallel()
	s, n := startServeAndCloud(t)
	s.setTrust("nodes", gcpTrust, n)
	n.ignite(s.create("node", ignitionConfig("3.3.0"), "--trust", "nodes")).exits(t, 0)
	n.skipPauses()
	n.intercept(answerUnavailable)
	n.agent("checkin --hold 15").exits(t, 75)
	s.kindling("machine", "revoke", "node").exits(t, 0)
	contains(t, "the output", n.agent("checkin --hold 15").exits(t, 1).output(), "an operator revoked this machine")
}

func TestATokenCommandIsBounded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ command, hold, says string }{
		"it never ends":          {"trap '' TERM; /usr/bin/sleep 600", "5", "did not end in time"},
		"its child holds a pipe": {"/usr/bin/sleep 600 &", "5", "did not end in time"},
		"it prints for ever":     {"yes a.b.c", "15", "more than the 16384 bytes"},
		"it waits for input":     {"cat", "15", notAToken},
		"it tells a secret":      {"cat /etc/secret; cat /etc/secret >&2; exit 3", "15", "exited with 3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, n := startServeAndCloud(t)
			s.stdoutOf(append([]string{"trust", "set", "nodes", "--kind", "oidc"}, oidcFlags(n, c.command)...)...)
			n.ignite(s.create("node", ignitionConfig("3.3.0"), "--trust", "nodes")).exits(t, 0)
			n.skipPauses()
			output := n.agent("checkin --hold "+c.hold).exits(t, 75).output()
			contains(t, "the output", output, c.says)
			noSecrets(t, "the output", output)

			// The machine has its bundle, and still gets the mended command.
			s.setTrust("nodes", oidcTrust, n)
			n.agent("checkin").exits(t, 0)
		})
	}
}

// swtpm has no resource manager, so whatever a tool leaves loaded stays there.
func TestATPMProofLeavesNoHandle(t *testing.T) {
	t.Parallel()
	s, n := startServeAndCloud(t)
	s.setTrust("nodes", tpmTrust, n)
	n.ignite(s.create("node", ignitionConfig("3.3.0"), "--trust", "nodes", "--tpm")).exits(t, 0)
	n.skipPauses()
	handles := func() string {
		const kinds = "transient persistent loaded-session saved-session nv-index"
		return n.sh("for kind in "+kinds+"; do tpm2_getcap handles-$kind || exit; done").exits(t, 0).stdout
	}

	// This base64 damages the credential, so the TPM refuses in the middle of a session.
	n.install("base64", `if [ "$1" = -d ]; then /usr/bin/base64 -d | tr a-z b-za; else /usr/bin/base64; fi`)
	output := n.agent("checkin --hold 15").exits(t, 75).output()
	contains(t, "the output", output, "ActivateCredential")
	equal(t, "the handles after a failure", handles(), "")

	n.sh("rm /opt/bin/base64").exits(t, 0)
	n.agent("checkin").exits(t, 0)
	equal(t, "the handles after a proof", handles(), "")
	equal(t, "there is an attestation key", s.expectState("node", api.StateRegistered).AttestationKey != nil, true)
}
