//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

const newCertificateScript = `openssl req -x509 -newkey ed25519 -nodes -subj /CN=boot.example.com \
	-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out chain.pem
`

// The container shares this test's network and a read-only /usr, so the ports and the binary's path are its own.
func TestServeRunsUnderItsSystemdUnit(t *testing.T) {
	t.Parallel()
	address, metrics := newAddress(), newAddress()
	local := strings.NewReplacer(
		":443", address, "boot.example.com", address, "127.0.0.1:9464", metrics, "/usr/local/bin", "/opt/bin")
	h := newHost(t)
	writeFile(t, h.root+"/opt/bin/kindling", readFile(t, binDir+"/kindling"), 0o755)
	h.write("/root/infra/kindling.service", local.Replace(readFile(t, repoPath("infra/kindling.service"))))
	c := h.boot()
	sh := func(script string) string {
		t.Helper()
		r := c.sh("set -e; PATH=/opt/bin:/usr/sbin:/usr/bin; cd /root; " + script)
		if r.code != 0 {
			t.Fatalf("%s\n%s\n%s", script, r.output(), c.sh("journalctl -u kindling").stdout)
		}
		return r.stdout
	}
	awaitHealth := func() {
		c.await("the service", func() bool {
			return c.sh("curl --fail --cacert /root/chain.pem https://"+address+"/healthz").code == 0
		})
	}
	sh("chmod 755 / /etc /var /opt /opt/bin; " + newCertificateScript)
	sh(local.Replace(codeBlock(t, "docs/serve.md", "sh", "useradd")))
	awaitHealth()
	sh("export KINDLING_ENDPOINT=https://" + address + " KINDLING_CA_FILE=chain.pem " +
		"KINDLING_ADMIN_TOKEN=$(cat /var/lib/kindling/admin-token); kindling doctor")
	contains(t, "the metrics", sh("curl --fail http://"+metrics+"/metrics"), "kindling_checkins_total")
	sh("systemd-analyze security --threshold 20 kindling.service") // an exposure of 2.0, of 10

	pid := sh("systemctl show --property MainPID kindling")
	sh(newCertificateScript + "install -m 0640 -g kindling chain.pem key.pem /etc/kindling-serve")
	sh("systemctl reload kindling")
	awaitHealth()
	equal(t, "the process after a reload", sh("systemctl show --property MainPID kindling"), pid)

	sh("systemctl stop kindling")
	equal(t, "the end of the service", sh("systemctl show --property Result kindling"), "Result=success\n")
}
