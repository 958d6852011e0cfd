//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/testkit/issuertest"
)

// sealedConfig traces each way in which cloud-init runs a config's code. Every part has the marker, and prints nothing.
var sealedConfig = mimeOf(
	"text/cloud-boothook\n\n#!/bin/sh\necho boothook >>/trace # "+marker+"\n",
	"text/cloud-config\n\n#cloud-config\nruncmd: ['echo runcmd >>/trace # "+marker+"']\n",
	namedPart("text/x-shellscript-per-boot", "dir/each boot.sh", "#!/bin/sh\necho per-boot >>/trace # "+marker+"\n"),
	"text/part-handler\n\n"+onceOnlyHandler,
)

const onceOnlyHandler = `# ` + marker + `
list_types = lambda: ["text/x-unused"]

def handle_part(data, content_type, filename, payload):
    if content_type == "__begin__":
        with open("/trace", "a") as trace:
            print("handler", file=trace)
`

const (
	firstBootTrace = "boothook\nhandler\nper-boot\nruncmd\n"
	laterBootTrace = "boothook\nper-boot\n"
)

// sealedBoot is a sealed fleet for nodeRole, and one instance that is about to boot from it.
type sealedBoot struct {
	*host
	stack   *stack
	pointer string
}

func newSealedBoot(s *stack, role, config string, flags ...string) sealedBoot {
	s.t.Helper()
	pointer := s.applyFleet(config, append(flags, "--seal", "all", "--require-role", nodeRole)...)
	b := sealedBoot{s.launchInstance(role, sampleInstance).host, s, pointer}
	b.seed(pointer)
	b.write("/etc/cloud/cloud.cfg.d/10_modules.cfg", imageModules)
	b.addImageCommand()
	return b
}

func (b sealedBoot) run() result {
	b.t.Helper()
	return b.cloudInit(b.pointer)
}

// sealedCopies returns the agent's copies of the config, whole or not.
func (h *host) sealedCopies() []string {
	h.t.Helper()
	paths, err := filepath.Glob(h.root + "/etc/kindling/state/*/sealed-config*")
	check(h.t, err)
	return paths
}

func (h *host) expectNoSecretInLogs() {
	h.t.Helper()
	for _, log := range []string{"/var/log/cloud-init-output.log", "/var/log/kindling.log"} {
		noSecrets(h.t, log, h.read(log))
	}
	// cloud-init logs the pointer's URL here.
	equal(h.t, "the marker is in cloud-init's log", strings.Contains(h.read("/var/log/cloud-init.log"), marker), false)
}

// expectBootWithoutConfig runs a first boot, which must fail for the cause and leave the image's modules running.
func (b sealedBoot) expectBootWithoutConfig(cause string) {
	b.t.Helper()
	b.run().exits(b.t, 1)
	output := b.read("/var/log/cloud-init-output.log")
	contains(b.t, "cloud-init's output", output, cause)
	contains(b.t, "cloud-init's output", output, "this boot ran without its sealed config")
	equal(b.t, "some of the config ran", b.has(traceFile), false)
	equal(b.t, "the image's command", b.read("/image-command"), "ran\n")
	b.expectNoSecretInLogs()
}

func (b sealedBoot) expectDelivered() {
	b.t.Helper()
	m := b.stack.expectOutcome(b.stack.onlyMachine().Name, "ok")
	equal(b.t, "the release", m.Sealed.State, api.FilesDelivered)
}

// trustEveryHost sets the trust "hosts", whose issuer gives a token for one instance to whoever asks.
func (s *stack) trustEveryHost() {
	s.t.Helper()
	issuer := issuertest.New(s.t, time.Now)
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims := issuer.OIDC(r.FormValue("audience"), issuertest.Claims{"pool": "workers", "host": "one"})
		fmt.Fprint(w, issuer.Sign(claims))
	}))
	s.t.Cleanup(tokens.Close)
	s.kindling("trust", "set", "hosts", "--kind", "oidc", "--issuer", issuer.URL,
		"--claim", "pool=workers", "--instance-claim", "host",
		"--token-command", `curl -s --data-urlencode "audience=$KINDLING_AUDIENCE" `+tokens.URL).exits(s.t, 0)
}

