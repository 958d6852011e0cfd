//go:build linux

package agent_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	checkinRequest   = "POST /v1/checkin"
	statusRequest    = "PUT /v1/status"
	directoryRequest = "GET /v1/directory?cursor="

	checkedInAndPurged = "created fetched checked-in purged"
)

func TestCheckinPurgesTheConfigAndHappensOnce(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})

	r := h.run(done, "checkin")
	s.expect("node", "registered", checkedInAndPurged)
	equalLines(t, "the requests", r.requests, checkinRequest)
	equal(t, "the output", r.stderr, "kindling: node is registered; key fingerprint "+s.show("node").fingerprint+"\n")
	equal(t, "the check-in secret is still there", h.has("checkin-secret"), false)
	equal(t, "requests for metadata with no role required", h.metadataRequests.Load(), 0)
	h.expectState("checked-in", "key")
	expectMode(t, filepath.Join(h.dir, h.state("key")), 0o600)

	h.runOffline(done, "checkin")
	h.runOffline(done, "finish")
}

func TestCheckinIsRepeatedAfterALostReply(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	h.gateway.intercept(onRequest(1, loseReply))

	equalLines(t, "the requests", h.run(done, "checkin").requests, checkinRequest, checkinRequest)
	s.expect("node", "registered", checkedInAndPurged)
}

func TestAnOutageOutlastsTheHoldAndFinishChecksInLater(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})

	s.failWrites()
	r := h.run(tryAgain, "checkin", "--hold", shortHold)
	contains(t, r.stderr, "503 from /v1/checkin: ")
	contains(t, r.stderr, "no final answer yet; the boot goes on")
	s.heal()
	s.expect("node", "booting", "created fetched")
	h.expectState("key")
	key := h.read(h.state("key"))

	h.run(done, "finish")
	s.expect("node", "registered", checkedInAndPurged)
	equal(t, "the key is the same", h.read(h.state("key")) == key, true)
}

func TestPausesDoubleUpTo15Seconds(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	s.failWrites()
	h.gateway.intercept(onRequest(7, after(s.heal)))

	h.run(done, "checkin")
	equalLines(t, "the pauses", h.commands("sleep"), "sleep 1", "sleep 2", "sleep 4", "sleep 8", "sleep 15", "sleep 15")
}

func TestOnlyAWholeAnswerFromKindlingIsBelieved(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]interceptor{
		"a proxy's page":       answerWith(http.StatusOK, "<html>Please sign in</html>\n"),
		"a proxy's block":      answerWith(http.StatusForbidden, "<html>Blocked</html>\n"),
		"a gateway's throttle": answerWith(http.StatusTooManyRequests, `{"message":"Too Many Requests"}`),
		"a gateway's 404":      answerWithProblem(http.StatusNotFound),
		"a gateway's 429":      answerWithProblem(http.StatusTooManyRequests),
		"a gateway's 410":      answerWithProblem(http.StatusGone),
		"a cut answer":         editReply(func(body string) string { return strings.TrimSuffix(body, "end\n") }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newService(t)
			h := newHost(s, "node", options{})
			h.gateway.intercept(onRequest(1, answer))

			r := h.run(done, "checkin")
			contains(t, r.stderr, "from /v1/checkin is not a whole answer from Kindling")
			equalLines(t, "the requests", r.requests, checkinRequest, checkinRequest)
			s.expect("node", "registered", checkedInAndPurged)
		})
	}
}

func TestARefusalIsFinal(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	s.kindling("machine", "revoke", "node")

	r := h.run(refused, "checkin")
	contains(t, r.stderr, "410 from /v1/checkin: ")
	contains(t, r.stderr, "revoked")
	equalLines(t, "the requests", r.requests, checkinRequest)
	h.expectState("key", "refused")
	h.runOffline(done, "finish")
}

func TestASecondKeyIsRefused(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	secret := h.read("checkin-secret")
	h.run(done, "checkin")
	first := s.show("node").fingerprint

	// The host is now as another machine with the same bundle would be.
	check(t, os.RemoveAll(filepath.Join(h.dir, "state")))
	h.write("checkin-secret", secret)
	contains(t, h.run(refused, "checkin").stderr, "409 from /v1/checkin: ")
	s.expect("node", "registered", checkedInAndPurged+" conflict")
	equal(t, "the fingerprint", s.show("node").fingerprint, first)
}

func TestTheMachineKeyShowsACheckinWhoseSecretNoLongerVerifies(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	h.write("checkin-secret", "not-a-secret\n")
	equalLines(t, "the requests with an unknown key", h.run(refused, "checkin").requests, checkinRequest, statusRequest)

	// The service stores the check-in, and the agent is left as if it had not heard so.
	h.install(s.createAndFetch("other", options{}))
	h.run(done, "checkin")
	check(t, os.Remove(filepath.Join(h.dir, h.state("checked-in"))))
	h.write("checkin-secret", "not-a-secret\n")
	equalLines(t, "the requests with a known key", h.run(done, "checkin").requests, checkinRequest, statusRequest)
	h.expectState("checked-in", "key")
}

func TestAClonedDiskChecksInAsTheNewMachine(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "original", options{})
	h.run(done, "checkin")

	h.install(s.createAndFetch("clone", options{}))
	contains(t, h.runOffline(refused, "status").stderr, "this machine has not checked in")
	h.run(done, "checkin")
	s.expect("clone", "registered", checkedInAndPurged)
	equal(t, "the keys are the same", s.show("clone").fingerprint == s.show("original").fingerprint, false)
}

