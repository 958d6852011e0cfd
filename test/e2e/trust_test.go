//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"kindling/api"
	"kindling/internal/testkit/awstest"
)

// trustKind is one kind of trust, as the tests use it.
type trustKind struct {
	name string
	// admit returns the flags of a trust that admits the node, and the ID that the node has under it.
	admit func(*node) (flags []string, instance string)
	// refusal is what a node is told if the trust is for another role, project, tenant or TPM.
	refusal func(*node) string
}

var (
	awsTrust = trustKind{
		name: "aws",
		admit: func(n *node) ([]string, string) {
			return []string{"--issuer", n.cloud.issuer.URL, "--role", n.role}, n.ec2ID
		},
		refusal: func(n *node) string { return fmt.Sprintf("role (sub) is %q, which the trust does not", n.role) },
	}
	gcpTrust = trustKind{
		name: "gcp",
		admit: func(n *node) ([]string, string) {
			return []string{"--issuer", n.cloud.issuer.URL, "--project", n.project}, "gcp:" + n.project + ":" + n.number
		},
		refusal: func(n *node) string { return fmt.Sprintf("project_id) is %q, which the trust does not", n.project) },
	}
	oidcTrust = trustKind{
		name: "oidc",
		admit: func(n *node) ([]string, string) {
			issuer := sha256.Sum256([]byte(n.cloud.issuer.URL))
			return oidcFlags(n, tokenCommand), fmt.Sprintf("oidc:%x:node-%s", issuer[:6], n.number)
		},
		refusal: func(n *node) string { return fmt.Sprintf("claim tenant is %q, which the trust does not", n.tenant) },
	}
	tpmTrust = trustKind{
		name: "tpm",
		admit: func(n *node) ([]string, string) {
			hash := n.ekHash()
			return []string{"--ek-hash", hash}, "tpm:" + hash
		},
		refusal: func(n *node) string { return "does not list the endorsement key " + n.ekHash() },
	}
)

var trustKinds = []trustKind{awsTrust, gcpTrust, oidcTrust, tpmTrust}

func oidcFlags(n *node, command string) []string {
	return []string{
		"--issuer", n.cloud.issuer.URL, "--claim", "tenant=" + n.tenant,
		"--instance-claim", "sub", "--token-command", command,
	}
}

// ekHash runs the manual's command for the hash. It first gives the node a TPM, unless it has one.
func (n *node) ekHash() string {
	n.t.Helper()
	if !n.has("/tpm") {
		n.addTPM()
	}
	_, rest, found := strings.Cut(readFile(n.t, repoPath("docs/trust.md")), "\ntpm2_createek ")
	equal(n.t, "the manual has the command", found, true)
	arguments, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(n.sh("cd /tmp && tpm2_createek "+arguments).exits(n.t, 0).stdout)
}

// setTrust makes the trust admit the node, and returns the node's ID under it.
func (o operator) setTrust(name string, kind trustKind, n *node) (instance string) {
	o.t.Helper()
	flags, instance := kind.admit(n)
	o.stdoutOf(append([]string{"trust", "set", name, "--kind", kind.name}, flags...)...)
	return instance
}

// applySealedFleet returns the pointer of a fleet whose sealed Ignition config writes the marker to /etc/secret.
func (o operator) applySealedFleet(name string, flags ...string) string {
	o.t.Helper()
	config := tempFile(o.t, ignitionConfig("3.3.0"))
	args := []string{"fleet", "apply", name, "--config", config, "--seal", "/etc/secret"}
	return o.stdoutOf(append(args, flags...)...)
}

func (o operator) latches() (all []api.Latch) {
	o.t.Helper()
	o.json(&all, "latch", "list")
	return all
}

