//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// standIns holds, for each unit that the tests replace, the ordering lines of the real one.
var standIns = map[string]string{
	"containerd.service":  "After=network.target local-fs.target",
	"kubelet.service":     "Wants=network-online.target\nAfter=network-online.target containerd.service",
	"cloud-final.service": "After=network-online.target multi-user.target",
	firstbootUnit:         "After=local-fs.target",
}

const (
	unitDir       = "/etc/systemd/system/"
	firstbootUnit = "coreos-ignition-firstboot-complete.service"
)

const verifyScript = `systemd=/peers/systemd
export LD_LIBRARY_PATH=$(printf %s: $systemd/usr/lib/*-gnu/systemd $systemd/usr/lib/*-gnu $systemd/lib/*-gnu)
units=` + unitDir + `
export SYSTEMD_UNIT_PATH=$units:/targets
$systemd/usr/bin/systemd-analyze verify --man=no boot.target ${units}k*.service ${units}k*.timer`

// verify has systemd plan a boot with the delivered units and the stand-ins, and returns its
// complaints. Read the output, because systemd may break a cycle by dropping a unit and exit with 0.
func (h *host) verify() result {
	h.t.Helper()
	return h.sh(verifyScript)
}

// enable makes a target want a unit.
func (h *host) enable(unit, by string) {
	h.t.Helper()
	check(h.t, os.MkdirAll(h.root+unitDir+by+".wants", 0o755))
	check(h.t, os.Symlink("../"+unit, h.root+unitDir+by+".wants/"+unit))
}

// enableAsWritten follows the unit's own WantedBy.
func (h *host) enableAsWritten(unit string) {
	h.t.Helper()
	_, target, _ := strings.Cut(h.read(unitDir+unit), "\nWantedBy=")
	h.enable(unit, strings.TrimSpace(target))
}

// addSystemUnits gives the host systemd's targets and the stand-ins.
func (h *host) addSystemUnits() {
	h.t.Helper()
	targets, _ := filepath.Glob(peer("systemd/lib/systemd/system/*.target"))
	for _, path := range targets {
		h.write("/targets/"+filepath.Base(path), readFile(h.t, path))
	}
	h.write(unitDir+"boot.target", "[Unit]\nWants=multi-user.target cloud-final.service\n")
	for name, order := range standIns {
		h.write(unitDir+name, "[Unit]\n"+order+"\n[Service]\nExecStart=/bin/true\n")
		if name != "cloud-final.service" {
			h.enable(name, "multi-user.target")
		}
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	h := newStack(t).createAndIgnite("node")
	h.addSystemUnits()
	equal(t, "the timer is enabled", h.has(unitDir+"timers.target.wants/kindling-status.timer"), true)
	equal(t, "systemd's complaints", h.verify().exits(t, 0).output(), "")

	// Each of these contradicts an order that must hold, so each must make a cycle.
	for _, contrary := range []string{
		"After=kubelet.service", "After=containerd.service", "After=cloud-final.service", "Before=" + firstbootUnit,
	} {
		h.write(unitDir+checkinUnit+".d/contrary.conf", "[Unit]\n"+contrary+"\n")
		contains(t, "the answer to "+contrary, h.verify().output(), "ordering cycle")
	}
}
