//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"kindling/api"
	"kindling/internal/machine"
)

const greeting = "grüße, 世界 " + marker

// probe is a command that saves the status with which S3 answers for the bundle at that moment.
const probe = "curl -s -o /dev/null -w '%{http_code}' -K /bundle.curl >>/probe"

// aimProbe points the host's probe at the stack's one bundle.
func (s *stack) aimProbe(h *host) {
	s.t.Helper()
	address, err := s.stores().Objects.URL(s.t.Context(), s.objects(machine.BundlePrefix)[0])
	check(s.t, err)
	h.write("/bundle.curl", fmt.Sprintf("url = %q\n", address))
}

const userCloudConfig = `#cloud-config
write_files:
  - path: /etc/greeting
    content: ` + greeting + `
runcmd:
  - ` + probe + "\n"

const userScript = "#!/bin/sh\nprintf %s '" + greeting + "' >/etc/greeting\n" + probe + "\n"

// userMIME returns a cloud-config in the given encoding, a plain script and a script in base64.
// The scripts write their names to /parts.
func userMIME(encoding, cloudConfig string) string {
	return `Content-Type: multipart/mixed; boundary="user"
MIME-Version: 1.0

--user
Content-Type: text/cloud-config; charset="utf-8"
Content-Transfer-Encoding: ` + encoding + `

` + cloudConfig + `
--user
Content-Type: text/x-shellscript
Content-Disposition: attachment; filename="00-first.sh"

#!/bin/sh
echo first >>/parts
--user
Content-Type: text/x-shellscript
Content-Transfer-Encoding: base64

` + base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\necho second >>/parts\n")) + `
--user--
`
}

func TestCloudInitOverTwoBoots(t *testing.T) {
	t.Parallel()
	encoded := userMIME("base64", base64.StdEncoding.EncodeToString([]byte(userCloudConfig)))
	for _, c := range []struct{ name, config, parts string }{
		{"cloud-config", userCloudConfig, ""},
		{"script", userScript, ""},
		{"MIME", encoded, "first\nsecond\n"},
		{"MIME in 8bit", userMIME("8bit", userCloudConfig), "first\nsecond\n"},
		{"MIME with CRLF", strings.ReplaceAll(encoded, "\n", "\r\n"), "first\nsecond\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			h := newHost(t)
			pointer := s.create("node", c.config)
			s.aimProbe(h)
			h.sh(probe).exits(t, 0)

			// The first boot fetches, checks in and reports its outcome. The second must change and ask nothing.
			for boot, wantRequests := range []int64{3, 0} {
				before := s.gateway.requests.Load()
				h.cloudInit(pointer).exits(t, 0)
				equal(t, fmt.Sprint("requests in boot ", boot+1), s.gateway.requests.Load()-before, wantRequests)
				equal(t, "S3's answers before the boot and to the user's command", h.read("/probe"), "200404")
				equal(t, "the greeting", h.read("/etc/greeting"), greeting)
				if c.parts != "" {
					equal(t, "the scripts that ran", h.read("/parts"), c.parts)
				}
				noSecrets(t, "the console", h.read("/var/log/cloud-init-output.log"))
				s.expectPurged("node", api.StateRegistered)
			}
		})
	}
}
