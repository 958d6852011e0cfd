//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"kindling/api"
)

// onCheckins applies an interceptor to check-ins alone, and counts those that have ended.
func (s *stack) onCheckins(i interceptor) *atomic.Int64 {
	var count atomic.Int64
	s.gateway.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasPrefix(r.URL.Path, "/v1/checkin") {
			next.ServeHTTP(w, r)
			return
		}
		defer count.Add(1)
		i(w, r, next)
	})
	return &count
}

func passThrough(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }

// onlyMachine returns the one machine that the flags of `machine list` select.
func (o operator) onlyMachine(flags ...string) api.Machine {
	o.t.Helper()
	var all []api.Machine
	o.json(&all, append([]string{"machine", "list"}, flags...)...)
	equal(o.t, fmt.Sprint("machines for ", flags), len(all), 1)
	return all[0]
}

func TestSecretFilesLandAfterALostReply(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, config string
		fleet        bool
		checkins     int64
	}{
		{"Ignition", ignitionConfig("3.3.0"), false, 2},
		{"Ignition fleet", ignitionConfig("3.3.0"), true, 2},
		// cloud-init checks in early, and again for the files.
		{"cloud-init", "#cloud-config\nruncmd: [test -s /etc/text]\n", false, 3},
		{"cloud-init fleet", "#cloud-config\nruncmd: [test -s /etc/text]\n", true, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			h := s.launchInstance(nodeRole, sampleInstance)
			var pointer string
			if c.fleet {
				pointer = s.applyFleet(c.config, s.secretFileFlags()...)
			} else {
				pointer = s.create("node", c.config, s.secretFileFlags()...)
			}
			checkins := s.onCheckins(once(dropReply))
			output := h.provision(pointer).exits(t, 0).output()
			noSecrets(t, "the output", output, h.credentials.Load().SecretAccessKey)
			equal(t, "check-ins", checkins.Load(), c.checkins)
			h.expectSecretFiles()
			m := s.expectPurged(s.onlyMachine("--instance-id", sampleInstance).Name, api.StateRegistered)
			equal(t, "the files", m.SecretFiles.State, api.FilesDelivered)
			equal(t, "conflicts", countEvents(m, api.EventConflict), 0)
		})
	}
}

// Only under serve can a file be empty, because Secrets Manager has no empty values.
func TestSecretFilesComeFromAFolderUnderServe(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	cli := startServe(t, data).operator
	writeFile(t, data+"/secrets/binary", secretFiles[binaryPath], 0o600)
	writeFile(t, data+"/secrets/empty", "", 0o600)
	h := cli.createAndIgnite("node", "--secret-file", binaryPath+"=binary", "--secret-file", "/etc/empty=empty")
	// This curl loses the first reply.
	h.install("curl", `/usr/bin/curl "$@" && [ -e /lost ] || { : >/lost; exit 56; }`)
	h.sh("bash --posix /etc/kindling/agent checkin").exits(t, 0)
	h.expectSecretFile(binaryPath, secretFiles[binaryPath])
	h.expectSecretFile("/etc/empty", "")
	equal(t, "the files", cli.expectState("node", api.StateRegistered).SecretFiles.State, api.FilesDelivered)
}

func TestOwedSecretFilesOutlastTheHold(t *testing.T) {
	t.Parallel()
	// startWaitingAgent returns after the agent's third try, which comes long after the hold has ended.
	startWaitingAgent := func(s *stack, h *instance, pointer string) (wait func() result) {
		h.ignite(pointer).exits(s.t, 0)
		checkins := s.onCheckins(passThrough)
		wait = h.startScript("sh /etc/kindling/agent checkin --hold 1")
		eventually(s.t, "three check-ins", func() bool { return checkins.Load() >= 3 })
		h.expectNoSecretFiles()
		return wait
	}
	t.Run("until the secret exists", func(t *testing.T) {
		t.Parallel()
		s := newStack(t)
		h := s.launchInstance(nodeRole, sampleInstance)
		pointer := s.create("node", ignitionConfig("3.3.0"), s.secretFlag(binaryPath, "binary"))
		wait := startWaitingAgent(s, h, pointer)
		contains(t, "the timeline", s.stdoutOf("machine", "show", "node"), "/binary does not exist")
		s.createBinarySecret()
		wait().exits(t, 0)
		equal(t, "the file", h.read(binaryPath), secretFiles[binaryPath])
		equal(t, "requests for metadata with no role required", h.requests.Load(), 0)
	})
	t.Run("until the approval", func(t *testing.T) {
		t.Parallel()
		s := newStack(t)
		h := s.launchInstance(nodeRole, sampleInstance)
		flags := append(s.secretFileFlags(), "--approve", "--cluster", "prod")
		pointer := s.applyFleet(ignitionConfig("3.3.0"), flags...)
		wait := startWaitingAgent(s, h, pointer)
		m := s.expectPurged(s.onlyMachine().Name, api.StateUnapproved)
		s.kindling("machine", "approve", m.Name).exits(t, 0)
		output := wait().exits(t, 0).output()
		contains(t, "the output", output, "unapproved; key fingerprint "+m.KeyFingerprint)
		h.expectSecretFiles()
		contains(t, "the directory", h.read("/etc/kindling/directory.json"), m.Name)
		equal(t, "the files", s.onlyMachine().SecretFiles.State, api.FilesDelivered)
	})
	t.Run("until the signature is right", func(t *testing.T) {
		t.Parallel()
		s := newStack(t)
		h := s.launchInstance(nodeRole, sampleInstance)
		right := h.credentials.Load()
		wrong := *right
		wrong.SecretAccessKey = rand.Text()
		h.credentials.Store(&wrong)
		pointer := s.create("node", ignitionConfig("3.3.0"), s.secretFileFlags()...)
		wait := startWaitingAgent(s, h, pointer)
		equal(t, "the files", s.expectState("node", api.StateBooting).SecretFiles.State, api.FilesOwed)
		h.credentials.Store(right)
		output := wait().exits(t, 0).output()
		contains(t, "the output", output, "node policy")
		h.expectSecretFiles()
	})
}

