//go:build vm && vmall

package vm

import (
	"strings"
	"testing"
)

var everySystem = append([]setup{{ignition, oneMachine}}, bothCloudInits...)

func TestBootcmdThatNeverEnds(t *testing.T) {
	forEach(t, bothCloudInits, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{afterBootcmd: "sleep infinity"})
		tr.powerOn()
		tr.awaitConsole(bootcmdRan)
		tr.kindling("machine", "wait", tr.machineName(), "--timeout", hangTimeout.String()).succeeded(t)
		equal(t, "the outcome", tr.status().Outcome, "")
		equal(t, "the config's file was written", tr.has(settingsPath), false)
	})
}

// cloud-init can run no script from such a /var, so the config has none.
func TestNoexecVar(t *testing.T) {
	forEach(t, bothCloudInits, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{withoutJob: true}, secretFileFlag)
		tr.disk.remove("/etc/fstab")
		tr.disk.create("/etc/fstab", "/var /var none bind,noexec 0 0\n")
		tr.powerOn()
		got := tr.awaitOutcome()
		contains(t, "the options of /var", tr.run("findmnt -no OPTIONS /var").stdout, "noexec")
		equal(t, "the outcome", got.Outcome, "ok")
		equal(t, "the failed steps", strings.Join(got.FailedSteps, " "), "")
		tr.expectCheckedIn()
		equal(t, "the config's file", tr.read(settingsPath), settings)
		equal(t, "the secret file", tr.read(secretPath), secretValue)
	})
}

func TestFailingJob(t *testing.T) {
	forEach(t, everySystem, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{afterJob: "exit 1"})
		tr.powerOn()
		got := tr.awaitOutcome()
		want := map[system]string{ignition: "app.service", cloudInit12: "scripts-user", cloudInit13: "scripts-user"}
		equal(t, "the outcome", got.Outcome, "failed")
		// Debian 13's cloud.cfg may spell a module's name with an underscore.
		equal(t, "the failed steps", strings.ReplaceAll(strings.Join(got.FailedSteps, " "), "_", "-"), want[s.system])
		tr.expectCheckedIn()
	})
}

// The outage outlasts both the two-minute hold and the boot.
func TestOutageAcrossAReboot(t *testing.T) {
	forEach(t, everySystem, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{})
		tr.gateway.failNext(checkin, everyRequest)
		tr.powerOn()
		tr.awaitConsole(bootEnded)
		tr.expectConfigApplied()
		tr.shutDown()
		equal(t, "the bundle was purged in the outage", tr.machine().PurgedAt != nil, false)

		tr.gateway.failNext(checkin, 0)
		tr.powerOn()
		tr.expectProvisioned()
	})
}

// The bundle has arrived and the agent has run, but the service has not heard of the check-in.
func TestPowerCutBeforeTheCheckin(t *testing.T) {
	forEach(t, everySystem, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{})
		tr.gateway.failNext(checkin, 1)
		tr.bootAndCutAt(moment{checkin, answered})
		equal(t, "the bundle was purged before the cut", tr.machine().PurgedAt != nil, false)
		tr.expectRecovery()
	})
}

// An operator who has seen the outcome `ok` may pull the plug.
func TestPowerCutAfterTheOutcome(t *testing.T) {
	forEach(t, everySystem, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{})
		tr.kernelArguments = []string{keepWritesInMemory}
		tr.powerOn()
		equal(t, "the outcome before the cut", tr.awaitOutcome().Outcome, "ok")
		tr.cutPower()
		tr.expectRecovery()
	})
}