func TestASealedConfigTakesOneCheckinAndServesLaterBoots(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.trustEveryHost()
	b := sealedBoot{newHost(t), s, s.applyFleet(sealedConfig, "--seal", "all", "--trust", "hosts")}
	var challenges, checkins atomic.Int64
	s.gateway.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch r.URL.Path {
		case "/v1/challenge":
			challenges.Add(1)
		case "/v1/checkin":
			checkins.Add(1)
			equal(t, "copies before the check-in", fmt.Sprint(b.filesWithMarker()), "[]")
		}
		next.ServeHTTP(w, r)
	})
	b.run().exits(t, 0)
	equal(t, "challenges", challenges.Load(), 1)
	equal(t, "check-ins", checkins.Load(), 1)
	b.expectDelivered()
	b.expectSecretFile(strings.TrimPrefix(b.sealedCopies()[0], b.root), sealedConfig)

	before := s.gateway.requests.Load()
	b.run().exits(t, 0)
	equal(t, "what ran in two boots", b.read(traceFile), firstBootTrace+laterBootTrace)
	b.expectNoSecretInLogs()

	b.agent("forget").exits(t, 0)
	equal(t, "copies after `forget`", len(b.sealedCopies()), 0)
	b.run().exits(t, 0)
	equal(t, "cloud-init's warnings", b.cloudInitWarnings(), "")
	equal(t, "requests after the first boot", s.gateway.requests.Load()-before, 0)
}

func TestASealedConfigFindsItsSecretFilesAfterALostReply(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.createSecret("kindling/"+s.name+"/key", "the key")
	const config = "#cloud-config\nbootcmd: ['mkdir /srv']\nruncmd: ['cat /srv/key >>/trace']\n"
	b := newSealedBoot(s, nodeRole, config, s.secretFlag("/srv/key", "key"))
	b.cloudInitPeer = cloudInitPeers[1]
	s.onCheckins(once(dropReply))
	b.run().exits(t, 0)
	equal(t, "what runcmd read", b.read(traceFile), "the key")
	b.expectDelivered()
}

func TestScrubLeavesNoCopyOfASealedConfig(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	b := newSealedBoot(s, nodeRole, sealedConfig, "--scrub", "filesystem")
	b.run().exits(t, 0)
	equal(t, "copies", fmt.Sprint(b.filesWithMarker()), "[]")
	b.expectDelivered()

	b.run().exits(t, 0)
	equal(t, "what ran in two boots", b.read(traceFile), firstBootTrace)
	equal(t, "cloud-init's warnings in the second", b.cloudInitWarnings(), "")
}

func TestARefusedMachineRunsNoneOfItsSealedConfig(t *testing.T) {
	t.Parallel()
	for _, version := range cloudInitPeers {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			b := newSealedBoot(newStack(t), "arn:aws:iam::"+account+":role/other", sealedConfig)
			b.cloudInitPeer = version
			b.expectBootWithoutConfig("the sealed config did not come: the check-in was refused: ")
			equal(t, "copies", fmt.Sprint(b.filesWithMarker()), "[]")
		})
	}
}

func TestAWithheldSealedConfigFailsTheBoot(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	b := newSealedBoot(s, nodeRole, sealedConfig)
	s.onCheckins(once(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		// The config is released, and the fleet is deleted before the machine hears of it.
		defer s.kindling("fleet", "delete", "f")
		dropReply(w, r, next)
	}))
	b.expectBootWithoutConfig("the sealed config did not come: it was withheld: an operator revoked or deleted")
	s.expectOutcome(s.onlyMachine().Name, "failed scripts-user sealed-config")
	equal(t, "copies", fmt.Sprint(b.filesWithMarker()), "[]")
}

func TestASealedBootWithoutCurlFails(t *testing.T) {
	t.Parallel()
	b := newSealedBoot(newStack(t), nodeRole, sealedConfig)
	b.noCurl = true
	check(t, os.Remove(b.root+"/opt/bin/curl"))
	// The background would wait for curl for ever, so it is not started.
	b.install("nohup", "")
	b.expectBootWithoutConfig("curl is missing: add it to the image")
}

