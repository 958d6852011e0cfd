//go:build vm && vmall

package vm

import "testing"

// bothCloudInits is for the tests in which the kind of pointer makes no difference.
var bothCloudInits = []setup{{cloudInit12, oneMachine}, {cloudInit13, oneMachine}}

// expectRebootAndSuccess boots a config that reboots its machine once.
func expectRebootAndSuccess(t *testing.T, c config) {
	forEach(t, bothCloudInits, func(t *testing.T, s setup) {
		tr := newTrial(t, s, c)
		tr.powerOn()
		tr.awaitPowerOff()
		contains(t, "the console", tr.console(), "reboot: Restarting system")
		equal(t, "the bundle was purged before the reboot", tr.machine().PurgedAt != nil, true)
		tr.powerOn()
		tr.expectProvisioned()
	})
}

// The command waits for the reboot, or it would be a matter of chance which later modules had begun.
func TestRebootFromBootcmd(t *testing.T) {
	const rebootOnce = "if mkdir /var/lib/rebooted; then reboot; sleep 600; fi"
	expectRebootAndSuccess(t, config{afterBootcmd: rebootOnce})
}

func TestRebootFromPowerState(t *testing.T) {
	expectRebootAndSuccess(t, config{moreYAML: "power_state: {mode: reboot, timeout: 600}\n"})
}

func TestRebootFromRuncmd(t *testing.T) {
	expectRebootAndSuccess(t, config{afterJob: "reboot"})
}
