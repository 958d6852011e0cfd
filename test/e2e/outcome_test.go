//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"kindling/api"
)

// expectOutcome takes the outcome, followed by the steps that failed. cloud-init's versions differ in their dashes.
func (o operator) expectOutcome(name, want string) api.Machine {
	o.t.Helper()
	m := o.expectState(name, api.StateRegistered)
	got := strings.Join(append([]string{string(m.Outcome())}, m.Reported.FailedSteps...), " ")
	equal(o.t, "the outcome", strings.ReplaceAll(got, "_", "-"), want)
	return m
}

func TestCloudInitReportsTheModulesThatFailed(t *testing.T) {
	t.Parallel()
	const config = "#cloud-config\nbootcmd: [exit 1]\nwrite_files: [{path: /proc/" + marker + "}]\nruncmd: [exit 2]\n"
	onEachCloudInit(t, func(t *testing.T, s *stack, h *host) {
		h.cloudInit(s.create("node", config)).exits(t, 1)
		s.expectOutcome("node", "failed bootcmd scripts-user write-files")
		s.kindling("machine", "wait", "node", "--provisioned").exits(t, 7)
		noSecrets(t, "the table", s.tableAsText())
	})
}

// bootUntil starts a host, and waits for a file.
func (h *host) bootUntil(path string) *container {
	h.t.Helper()
	c := h.boot()
	c.await(path, func() bool { return h.has(path) })
	return c
}

// awaitPowerOff waits for a shutdown that the machine has begun.
func (c *container) awaitPowerOff() {
	c.t.Helper()
	eventually(c.t, "the shutdown", func() bool {
		return strings.Contains(readFile(c.t, c.cgroup+"/cgroup.events"), "populated 0")
	})
}

func TestSystemdReportsTheOutcomeOfSeveralCloudInitBoots(t *testing.T) {
	t.Parallel()
	const powerOff = "touch /began; systemctl --no-block poweroff"
	for name, c := range map[string]struct {
		config string
		end    func(*container)
		want   string
	}{
		"a cut in runcmd": {"runcmd: ['touch /began; sleep 1000']", (*container).cutPower, "failed interrupted"},
		"a cut in bootcmd": {
			"bootcmd: ['test -e /began || { touch /began; sleep 1000; }']", (*container).cutPower, "ok",
		},
		"a reboot from bootcmd": {
			"bootcmd: ['test -e /began || { " + powerOff + "; sleep 1000; }']", (*container).awaitPowerOff, "ok",
		},
		"a reboot after a failure": {
			"write_files: [{path: /proc/x}]\nruncmd: ['exec sh -c \"" + powerOff + "\"']",
			(*container).awaitPowerOff, "failed write-files",
		},
		"a reboot in a script": {
			"runcmd: ['" + powerOff + "', sleep 1000, touch /ended]", (*container).awaitPowerOff, "failed interrupted",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			h := newHost(t)
			h.seed(s.create("node", "#cloud-config\n"+c.config+"\n"))
			c.end(h.bootUntil("/began"))
			h.boot().awaitIdle()
			s.expectOutcome("node", c.want)
		})
	}
}

// ignitionWithServices returns a config with enabled services. Each takes three arguments: a name, the lines of its
// [Unit] section and a command.
func (h *host) ignitionWithServices(services ...string) string {
	h.t.Helper()
	var units []map[string]any
	for service := range slices.Chunk(services, 3) {
		name, order, command := service[0], service[1], service[2]
		h.install(name, command)
		units = append(units, map[string]any{"name": name, "enabled": true, "contents": oneshot(name, order)})
	}
	encoded, err := json.Marshal(units)
	check(h.t, err)
	return `{"ignition": {"version": "3.3.0"}, "systemd": {"units": ` + string(encoded) + `}}`
}

func TestSystemdReportsTheConfigsFailedUnits(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h := newHost(t)
	h.addWorkload("exit 1") // This unit is the image's.
	h.ignite(s.create("node", h.ignitionWithServices("good.service", "", ":", "bad.service", "", "exit 1"))).exits(t, 0)
	equal(t, "failed units", h.boot().awaitIdle(), "bad.service\nkubelet.service")
	s.expectOutcome("node", "failed bad.service")
}

func TestSystemdReportsTheOutcomeOfSeveralIgnitionBoots(t *testing.T) {
	t.Parallel()
	const (
		once  = "After=network-online.target\nConditionPathExists=!/began"
		begin = "test -e /began || { touch /began; sleep 1000; }"
	)
	shutDown := func(c *container) {
		c.sh("systemctl --no-block poweroff")
		c.awaitPowerOff()
	}
	for name, c := range map[string]struct {
		order string
		end   func(*container)
		want  string
	}{
		"a cut, and a unit is skipped":    {once, (*container).cutPower, "failed interrupted"},
		"a cut, and the unit runs again":  {"After=network-online.target", (*container).cutPower, "ok"},
		"a reboot, and a unit is skipped": {once, shutDown, "ok"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			h := newHost(t)
			h.ignite(s.create("node", h.ignitionWithServices("setup.service", c.order, begin))).exits(t, 0)
			c.end(h.bootUntil("/began"))
			equal(t, "failed units", h.boot().awaitIdle(), "")
			s.expectOutcome("node", c.want)
		})
	}
}
