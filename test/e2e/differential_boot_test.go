//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	"kindling/api"
)

// This file boots a config twice on each of two hosts that are alike: directly, and through a pointer.

// traceFile is where a config's commands write their names, so that its lines are the order of what ran.
const traceFile = "/trace"

// imageModules has the modules of a real image that run the user's code, in that image's order.
const imageModules = `cloud_init_modules: [bootcmd, write_files, update_etc_hosts]
cloud_config_modules: [timezone, runcmd]
cloud_final_modules: [write_files_deferred, scripts_vendor, scripts_per_once, scripts_per_boot,
  scripts_per_instance, scripts_user, final_message]
`

// imageFolders are in every real image. Without them, the agent's would count as differences.
const imageFolders = "system/multi-user.target.wants system/timers.target.wants system-preset"

// ignitionPeer stands beside cloudInitPeers as the provisioner of a trial.
const ignitionPeer = "ignition"

// trial is a config and the kind of machine that boots it.
type trial struct {
	config      string
	provisioner string // ignitionPeer or one of cloudInitPeers
	metaData    string // more lines for cloud-init's metadata

	beforeFirstBoot, beforeSecondBoot func(*host) // Each may be nil.
}

// twoBoots is what the first and the second boot of one host left behind.
type twoBoots [2]snapshot

// bootTwice boots a new host twice from the user data.
func (tr trial) bootTwice(t testing.TB, userData string) (left twoBoots) {
	t.Helper()
	h := tr.newHost(t)
	for i, prepare := range []func(*host){tr.beforeFirstBoot, tr.beforeSecondBoot} {
		if prepare != nil {
			prepare(h)
		}
		boot := tr.boot(h, userData, i == 0)
		left[i] = h.snapshot(boot)
	}
	return left
}

func (tr trial) newHost(t testing.TB) *host {
	t.Helper()
	h := newHost(t)
	for dir := range strings.FieldsSeq(imageFolders) {
		check(t, os.MkdirAll(h.root+"/etc/systemd/"+dir, 0o755))
	}
	if tr.provisioner != ignitionPeer {
		h.cloudInitPeer = tr.provisioner
		h.seed("")
		h.write(seedDir+"meta-data", "instance-id: i-first\n"+tr.metaData)
		h.write("/etc/cloud/cloud.cfg.d/10_modules.cfg", imageModules)
	}
	return h
}

// boot runs one boot. Ignition runs only in the first, and the agent's check-in unit in both.
func (tr trial) boot(h *host, userData string, first bool) (r result) {
	h.t.Helper()
	if tr.provisioner != ignitionPeer {
		return h.cloudInit(userData)
	}
	if first {
		r = h.ignite(userData)
	}
	h.sh("true").exits(h.t, 0) // This makes the files that a chroot's devices are mounted on.
	if h.has("/etc/systemd/system/" + checkinUnit) {
		h.startUnit(checkinUnit).exits(h.t, 0)
	}
	return r
}

// expectSameBoots boots the config directly and through the pointer, and fails the test at any difference.
// It returns what the direct boots left behind.
func (tr trial) expectSameBoots(t testing.TB, pointer string) (direct twoBoots) {
	t.Helper()
	direct = tr.bootTwice(t, tr.config)
	pointed := tr.bootTwice(t, pointer)
	for i := range direct {
		for _, key := range differences(direct[i], pointed[i]) {
			t.Errorf("after boot %d, %s\n  directly:\n%s\n  through the pointer:\n%s",
				i+1, key, direct[i].describe(key), pointed[i].describe(key))
		}
		if t.Failed() {
			break // The second boot would repeat the first one's differences.
		}
	}
	return direct
}

// expectAllRegistered fails the test unless there are machines, and each has checked in.
func (o operator) expectAllRegistered() {
	o.t.Helper()
	var all []api.Machine
	o.json(&all, "machine", "list")
	equal(o.t, "there is a machine", len(all) > 0, true)
	for _, m := range all {
		equal(o.t, "the state of "+m.Name, m.State, api.StateRegistered)
	}
}

// pointerTo stores the config for a fleet or for one machine, and returns its pointer.
func (o operator) pointerTo(config string, fleet bool, flags ...string) string {
	o.t.Helper()
	if fleet {
		return o.applyFleet(config, flags...)
	}
	return o.create("node", config, flags...)
}
