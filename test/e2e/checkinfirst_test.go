//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"kindling/api"
)

// onEachCloudInit runs a test on a host with each version of cloud-init.
func onEachCloudInit(t *testing.T, test func(*testing.T, *stack, *host)) {
	t.Helper()
	for _, version := range cloudInitPeers {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			h.cloudInitPeer = version
			h.seed("")
			h.write("/etc/cloud/cloud.cfg.d/10_modules.cfg", imageModules)
			test(t, newStack(t), h)
		})
	}
}

func TestCloudInitChecksInBeforeAnyOfTheConfigRuns(t *testing.T) {
	t.Parallel()
	const script = "#!/bin/sh\n" + probe + "\n"
	config := mimeOf(
		fmt.Sprintf("text/part-handler\n\nimport os\nos.system(%q)\nlist_types = list\nhandle_part = slice\n", probe),
		"text/cloud-boothook\n\n"+script,
		"text/cloud-config\n\n#cloud-config\nbootcmd:\n  - "+probe+"\n",
		"text/x-shellscript-per-boot\n\n"+script,
		namedPart("text/x-shellscript", "-first", script),
	)
	onEachCloudInit(t, func(t *testing.T, s *stack, h *host) {
		pointer := s.create("node", config)
		s.aimProbe(h)
		h.sh(probe).exits(t, 0)
		h.cloudInit(pointer).exits(t, 0)
		equal(t, "S3's answers before the boot and to each part", h.read("/probe"), "200"+strings.Repeat("404", 5))
		s.expectOutcome("node", "ok")
	})
}

// refuseCheckinsUntil answers check-ins with a 503 until the host has the file.
func (s *stack) refuseCheckinsUntil(h *host, path string) {
	s.onCheckins(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if h.has(path) {
			next.ServeHTTP(w, r)
		} else {
			answerUnavailable(w, r, next)
		}
	})
}

func TestCloudInitHoldsOnlyItsScriptsInAnOutage(t *testing.T) {
	t.Parallel()
	config := mimeOf(
		"text/cloud-config\n\n#cloud-config\nbootcmd:\n  - "+probe+"\n",
		"text/x-shellscript-per-instance\n\n#!/bin/sh\n(sleep 2; : >/recovered) >/dev/null 2>&1 &\n",
		namedPart("text/x-shellscript", "-first", "#!/bin/sh\n"+probe+"\n"),
	)
	onEachCloudInit(t, func(t *testing.T, s *stack, h *host) {
		pointer := s.create("node", config)
		s.aimProbe(h)
		s.refuseCheckinsUntil(h, "/recovered")
		h.cloudInit(pointer).exits(t, 0)
		equal(t, "S3's answers to bootcmd and to the script", h.read("/probe"), "200404")
		s.expectOutcome("node", "ok")
	})
}

func TestCloudInitWritesSecretFilesAfterTheMounts(t *testing.T) {
	t.Parallel()
	const mount = "#cloud-config\nbootcmd:\n  - " + probe + "\n  - mv /srv /hidden; mkdir /srv\n"
	for name, c := range map[string]struct{ config, want string }{
		"in the hold":       {mount + "runcmd: ['cat /srv/key >>/probe']\n", "404" + marker},
		"in the background": {mount + "cloud_final_modules: [final_message]\n", "404"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			h := newHost(t)
			h.write("/srv/of-the-image", "")
			s.createSecret("kindling/"+s.name+"/key", marker)
			pointer := s.create("node", c.config, s.secretFlag("/srv/key", "key"))
			s.aimProbe(h)

			h.cloudInit(pointer).exits(t, 0)
			equal(t, "what the config saw", h.read("/probe"), c.want)
			equal(t, "the secret file", h.read("/srv/key"), marker)
			equal(t, "it was also written before the mount", h.has("/hidden/key"), false)
			equal(t, "the files' state", s.expectOutcome("node", "ok").SecretFiles.State, api.FilesDelivered)

			// The second boot hides the file again.
			h.cloudInit(pointer).exits(t, 0)
			equal(t, "the file was written again", h.has("/srv/key"), false)
			equal(t, "the spent secret is back", h.has("/etc/kindling/checkin-secret"), false)
		})
	}
}

func TestCloudInitRunsTheInstallerIfTheHandlerFails(t *testing.T) {
	t.Parallel()
	onEachCloudInit(t, func(t *testing.T, s *stack, h *host) {
		h.write("/etc/kindling", "This file is in the handler's way.")
		pointer := s.create("node", "#cloud-config\nbootcmd: [rm /etc/kindling]\nruncmd:\n  - "+probe+"\n")
		s.aimProbe(h)
		h.cloudInit(pointer)
		contains(t, "cloud-init's warnings", h.cloudInitWarnings(), "Failed calling handler")
		equal(t, "S3's answer to runcmd", h.read("/probe"), "404")
		s.expectOutcome("node", "ok")
	})
}

func TestSystemdChecksInWhileABootcmdNeverEnds(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h := newHost(t)
	h.seed(s.create("node", "#cloud-config\nbootcmd: ['touch /began; sleep 1000']\n"))
	s.refuseCheckinsUntil(h, "/began")
	c := h.boot()
	c.await("the check-in", func() bool { return s.onlyMachine().State == api.StateRegistered })
	equal(t, "cloud-init's first stage", c.state("cloud-init"), "activating")
	equal(t, "the outcome", s.onlyMachine().Outcome(), api.OutcomeNone)
}

func TestAMachineThatForgotStaysSilent(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h := newHost(t)
	h.seed(s.create("node", "#cloud-config\n{}\n", "--cluster", "prod"))
	c := h.boot()
	equal(t, "failed units", c.awaitIdle(), "")
	equal(t, "there is a directory", h.has("/etc/kindling/known_hosts"), true)

	for range 2 {
		c.sh("/etc/kindling/agent forget").exits(t, 0)
	}
	equal(t, "the timer", c.state(statusTimer), "inactive")
	c.cutPower()
	before := s.gateway.requests.Load()
	c = h.boot()
	equal(t, "failed units in the next boot", c.awaitIdle(), "")
	equal(t, "requests", s.gateway.requests.Load()-before, 0)
	left := c.sh("find /etc/kindling -type f -printf '%f\n' | sort").stdout
	equal(t, "the files that are left", left, "agent\nhold\ninstalled\n")
	contains(t, "the answer to a report", c.sh("/etc/kindling/agent status").exits(t, 1).stderr, "forget")
}
