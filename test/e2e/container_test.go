//go:build e2e

package e2e

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// container is a host that is running, with systemd as its process 1.
type container struct {
	*host
	*daemon // Its log is the console.
	cgroup  string
	pid     string
}

// nspawnScript boots a host. It lays systemd and cloud-init over this computer's /usr, and lets systemd
// see only their units. It uses a control group and a /run of its own.
const nspawnScript = `set -e
root=$1 peers=$2 hierarchy=$3 cgroup=$4
echo $$ >"$cgroup/cgroup.procs"
mount --bind "$hierarchy" /sys/fs/cgroup
mount -t tmpfs tmpfs /run
mount -t overlay overlay -o "ro,lowerdir=$peers/systemd/usr:$peers/cloud-init/usr:/usr" /usr
export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1
units=/etc/systemd/system:/run/systemd/generator.early
units=$units:/peers/systemd/usr/lib/systemd/system:/peers/cloud-init/usr/lib/systemd/system
exec systemd-nspawn --quiet --boot --directory "$root" --machine node --register no --keep-unit --console read-only \
	--link-journal no --resolv-conf off --timezone off \
	--bind-ro /usr --bind-ro /etc/alternatives --bind-ro "$peers:/peers" \
	--setenv "SYSTEMD_UNIT_PATH=$units" \
	--setenv SYSTEMD_GENERATOR_PATH=/peers/cloud-init/usr/lib/systemd/system-generators \
	-- systemd.unit=multi-user.target`

// presets come after Ignition's, and enable only cloud-init and the tests' own units.
const presets = `enable cloud-*.service
enable coreos-*.service
enable kubelet.service
enable join.service
disable *
`

// maskedUnits are turned off, because they would prompt or act on what this computer has installed.
const maskedUnits = `getty.target systemd-firstboot.service systemd-logind.service systemd-sysusers.service
systemd-tmpfiles-setup.service systemd-tmpfiles-setup-dev.service
systemd-update-utmp.service systemd-update-utmp-runlevel.service
systemd-binfmt.service systemd-sysctl.service dev-hugepages.mount sys-fs-fuse-connections.mount`

// newCgroup makes a control group below the tests' own, and returns it with its hierarchy.
func newCgroup(t testing.TB) (hierarchy, cgroup string) {
	t.Helper()
	findmnt := program(nil, "findmnt", "--noheadings", "--types", "cgroup2", "--output", "TARGET")
	mounts := run(t, findmnt).exits(t, 0).stdout
	hierarchy, _, _ = strings.Cut(mounts, "\n")
	_, own, _ := strings.Cut("\n"+readFile(t, "/proc/self/cgroup"), "\n0::")
	cgroup = filepath.Join(hierarchy, strings.TrimSpace(own), "kindling-e2e-"+rand.Text())
	check(t, os.Mkdir(cgroup, 0o755))
	t.Cleanup(func() {
		var groups []string
		check(t, filepath.WalkDir(cgroup, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return err
		}))
		for _, group := range slices.Backward(groups) {
			check(t, os.Remove(group))
		}
	})
	return hierarchy, cgroup
}

// boot starts systemd. The host's first boot applies the presets, as after Ignition.
func (h *host) boot() *container {
	h.t.Helper()
	h.write("/etc/systemd/system-preset/50-image.preset", presets)
	for _, unit := range strings.Fields(maskedUnits) {
		h.write(unitDir+unit, "")
	}
	if !h.has("/etc/cloud") {
		h.write("/etc/cloud/cloud-init.disabled", "")
	}
	h.write("/etc/systemd/system.conf", `[Manager]
ManagerEnvironment=PATH=/usr/sbin:/usr/bin
DefaultEnvironment=PATH=/opt/bin:/usr/sbin:/usr/bin `+strings.Join(h.env, " ")+"\n")
	hierarchy, cgroup := newCgroup(h.t)
	cmd := program(nil, "unshare", "--mount", "sh", "-c", nspawnScript,
		"nspawn", h.root, repoPath(".peers"), hierarchy, cgroup)
	d, err := startDaemon(cmd)
	check(h.t, err)
	c := &container{host: h, daemon: d, cgroup: cgroup}
	h.t.Cleanup(func() {
		c.cutPower()
		if h.t.Failed() {
			h.t.Log("the console:\n" + c.log())
		}
	})
	c.await("systemd", func() bool {
		processes, _ := os.ReadFile(cgroup + "/payload/init.scope/cgroup.procs")
		c.pid, _, _ = strings.Cut(string(processes), "\n")
		return c.pid != "" && c.sh("systemctl show --property Version").code == 0
	})
	return c
}

func (c *container) await(what string, happened func() bool) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		select {
		case <-c.done:
			c.t.Fatalf("the container ended before %s", what)
		default:
		}
		return happened()
	})
}

// cutPower ends every process at once. What they wrote is kept.
func (c *container) cutPower() {
	c.t.Helper()
	check(c.t, os.WriteFile(c.cgroup+"/cgroup.kill", []byte("1"), 0))
	<-c.done
	eventually(c.t, "the container's end", func() bool {
		events := readFile(c.t, c.cgroup+"/cgroup.events")
		return strings.Contains(events, "populated 0")
	})
}

// sh runs a script beside systemd.
func (c *container) sh(script string) result {
	c.t.Helper()
	return run(c.t, program(nil, "nsenter", "--target", c.pid, "--mount", "--pid", "--uts", "sh", "-c", script))
}

// state returns a unit's state, such as "active".
func (c *container) state(unit string) string {
	c.t.Helper()
	return strings.TrimSpace(c.sh("systemctl is-active " + unit).stdout)
}

// awaitIdle waits until systemd has no job and the agent's background work is over. It returns
// the units that failed.
func (c *container) awaitIdle() (failed string) {
	c.t.Helper()
	c.await("the end of the boot", func() bool {
		jobs := c.sh("systemctl list-jobs --no-legend").exits(c.t, 0).stdout
		isBusy := c.state(finishUnit) == "active" || c.state(outcomeUnit) == "active"
		return jobs == "" && c.state("multi-user.target") == "active" && !isBusy
	})
	listing := c.sh("systemctl list-units --failed --plain --no-legend | cut -d ' ' -f 1").exits(c.t, 0)
	return strings.TrimSpace(listing.stdout)
}
