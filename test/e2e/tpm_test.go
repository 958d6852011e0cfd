//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"kindling/api"
)

// installTPMTools gives the host tpm2-tools, which look for a TPM at its /tpm and nowhere else.
func (h *host) installTPMTools() {
	h.t.Helper()
	h.env = append(h.env, "TPM2TOOLS_TCTI=swtpm:path=/tpm")
	const libraryPath = `LD_LIBRARY_PATH=$(echo /peers/tpm/usr/lib/*-gnu)`
	const tools = `activatecredential changeauth createak createek createprimary flushcontext getcap load policysecret
		readpublic startauthsession`
	for tool := range strings.FieldsSeq(tools) {
		h.install("tpm2_"+tool, libraryPath+` exec /peers/tpm/usr/bin/tpm2_`+tool+` "$@"`)
	}
}

// addTPM starts a new software TPM for this host alone.
func (h *host) addTPM() {
	h.t.Helper()
	h.installTPMTools()
	libraries, _ := filepath.Glob(peer("tpm/usr/lib/*-gnu"))
	env := []string{"LD_LIBRARY_PATH=" + libraries[0] + ":" + libraries[0] + "/swtpm"}
	cmd := program(env, peer("tpm/usr/bin/swtpm"), "socket", "--tpm2",
		"--tpmstate", "dir="+h.t.TempDir(),
		"--server", "type=unixio,path=tpm",
		"--ctrl", "type=unixio,path=tpm.ctrl",
		"--flags", "not-need-init,startup-clear")
	cmd.Dir = h.root
	tpm, err := startServerOn("unix", h.root+"/tpm.ctrl", cmd)
	check(h.t, err)
	h.t.Cleanup(tpm.stop)
}

// loadKey loads the agent's key, which only the TPM that made it can do, and prints what the TPM says of it.
const loadKey = `set -e
cd /tmp
{
	tpm2_createek -G rsa -c ek.ctx
	tpm2_flushcontext -t
	tpm2_startauthsession --policy-session -S session.ctx
	tpm2_policysecret -S session.ctx -c e
	tpm2_load -C ek.ctx -u /etc/kindling/ak.pub -r /etc/kindling/ak.priv -c ak.ctx -P session:session.ctx
	tpm2_flushcontext -t
	tpm2_readpublic -c ak.ctx -f pem -o ak.pem
} >/dev/null
cat ak.pem`

func TestEachTPMBindsItsOwnKey(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	pointer := s.applyFleet(ignitionConfig("3.3.0"), "--tpm")
	hosts := []*host{newHost(t), newHost(t)}
	for _, h := range hosts {
		h.addTPM()
		h.ignite(pointer).exits(t, 0)
	}
	// They check in in the other order, and the first one's key is sent twice.
	s.gateway.intercept(once(dropReply))
	keys := map[string]bool{}
	addresses := map[string]bool{}
	for _, h := range []*host{hosts[1], hosts[0]} {
		output := h.startUnit(checkinUnit).exits(t, 0).output()
		contains(t, "the output", output, "is bound")
		m := s.expectState(h.machineName(), api.StateRegistered)
		pem := h.sh(loadKey).exits(t, 0).stdout
		equal(t, "the key of "+m.Name, m.AttestationKey.PEM, pem)
		contains(t, "machine show", s.stdoutOf("machine", "show", m.Name), m.AttestationKey.Fingerprint+"\n"+pem)
		equal(t, "conflicts", countEvents(m, api.EventConflict), 0)
		keys[pem] = true
		for _, e := range m.Timeline {
			if e.Type == api.EventAttestationKey {
				addresses[e.Address] = true
			}
		}
	}
	equal(t, "different keys", len(keys), 2)
	equal(t, "different addresses", len(addresses), 1)
}

func (h *host) machineName() string {
	h.t.Helper()
	return h.sh(`. /etc/kindling/machine.env && printf %s "$KINDLING_MACHINE_NAME"`).exits(h.t, 0).stdout
}

func TestAMachineWithNoTPMChecksIn(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h := s.createAndIgnite("node", "--tpm")
	h.installTPMTools()
	output := h.startUnit(checkinUnit).exits(t, 0).output()
	contains(t, "the output", output, "without an attestation key")
	equal(t, "there is a key", s.expectPurged("node", api.StateRegistered).AttestationKey != nil, false)
}

// sendKey makes a new key and sends it without the agent. It uses only the endpoint and the secret
// that a templated config wrote to /etc/secret.
const sendKey = `set -e
cd /tmp
{
	tpm2_createek -G ecc -c ek.ctx
	tpm2_createak -C ek.ctx -c ak.ctx -G ecc -s ecdsa -u ak.pub
	tpm2_flushcontext -t
} >/dev/null
tpm2_readpublic -c ak.ctx -f pem -o /ak.pem >/dev/null
tpm2_flushcontext -t
IFS=, read -r endpoint secret </etc/secret || :
printf '{"secret":"%s","public":"%s"}' "$secret" "$(base64 -w0 ak.pub)" |
	curl -s -o /dev/null -w '%{http_code}' -X PUT -H 'Content-Type: application/json' \
		--data-binary @- "$endpoint/v1/attestation-key"`

func TestATPMKeyCanComeBeforeTheCheckin(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h := newHost(t)
	h.addTPM()
	config := strings.Replace(ignitionConfig("3.3.0"), marker, "@@kindling.endpoint@@,@@checkin.secret@@", 1)
	pointer := s.applyFleet(config, "--template")
	h.ignite(pointer).exits(t, 0)
	status := h.sh(sendKey).exits(t, 0).stdout
	equal(t, "the answer", status, "200")
	first := h.read("/ak.pem")
	equal(t, "the key before the check-in", s.onlyMachine("--state", "booting").AttestationKey.PEM, first)

	h.startUnit(checkinUnit).exits(t, 0)
	status = h.sh(sendKey).exits(t, 0).stdout
	equal(t, "the answer to another key", status, "409")
	equal(t, "the key at the end", s.onlyMachine("--state", "registered").AttestationKey.PEM, first)
}
