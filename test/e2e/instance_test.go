//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

const (
	nodeRole = "arn:aws:iam::" + account + ":role/nodes/worker"
	// sampleInstance is the one in events/instance-terminated.json.
	sampleInstance = "i-0123456789abcdef0"

	// An instance's region is not the stack's. Its partition is made up, so that no name of STS leads to AWS.
	instanceRegion  = "xx-north-1"
	partitionDomain = "partition.test"
)

// instance is a host with a stand-in for EC2's metadata service, which speaks only IMDSv2.
type instance struct {
	*host
	credentials atomic.Pointer[principal]
	requests    atomic.Int64 // to the stand-in
}

// launchInstance makes an instance whose credentials the gateway takes for a session of the role.
func (s *stack) launchInstance(role, id string) *instance {
	s.t.Helper()
	return newInstance(s.t, &s.gateway.signers, role, id)
}

// newInstance makes an instance whose credentials are among those of the signers.
func newInstance(t testing.TB, s *signers, role, id string) *instance {
	t.Helper()
	name := role[strings.LastIndexByte(role, '/')+1:]
	session := rand.Text()
	i := &instance{host: newHost(t)}
	credentials := s.newPrincipal("arn:aws:sts::" + account + ":assumed-role/" + name + "/" + id)
	i.credentials.Store(&credentials)

	const roles = "/latest/meta-data/iam/security-credentials/"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.requests.Add(1)
		switch route := r.Method + " " + r.URL.Path; {
		case route == "PUT /latest/api/token" && r.Header.Get("X-Aws-Ec2-Metadata-Token-Ttl-Seconds") != "":
			fmt.Fprint(w, session)
		case r.Header.Get("X-Aws-Ec2-Metadata-Token") != session:
			t.Errorf("%s came without a session", route)
			w.WriteHeader(http.StatusUnauthorized)
		case route == "GET /latest/meta-data/placement/region":
			fmt.Fprint(w, instanceRegion)
		case route == "GET /latest/meta-data/services/domain":
			fmt.Fprint(w, partitionDomain)
		case route == "GET "+roles:
			fmt.Fprint(w, name)
		case route == "GET "+roles+name:
			p := i.credentials.Load()
			fields := map[string]string{
				"Code":            "Success",
				"Type":            "AWS-HMAC",
				"AccessKeyId":     p.AccessKeyID,
				"SecretAccessKey": p.SecretAccessKey,
				"Token":           p.SessionToken,
			}
			document, _ := json.MarshalIndent(fields, "", "  ") // Strings always encode.
			fmt.Fprint(w, strings.ReplaceAll(string(document), `": `, `" : `))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	i.env = []string{"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server.URL}

	i.spyOn("curl")
	t.Cleanup(func() {
		if i.has("/spied") {
			p := i.credentials.Load()
			spied := i.read("/spied")
			noSecrets(t, "curl's arguments and environment", spied, session, p.SecretAccessKey, p.SessionToken)
		}
	})
	return i
}

// spyOn adds the arguments and the environment of each run of a program to /spied.
func (h *host) spyOn(name string) {
	h.t.Helper()
	h.install(name, `{ echo "$@"; env; } >>/spied; exec /usr/bin/`+name+` "$@"`)
}

// provision runs a first boot to the end of the check-in, with the provisioner that the pointer is for.
func (h *host) provision(pointer string) result {
	h.t.Helper()
	if strings.HasPrefix(pointer, "#include") {
		r := h.cloudInit(pointer)
		r.stderr += h.read("/var/log/cloud-init-output.log")
		return r
	}
	h.ignite(pointer).exits(h.t, 0)
	return h.startUnit(checkinUnit)
}

const binaryPath = "/var/lib/new folder/key.bin"

// secretFiles are contents by path. They hold what a shell would drop or interpret.
var secretFiles = map[string]string{
	binaryPath:  "\x00\xff\r\n$(id) \\n %s " + marker + "\nend\n\n",
	"/etc/text": "grüße " + marker,
}

// secretFlag returns the flag that delivers one of the stack's secrets to a path.
func (s *stack) secretFlag(path, name string) string {
	return "--secret-file=" + path + "=kindling/" + s.name + "/" + name
}

func (s *stack) createBinarySecret() {
	s.t.Helper()
	_, err := s.secrets.CreateSecret(s.t.Context(), &secretsmanager.CreateSecretInput{
		Name: new("kindling/" + s.name + "/binary"), SecretBinary: []byte(secretFiles[binaryPath]),
	})
	check(s.t, err)
}

// secretFileFlags stores secretFiles, and returns the flags that give them to nodeRole.
func (s *stack) secretFileFlags() []string {
	s.t.Helper()
	s.createBinarySecret()
	s.createSecret("kindling/"+s.name+"/text", secretFiles["/etc/text"])
	return []string{s.secretFlag(binaryPath, "binary"), s.secretFlag("/etc/text", "text"), "--require-role", nodeRole}
}

func (h *host) expectSecretFiles() {
	h.t.Helper()
	for path, want := range secretFiles {
		h.expectSecretFile(path, want)
	}
}

func (h *host) expectSecretFile(path, want string) {
	h.t.Helper()
	equal(h.t, path, h.read(path), want)
	info, err := os.Stat(h.root + path)
	check(h.t, err)
	equal(h.t, "the mode of "+path, info.Mode(), 0o600)
}

func (h *host) expectNoSecretFiles() {
	h.t.Helper()
	for path := range secretFiles {
		equal(h.t, path+" exists", h.has(path), false)
	}
}
