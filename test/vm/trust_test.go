//go:build vm

package vm

import (
	"strings"
	"testing"

	"kindling/api"
)

// The guest's tools find the TPM by themselves, through the kernel's resource manager.
func TestATPMUnsealsOneBoot(t *testing.T) {
	forEach(t, []setup{{cloudInit13, fleet}}, func(t *testing.T, s setup) {
		tpm, ekHash := newTPM(t)
		svc := startService(t, kindlingProgram)
		svc.kindling("trust", "set", "rack", "--kind", "tpm", "--ek-hash", ekHash).succeeded(t)
		tr := newTrialOn(svc, s, config{}, "--trust", "rack", "--seal", "all")
		tr.tpm = tpm
		tr.powerOn()
		tr.expectProvisioned()
		m := tr.machine()
		equal(t, "the instance", m.InstanceID, "tpm:"+ekHash)
		const listHandles = "for kind in transient loaded-session saved-session; do" +
			" tpm2_getcap -T device:/dev/tpm0 handles-$kind || exit; done"
		equal(t, "the handles left in the TPM", tr.run("("+listHandles+")").succeeded(t), "")
		tr.shutDown()

		// The same TPM under a new disk is the same instance, and its latch is closed.
		again := newGuest(t, s.system, tr.userData)
		again.tpm = tpm
		again.powerOn()
		again.awaitConsole(bootEnded)
		contains(t, "the console", again.console(), "kindling: 409 from /v1/checkin: ")
		equal(t, "the config's bootcmd ran", strings.Contains(again.console(), bootcmdRan), false)
		equal(t, "the config's file is there", again.has(settingsPath), false)
		var registered []api.Machine
		svc.kindlingJSON(&registered, "machine", "list", "--state", "registered")
		equal(t, "registered machines", len(registered), 1)
	})
}