func TestASealedBootWithoutItsProofsToolFails(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.kindling("trust", "set", "tpms", "--kind", "tpm", "--ek-hash", strings.Repeat("a", 64)).exits(t, 0)
	b := sealedBoot{newHost(t), s, s.applyFleet(sealedConfig, "--seal", "all", "--trust", "tpms")}
	b.seed(b.pointer)
	b.write("/etc/cloud/cloud.cfg.d/10_modules.cfg", imageModules)
	b.addImageCommand()
	b.expectBootWithoutConfig("a tpm trust needs tpm2-tools")
}

// changeCloudInit has every stage run the Python code before it begins, as a patched cloud-init would.
func (h *host) changeCloudInit(code string) {
	h.write("/root/.local/lib/python3.11/site-packages/usercustomize.py", code)
}

func TestASealedBootFailsIfCloudInitsInternalsChange(t *testing.T) {
	t.Parallel()
	const renamedFilter = `from cloudinit.sources import DataSource as D
renamed = D._filter_xdata
del D._filter_xdata
original = D.get_userdata
D.get_userdata = lambda self, filtered=False: renamed(self, original(self)) if filtered else original(self)
`
	const otherWalker = `from cloudinit import handlers
original = handlers.walker_callback
handlers.walker_callback = lambda state, *part: original(state, *part)
`
	for name, c := range map[string]struct{ peer, change, cause string }{
		"a renamed filter": {cloudInitPeers[0], renamedFilter, "AttributeError in the part handler"},
		"another walker":   {cloudInitPeers[1], otherWalker, "walks its user data in a way"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			b := newSealedBoot(s, nodeRole, sealedConfig)
			b.cloudInitPeer = c.peer
			b.changeCloudInit(c.change)
			b.expectBootWithoutConfig(c.cause)
			s.expectOutcome(s.onlyMachine().Name, "failed scripts-user sealed-config")

			// A later boot could apply only the half of the config that runs at every boot.
			b.changeCloudInit("")
			b.run()
			contains(t, "the console", b.read("/var/log/cloud-init-output.log"), "an earlier boot ran")
			equal(t, "some of the config ran", b.has(traceFile), false)
		})
	}
}

func TestASealedConfigWhoseIncludeFailsIsNotApplied(t *testing.T) {
	t.Parallel()
	config := mimeOf(
		"text/cloud-boothook\n\n"+tracingScript("boothook"),
		"text/x-include-url\n\nfile:///srv/"+marker+"\n",
	)
	b := newSealedBoot(newStack(t), nodeRole, config)
	b.run().exits(t, 1)
	contains(t, "the console", b.read("/var/log/cloud-init-output.log"), "or a URL that it includes")
	noSecrets(t, "the console", b.read("/var/log/cloud-init-output.log"))
	equal(t, "some of the config ran", b.has(traceFile), false)
}

func TestSystemdAppliesASealedConfigWholeAfterARebootWhileItWaits(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*container){
		"power cut": (*container).cutPower,
		"reboot": func(c *container) {
			c.sh("systemctl --no-block poweroff")
			c.awaitPowerOff()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			h := newHost(t)
			h.seed(s.applyFleet(sealedConfig, "--seal", "all", "--approve"))
			h.write("/etc/cloud/cloud.cfg.d/10_modules.cfg", imageModules)
			checkins := s.onCheckins(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				next.ServeHTTP(w, r)
			})
			c := h.boot()
			c.await("a second check-in", func() bool { return checkins.Load() >= 2 })
			end(c)
			equal(t, "some of the config ran before the approval", h.has(traceFile), false)

			// The machine is owed the revision that it fetched.
			s.applyFleet(tracingScript("newer"), "--seal", "all", "--approve")
			s.kindling("machine", "approve", s.onlyMachine().Name).exits(t, 0)
			equal(t, "failed units", h.boot().awaitIdle(), "")
			equal(t, "what ran", h.read(traceFile), firstBootTrace)
			sealedBoot{host: h, stack: s}.expectDelivered()
		})
	}
}
