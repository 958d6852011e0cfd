//go:build e2e

package e2e

import (
	"testing"

	"kindling/api"
)

// addImageCommand gives a seeded host a command of the image's own. It runs in the init stage, as the module does
// that installs the platform's SSH keys.
func (h *host) addImageCommand() {
	h.write("/etc/cloud/cloud.cfg.d/90_image.cfg", "bootcmd: ['echo ran >>/image-command']\n")
}

// expectRefusedBoot boots a dead pointer, which must fail for the reason and leave the image's modules running.
func (h *host) expectRefusedBoot(pointer string, reason api.Reason) {
	h.t.Helper()
	h.seed(pointer)
	h.addImageCommand()
	h.cloudInit(pointer).exits(h.t, 1)
	output := h.read("/var/log/cloud-init-output.log")
	contains(h.t, "cloud-init's output", output, "the pointer was refused ("+string(reason)+")")
	noSecrets(h.t, "cloud-init's output", output)
	equal(h.t, "the image's command", h.read("/image-command"), "ran\n")
	equal(h.t, "the config was applied", h.has("/etc/greeting"), false)
}

func TestCloudInitRunsTheImagesModulesAfterASpentPointer(t *testing.T) {
	t.Parallel()
	for _, version := range cloudInitPeers {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			h := newHost(t)
			h.cloudInitPeer = version
			pointer := s.create("node", userCloudConfig)
			s.kindling("fetch", tempFile(t, pointer), "--checkin").exits(t, 0)
			h.expectRefusedBoot(pointer, api.ReasonSpent)

			// A reboot asks nothing, and the image's modules run again.
			h.cloudInit(pointer).exits(t, 0)
			equal(t, "the image's command after a reboot", h.read("/image-command"), "ran\nran\n")
			m := s.expectState("node", api.StateRegistered)
			equal(t, "replays in the timeline", countEvents(m, api.EventReplayRefused), 1)
		})
	}
}

func TestCloudInitRunsTheImagesModulesAfterARotatedPointer(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	pointer := s.stdoutOf("fleet", "apply", "workers", "--config", tempFile(t, userCloudConfig))
	s.kindling("fleet", "rotate", "workers", "--grace", "0").exits(t, 0)
	newHost(t).expectRefusedBoot(pointer, api.ReasonRotated)
	contains(t, "the fleet's refusals", s.stdoutOf("fleet", "show", "workers"), "rotated")
}

func TestCloudInitRunsTheImagesModulesUnderANewInstanceID(t *testing.T) {
	t.Parallel()
	onEachCloudInit(t, func(t *testing.T, s *stack, h *host) {
		h.write("/etc/cloud/cloud.cfg.d/20_image.cfg", "write_files: [{path: /keys, content: x, append: true}]\n")
		pointer := s.create("node", "#cloud-config\nbootcmd: [echo config >>/trace]\n")
		h.cloudInit(pointer).exits(t, 0)

		h.changeInstanceID()
		h.cloudInit(pointer).exits(t, 1)
		equal(t, "what the image's module wrote in two boots", h.read("/keys"), "xx")
		equal(t, "what the config wrote", h.read(traceFile), "config\n")
		console := h.read("/var/log/cloud-init-output.log")
		contains(t, "the console", console, "the pointer was refused (spent)")
		noSecrets(t, "the console", console)
		equal(t, "replays", countEvents(s.expectState("node", api.StateRegistered), api.EventReplayRefused), 1)
	})
}