func TestAnInstanceChecksInOnceUntilItIsReleased(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	pointer := s.applyFleet(ignitionConfig("3.3.0"), s.secretFileFlags()...)
	node := s.launchInstance(nodeRole, sampleInstance)
	node.provision(pointer).exits(t, 0)
	node.expectSecretFiles()
	name := s.onlyMachine().Name

	// bootCopy boots a host that has the node's user data and metadata service, as a pod on the node would.
	bootCopy := func(code int) (*host, string) {
		h := newHost(t)
		h.env = node.env
		return h, h.provision(pointer).exits(t, code).output()
	}
	pod, output := bootCopy(1)
	contains(t, "the replay's output", output, "409")
	pod.expectNoSecretFiles()
	replay := s.onlyMachine("--state", "booting")
	equal(t, "conflicts of the replay", countEvents(replay, api.EventConflict), 1)
	equal(t, "the replay's files", replay.SecretFiles.State, api.FilesOwed)
	equal(t, "conflicts of the node", countEvents(s.expectState(name, api.StateRegistered), api.EventConflict), 1)
	contains(t, "the list", s.stdoutOf("machine", "list"), "conflict")

	s.invokePurge("instance-terminated.json")
	m := s.onlyMachine("--instance-id", sampleInstance)
	equal(t, "the instance's machine", m.Name+" "+string(m.State), name+" terminated")
	answer := node.agent("status").exits(t, 1).output()
	contains(t, "the answer to a terminated machine", answer, "410")

	s.kindling("machine", "delete", name).exits(t, 0)
	pod, _ = bootCopy(1)
	pod.expectNoSecretFiles()
	s.kindling("machine", "delete", name, "--release-instance").exits(t, 0)
	reinstalled, _ := bootCopy(0)
	reinstalled.expectSecretFiles()
	equal(t, "the new machine", s.onlyMachine("--instance-id", sampleInstance).State, api.StateRegistered)
}

func TestAnUnprovenOrLateCheckinGetsNoFile(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	flags := s.secretFileFlags()
	boot := func(name, role, id string, more ...string) *instance {
		h := s.launchInstance(role, id)
		pointer := s.create(name, ignitionConfig("3.3.0"), append(more, flags...)...)
		h.ignite(pointer).exits(t, 0)
		return h
	}
	late := boot("late", nodeRole, "i-0000000a", "--window", "1s")
	windowClosed := time.After(2100 * time.Millisecond)

	unsigned := boot("unsigned", nodeRole, "i-0000000b")
	unsigned.write("/etc/kindling/agent.env", unsigned.read("/etc/kindling/agent.env")+"sign_for=\n")
	for name, h := range map[string]*instance{
		"unsigned":   unsigned,
		"other-role": boot("other-role", nodeRole+"s", "i-0000000c"),
		"a-person":   boot("a-person", nodeRole, "alice"),
	} {
		output := h.startUnit(checkinUnit).exits(t, 1).output()
		contains(t, "the output of "+name, output, "must be signed by an EC2 instance with the role "+nodeRole)
		h.expectNoSecretFiles()
		equal(t, "refusals of "+name, countEvents(s.expectState(name, api.StateBooting), api.EventCheckinRefused), 1)
	}

	<-windowClosed
	for range 2 { // The unit fails at every boot.
		output := late.startUnit(checkinUnit).exits(t, 1).output()
		contains(t, "the late output", output, "withheld: the check-in came after the window")
	}
	late.expectNoSecretFiles()
	equal(t, "the late files", s.expectPurged("late", api.StateRegistered).SecretFiles.State, api.FilesWithheld)
	contains(t, "the timeline", s.stdoutOf("machine", "show", "late"), "came after the window")
}

func TestTheDoctorWarnsOfARoleThatTrustsMoreThanEC2(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.setLifecycle(translateTemplate(t).lifecycle()...)
	s.invokePurge("schedule.json")
	trust := func(principal string) *string {
		statement := `{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{` + principal + `}}`
		return new(`{"Version":"2012-10-17","Statement":[` + statement + `]}`)
	}
	const ec2 = `"Service":"ec2.amazonaws.com"`
	const root = "arn:aws:iam::" + account + ":root"
	roles := iam.NewFromConfig(peerConfig(motoURL))
	made, err := roles.CreateRole(t.Context(), &iam.CreateRoleInput{
		RoleName:                 &s.name,
		Path:                     new("/nodes/"),
		AssumeRolePolicyDocument: trust(ec2),
	})
	check(t, err)
	s.applyFleet(ignitionConfig("3.3.0"), "--require-role", *made.Role.Arn)
	defer s.deliverEvents()()
	equal(t, "the verdict on EC2 alone", s.doctor(0)["role trust"].Verdict, api.VerdictOK)

	_, err = roles.UpdateAssumeRolePolicy(t.Context(), &iam.UpdateAssumeRolePolicyInput{
		RoleName:       &s.name,
		PolicyDocument: trust(ec2 + `,"AWS":"` + root + `"`),
	})
	check(t, err)
	finding := s.doctor(0)["role trust"]
	equal(t, "the verdict on more", finding.Verdict, api.VerdictWarning)
	contains(t, "the warning", finding.Detail, "also trusts "+root)
}