func TestAMachineWithNoTPMToolsChecksIn(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{tpm: true})

	r := h.run(done, "checkin")
	contains(t, r.stderr, "going on without an attestation key")
	equalLines(t, "the requests", r.requests, checkinRequest)
	h.expectState("attested", "checked-in", "key")
}

// A power cut must lose nothing that the service no longer has: the config, the key that it bound, a released file.
func TestFilesReachTheDiskBeforeTheServiceHearsOfThem(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.putSecret("token", secretMarker)
	etc := t.TempDir()
	h := newHost(s, "node", options{secretFiles: map[string]string{etc + "/token": "token"}})
	h.run(done, "checkin")

	steps := strings.Join(h.commands("sync", "ln", "mv", "rm", "curl"), "\n")
	steps = strings.NewReplacer(filepath.Join(h.dir, h.state("")), "STATE", h.dir, "DIR", etc, "ETC").Replace(steps)
	steps = regexp.MustCompile(`curl .*/v1/`).ReplaceAllString(steps, "curl /v1/")
	steps = regexp.MustCompile(`/\S*/tmp/tmp\.\w+`).ReplaceAllString(steps, "WORK")
	steps = regexp.MustCompile(`stage-in-[\d-]+`).ReplaceAllString(steps, "stage-in-ETC")
	steps = regexp.MustCompile(`\.\d+`).ReplaceAllString(steps, ".PID")
	equalLines(t, "the steps", strings.Split(steps, "\n"),
		"sync ",
		"sync STATE/key.PID",
		"ln STATE/key.PID STATE/key",
		"rm -f STATE/key.PID",
		"sync STATE DIR/state DIR",
		"curl /v1/checkin",
		"sync STATE/stage-in-ETC.PID",
		"mv -f STATE/stage-in-ETC.PID STATE/stage-in-ETC",
		"sync STATE/",
		"rm -rf kindling-new/token kindling-old/token kindling-none/token",
		"sync kindling-new/token kindling-new",
		"mv -f kindling-new/token ..",
		"sync ..",
		"rm -rf kindling-new kindling-old kindling-none",
		"rm -f STATE/stage-in-ETC",
		"sync STATE/secret-files.PID",
		"mv -f STATE/secret-files.PID STATE/secret-files",
		"sync STATE/",
		"rm -f STATE/secrets-failed WORK/secrets-failed",
		"rm -f STATE/lock-holder",
		"sync STATE",
		"sync STATE/checked-in STATE",
		"rm -f DIR/checkin-secret",
		"sync DIR",
		"curl /v1/status",
		"rm -f STATE/report-due",
		"rm -rf WORK",
	)
}

func TestASpentSecretThatAPowerCutBroughtBackIsRemoved(t *testing.T) {
	t.Parallel()
	h := newHost(newService(t), "node", options{})
	secret := h.read("checkin-secret")
	h.run(done, "checkin")

	for _, command := range []string{"checkin", "finish"} {
		h.write("checkin-secret", secret)
		h.runOffline(done, command)
		equal(t, "the secret is there after "+command, h.has("checkin-secret"), false)
	}
}

func TestOnlyTheBackgroundWaitsForCurl(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{})
	bin := filepath.Join(h.root, "bin")
	check(t, os.Rename(bin+"/curl", h.root+"/curl"))

	contains(t, h.runOffline(tryAgain, "checkin", "--hold", "120").stderr, "curl is missing")
	h.expectState()

	// curl is installed during the agent's first pause.
	check(t, os.Remove(bin+"/sleep"))
	check(t, os.WriteFile(bin+"/sleep", []byte("#!/bin/sh\nmv curl bin/curl\n"), 0o755))
	h.run(done, "finish")
	s.expect("node", "registered", checkedInAndPurged)
}

func TestWhatTheAgentWritesGetsItsSELinuxLabel(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.putSecret("token", secretMarker)
	etc := t.TempDir()
	h := newHost(s, "node", options{secretFiles: map[string]string{etc + "/app/keys/token": "token"}})
	h.addTool("restorecon")

	h.run(done, "checkin")
	isElsewhere := func(line string) bool { return !strings.Contains(line, etc) }
	equalLines(t, "what was labelled", slices.DeleteFunc(h.commands("restorecon"), isElsewhere),
		"restorecon "+etc+"/app", "restorecon "+etc+"/app/keys", "restorecon "+etc+"/app/keys/token")
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	h := newHost(newService(t), "node", options{cluster: "prod"})
	const usage = `agent checkin [--hold SECONDS]
agent status [--address ADDRESS|auto]... [--failed MESSAGE | --ok]
agent directory [--format json|hosts|known_hosts] [--wait MEMBERS] [--hold SECONDS]
    --wait takes 1 to 10000; --hold is 60 by default, 1800 with --wait, and at most 86400
agent refresh
agent forget
`
	for _, args := range [][]string{
		{},
		{"help"},
		{"forget", "everything"},
		{"outcome", "ok"},
		{"cloud-init"},
		{"checkin", "now"},
		{"checkin", "--hold"},
		{"checkin", "--hold", ""},
		{"checkin", "--hold", "2m"},
		{"checkin", "--hold", "010"},
		{"checkin", "--hold", "1", "2"},
		{"checkin", "--wait", "1"},
		{"status", "--failed"},
		{"status", "--failed", ""},
		{"status", "--address"},
		{"status", "--verbose"},
		{"directory", "hosts"},
		{"directory", "--format", "yaml"},
		{"directory", "--output", "json"},
	} {
		equal(t, "the output of "+strings.Join(args, " "), h.runOffline(wrongUsage, args...).stderr, usage)
	}
}
