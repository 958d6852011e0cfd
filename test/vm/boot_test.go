//go:build vm

package vm

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"kindling/api"
)

func TestFirstBootAndReboot(t *testing.T) {
	setups := choose(setup{cloudInit12, oneMachine}, setup{cloudInit13, fleet}, setup{ignition, oneMachine})
	forEach(t, setups, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{}, secretFileFlag)
		var checkedInFirst atomic.Bool
		tr.powerOn()
		consolePath := tr.lastBoot().consolePath
		tr.gateway.at(moment{checkin, answered}, func() {
			console, err := os.ReadFile(consolePath)
			configRan := strings.Contains(string(console), bootcmdRan) || strings.Contains(string(console), jobRan)
			checkedInFirst.Store(err == nil && !configRan)
		})
		tr.expectProvisioned()
		equal(t, "the check-in came before the config's commands", checkedInFirst.Load(), true)
		equal(t, "the secret file", tr.read(secretPath), secretValue)
		equal(t, "the secret file's mode and owner", tr.run("stat -c '%a %U' "+secretPath).stdout, "600 root\n")
		equal(t, "the delivery", tr.machine().SecretFiles.State, api.FilesDelivered)

		fetches, checkins := tr.gateway.count(fetch), tr.gateway.count(checkin)
		tr.run("rm " + secretPath + " && echo edited >" + settingsPath).succeeded(t)
		tr.shutDown()
		tr.powerOn()
		equal(t, "the outcome after a reboot", tr.awaitOutcome().Outcome, "ok")
		tr.expectCheckedIn()
		equal(t, "fetches", tr.gateway.count(fetch), fetches)
		equal(t, "check-ins", tr.gateway.count(checkin), checkins)
		equal(t, "the secret file is back", tr.has(secretPath), false)
		equal(t, "the edited file", tr.read(settingsPath), "edited\n")
		equal(t, "the log of the config's job", tr.read(jobLogPath), jobLog)
		equal(t, "bootcmd ran again", strings.Contains(tr.console(), bootcmdRan), !s.system.ignition)
		equal(t, "the status timer", tr.run("systemctl is-active kindling-status.timer").stdout, "active\n")
		tr.expectAgentWorks()
	})
}

// With an empty machine ID, systemd applies no presets, and Ignition enables units by presets.
func TestEmptyMachineID(t *testing.T) {
	forEach(t, []setup{{ignition, fleet}}, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{})
		tr.disk.create("/etc/machine-id", "")
		tr.powerOn()
		equal(t, "the outcome", tr.awaitOutcome().Outcome, "ok")
		tr.expectCheckedIn()
		equal(t, "the config's file", tr.read(settingsPath), settings)
		equal(t, "the status timer", tr.run("systemctl is-active kindling-status.timer").stdout, "active\n")
		// The config's own unit shows that the presets were indeed not applied.
		equal(t, "the config's unit", tr.run("systemctl is-enabled app.service").stdout, "disabled\n")
	})
}