func forEachTrustKind(t *testing.T, test func(*testing.T, trustKind)) {
	t.Parallel()
	for _, kind := range trustKinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// startServeAndCloud returns a service, and one node of a new cloud.
func startServeAndCloud(t *testing.T) (*serveProcess, *node) {
	t.Helper()
	return startServe(t, t.TempDir()), newCloud(t, &signers{}).launch()
}

func TestEachKindOfTrustUnsealsAFleetOnServe(t *testing.T) {
	forEachTrustKind(t, func(t *testing.T, kind trustKind) {
		s, n := startServeAndCloud(t)
		instance := s.setTrust("nodes", kind, n)
		n.ignite(s.applySealedFleet("f", "--trust", "nodes")).exits(t, 0)
		equal(t, "the file is there before the proof", n.has("/etc/secret"), false)
		for _, tool := range []string{"cat", "head", "sed", "timeout", "tr"} {
			n.spyOn(tool)
		}
		// The stack's test has dash.
		output := n.sh("bash --posix /etc/kindling/agent checkin").exits(t, 0).output()

		n.expectSecretFile("/etc/secret", marker)
		m := s.onlyMachine("--state", "registered")
		equal(t, "the instance", m.InstanceID, instance)
		n.expectNoCredentialIn("the output", output)
		n.expectNoCredentialIn("the service's log", s.log())
		n.expectNoCredentialIn("the record", s.stdoutOf("machine", "show", m.Name, "--json"))
	})
}

func TestARefusedProofSaysWhichClaimFailedAndSpendsNothing(t *testing.T) {
	forEachTrustKind(t, func(t *testing.T, kind trustKind) {
		s, ours := startServeAndCloud(t)
		stranger := ours.cloud.launchAs(nodeRole+"s", "their-project", "initech")
		s.setTrust("nodes", kind, ours)
		refusal := kind.refusal(stranger)

		output := stranger.provision(s.applySealedFleet("f", "--trust", "nodes")).exits(t, 1).output()
		contains(t, "the output", output, refusal)
		equal(t, "refusals in the output", strings.Count(output, "403 from"), 1)
		equal(t, "the file is there", stranger.has("/etc/secret"), false)
		equal(t, "latches", len(s.latches()), 0)
		timeline := s.stdoutOf("machine", "show", s.onlyMachine("--state", "booting").Name)
		contains(t, "the timeline", timeline, refusal)
		stranger.expectNoCredentialIn("the output and the timeline", output+timeline)

		s.setTrust("nodes", kind, stranger)
		stranger.agent("checkin").exits(t, 0)
		stranger.expectSecretFile("/etc/secret", marker)
	})
}

func TestAMachineWaitsOutItsIssuersOutage(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	n := newCloud(t, &s.gateway.signers).launch()
	s.setTrust("nodes", gcpTrust, n)
	n.ignite(s.applySealedFleet("f", "--trust", "nodes")).exits(t, 0)
	n.cloud.issuer.SetDown(true)
	checkins := s.onCheckins(passThrough)

	wait := n.startScript("sh /etc/kindling/agent checkin --hold 1")
	eventually(t, "two check-ins", func() bool { return checkins.Load() >= 2 })
	equal(t, "the file is there", n.has("/etc/secret"), false)
	equal(t, "latches", len(s.latches()), 0)
	n.cloud.issuer.SetDown(false)
	contains(t, "the output", wait().exits(t, 0).output(), "503 from /v1/checkin")
	n.expectSecretFile("/etc/secret", marker)
}

func TestAnExpiredTokenIsFollowedByANewOne(t *testing.T) {
	t.Parallel()
	s, n := startServeAndCloud(t)
	s.setTrust("nodes", oidcTrust, n)
	n.expiredLeft.Store(1)
	output := n.provision(s.applySealedFleet("f", "--trust", "nodes")).exits(t, 0).output()
	contains(t, "the output", output, "the token expired")
	n.expectSecretFile("/etc/secret", marker)
}

func TestTheManualOfTrustsRuns(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	r := newReader(t, s.operator)
	writeFile(t, r.dir+"/ek-hashes", strings.Repeat("ab", sha256.Size)+"\n", 0o600)
	writeFile(t, r.dir+"/running-instances", sampleInstance+"\n", 0o600)
	r.run(r.script("docs/trust.md", "tpm2_createek")).exits(t, 0)
	var trusts []api.Trust
	s.json(&trusts, "trust", "list")
	equal(t, "trusts", len(trusts), 5)
}

// The challenge is the first call to get the 401, and the agent must still find out that it has checked in.
func TestAProvenAgentOutlivesItsSigningKey(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	writeFile(t, data+"/keyring.json", awstest.Ring, 0o600)
	s, n := startServe(t, data), newCloud(t, &signers{}).launch()
	s.setTrust("nodes", gcpTrust, n)
	n.ignite(s.create("node", ignitionConfig("3.3.0"), "--trust", "nodes")).exits(t, 0)
	// The service stores the check-in, and the agent is left as if it had not heard so.
	n.sh(`cd /etc/kindling && cp checkin-secret kept && sh agent checkin &&
		mv kept checkin-secret && rm state/*/checked-in`).exits(t, 0)
	s.stdoutOf("key", "rotate")
	s.stdoutOf("key", "retire", s.expectState("node", api.StateRegistered).KeyID)

	contains(t, "the output", n.agent("checkin").exits(t, 0).output(), "401 from /v1/challenge")
	equal(t, "the check-in secret is still there", n.has("/etc/kindling/checkin-secret"), false)
}
