//go:build vm

package vm

import (
	"slices"
	"testing"
)

// keepWritesInMemory stops the kernel from writing anything by itself for ten minutes. A power cut then loses all that
// was not synced, however slow the boot was.
const keepWritesInMemory = "sysctl.vm.dirty_expire_centisecs=60000"

// A config can call pauseIfAsked to wait for its power cut, in a boot that has the kernel argument askToPause.
const (
	askToPause   = "test.pause"
	pauseIfAsked = "if grep -qF " + askToPause + " /proc/cmdline; then sleep infinity; fi"
)

// bootAndCutAt boots the guest, and cuts its power at the moment.
func (tr *trial) bootAndCutAt(m moment) {
	tr.t.Helper()
	tr.kernelArguments = []string{keepWritesInMemory}
	came, cut := make(chan struct{}, 1), make(chan struct{})
	defer close(cut)
	// The gateway holds the request until the power is off.
	tr.gateway.at(m, func() {
		came <- struct{}{}
		<-cut
	})
	tr.powerOn()
	tr.await("the moment for the power cut", often, func() bool { return len(came) > 0 })
	tr.cutPower()
}

// expectRecovery boots a guest that lost its power. It must have the whole config, or else say that it was
// interrupted. Only cloud-init has that excuse, because it skips a module that it has begun.
func (tr *trial) expectRecovery() {
	tr.t.Helper()
	tr.kernelArguments = nil
	tr.powerOn()
	tr.awaitIdle()
	tr.expectCheckedIn()
	tr.expectAgentWorks()
	if !tr.system.ignition {
		// Whatever was skipped, cloud-init must still have the config.
		contains(tr.t, "the console", tr.console(), bootcmdRan)
	}
	got := tr.awaitOutcome()
	tr.t.Logf("the outcome is %s %v", got.Outcome, got.FailedSteps)
	if !tr.system.ignition && got.Outcome == "failed" && slices.Contains(got.FailedSteps, "interrupted") {
		return
	}
	equal(tr.t, "the outcome", got.Outcome, "ok")
	tr.expectConfigApplied()
}

func TestPowerCutAfterTheFetch(t *testing.T) {
	forEach(t, choose(setup{cloudInit13, oneMachine}, setup{ignition, oneMachine}), func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{}, secretFileFlag)
		tr.bootAndCutAt(moment{download, replied})
		equal(t, "check-ins before the cut", tr.gateway.count(checkin), 0)
		tr.expectRecovery()
		equal(t, "the secret file", tr.read(secretPath), secretValue)
	})
}

// The service has purged the bundle, and the guest never hears of it.
func TestPowerCutAfterTheCheckin(t *testing.T) {
	forEach(t, choose(setup{cloudInit12, oneMachine}, setup{ignition, fleet}), func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{}, secretFileFlag)
		tr.bootAndCutAt(moment{checkin, answered})
		equal(t, "the bundle was purged before the cut", tr.machine().PurgedAt != nil, true)
		fetches := tr.gateway.count(fetch)
		tr.expectRecovery()
		equal(t, "fetches", tr.gateway.count(fetch), fetches)
		equal(t, "the secret file", tr.read(secretPath), secretValue)
	})
}

// The agent has checked in and deleted its check-in secret, and the config's job has begun.
func TestPowerCutWhileTheConfigRuns(t *testing.T) {
	forEach(t, choose(setup{cloudInit13, fleet}), func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{afterJob: pauseIfAsked})
		tr.kernelArguments = []string{keepWritesInMemory, askToPause}
		tr.powerOn()
		tr.awaitConsole(jobRan)
		tr.cutPower()
		equal(t, "the bundle was purged before the cut", tr.machine().PurgedAt != nil, true)
		tr.expectRecovery()
	})
}
