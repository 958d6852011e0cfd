//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kindling/api"
)

// markerEncodings returns the marker, its base64 at each of the three alignments, and the base64 of those.
func markerEncodings() []string {
	all := []string{marker}
	for range 2 {
		for _, text := range slices.Clone(all) {
			for skip := range 3 {
				whole := text[skip:][:len(text[skip:])/3*3]
				all = append(all, base64.StdEncoding.EncodeToString([]byte(whole)))
			}
		}
	}
	return all
}

// filesWithMarker searches the folders that cloud-init writes to. It finds the marker however lines are wrapped.
func (h *host) filesWithMarker() (paths []string) {
	h.t.Helper()
	unwrap := strings.NewReplacer("\n", "", "\r", "", " ", "", `\n`, "", `\r`, "")
	wanted := markerEncodings()
	for _, dir := range []string{"/var", "/run", "/tmp", "/etc/kindling"} {
		check(h.t, filepath.WalkDir(h.root+dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				text := unwrap.Replace(readFile(h.t, path))
				if slices.ContainsFunc(wanted, func(spelling string) bool { return strings.Contains(text, spelling) }) {
					paths = append(paths, strings.TrimPrefix(path, h.root))
				}
			}
			return err
		}))
	}
	return paths
}

// lastCommand runs after the check-in. It prints the marker, gives a scrub time to start, and then
// writes "intact" to /seen if none has.
const lastCommand = "echo " + marker + "; sleep 2; " +
	"test -s /var/lib/cloud/instance/user-data.txt.i && echo intact >>/seen"

const scrubbedConfig = "#cloud-config\nbootcmd: ['echo " + marker + " >>/boots']\nruncmd: ['" + lastCommand + "']\n"

// scrubbedMIME names its per-boot parts in each way that mail allows.
func scrubbedMIME() string {
	const script = "#!/bin/sh\necho " + marker + " >>/boots\n"
	var parts string
	for _, header := range []string{
		"",
		"Content-Disposition: attachment; filename=bare.sh\n",
		"Content-Disposition: attachment;\n filename=\"dir/two words.sh\"\n",
	} {
		parts += "--user\nContent-Type: text/x-shellscript-per-boot\n" + header + "\n" + script
	}
	message := userMIME("base64", base64.StdEncoding.EncodeToString([]byte(scrubbedConfig)))
	return strings.Replace(message, "--user--", parts+"--user--", 1)
}

func (s *stack) expectScrubbed(name, outcomes string) api.Receipt {
	s.t.Helper()
	var receipt api.Receipt
	s.json(&receipt, "machine", "receipt", name)
	var timeline []string
	for _, e := range receipt.Machine.Timeline {
		if e.Type == api.EventScrubbed {
			timeline = append(timeline, e.Detail)
		}
	}
	equal(s.t, "the scrubs in the timeline", strings.Join(timeline, ", "), outcomes)
	return receipt
}

func TestScrubLeavesNoCopyAfterCloudInit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, config string
		fleet        bool
		boots        int // lines in /boots
	}{
		{"cloud-config", scrubbedConfig, false, 1},
		{"script", "#!/bin/sh\necho >>/boots\n" + lastCommand + "\n", false, 1},
		{"MIME", scrubbedMIME(), false, 4},
		{"fleet", scrubbedConfig, true, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			h := newHost(t)
			var pointer string
			if c.fleet {
				pointer = s.applyFleet(c.config, "--scrub", "filesystem")
			} else {
				pointer = s.create("node", c.config, "--scrub", "filesystem")
			}
			writeFile(t, h.root+"/var/lib/cloud/scripts/per-boot/image.sh", "#!/bin/sh\necho boot >>/image\n", 0o755)
			h.cloudInit(pointer).exits(t, 0)
			equal(t, "what the last command saw", h.read("/seen"), "intact\n")
			equal(t, "copies", fmt.Sprint(h.filesWithMarker()), "[]")
			receipt := s.expectScrubbed(s.onlyMachine().Name, "filesystem: done")
			left := fmt.Sprint(receipt.Copies)
			equal(t, "the receipt names cloud-init's copies", strings.Contains(left, "/var/lib/cloud"), false)

			before := s.gateway.requests.Load()
			h.cloudInit(pointer).exits(t, 0)
			h.startUnit(checkinUnit).exits(t, 0)
			h.startUnit(finishUnit).exits(t, 0)
			equal(t, "requests in the next boot", s.gateway.requests.Load()-before, 0)
			contains(t, "cloud-init's result", h.read("/var/lib/cloud/data/result.json"), `"errors": []`)
			for line := range strings.Lines(h.read("/var/log/cloud-init.log")) {
				if strings.Contains(line, "[WARNING]") || strings.Contains(line, "[ERROR]") {
					t.Errorf("the next boot logged %s", line)
				}
			}
			equal(t, "runs of the config's commands", strings.Count(h.read("/boots"), "\n"), c.boots)
			equal(t, "runs of the image's own script", h.read("/image"), "boot\nboot\n")
			equal(t, "copies after the next boot", fmt.Sprint(h.filesWithMarker()), "[]")
		})
	}
}

func TestWithoutScrubTheSearchFindsTheCopies(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	h := newHost(t)
	pointer := s.create("node", scrubbedMIME())
	h.cloudInit(pointer).exits(t, 0)
	found := strings.Join(h.filesWithMarker(), "\n")
	for _, name := range []string{
		"user-data.txt.i", "cloud-config.txt", "obj.pkl", "urlcache/", "scripts/runcmd",
		"per-boot/bare.sh", "per-boot/twowords.sh", "cloud-init-output.log",
	} {
		contains(t, "the copies", found, name)
	}
	contains(t, "the receipt", fmt.Sprint(s.expectScrubbed("node", "").Copies), "/var/lib/cloud")

	for shift := range 3 {
		h.write("/tmp/wrapped", strings.Repeat("x", shift)+marker)
		text := run(t, program(nil, "base64", "--wrap", "10", h.root+"/tmp/wrapped")).exits(t, 0).stdout
		h.write("/tmp/wrapped", text)
		wrappedIsFound := slices.Contains(h.filesWithMarker(), "/tmp/wrapped")
		equal(t, fmt.Sprint("the marker is found at offset ", shift), wrappedIsFound, true)
	}
}

// rpctool stands in for vmware-rpctool. It keeps each guestinfo key as a file in /vm.
const rpctool = `verb=${1%% *} rest=${1#* }
case $verb in
info-get) cat "/vm/$rest" ;;
info-set) [ ! -e /vm/locked ] && printf %s "${rest#* }" >"/vm/${rest%% *}" ;;
*) exit 2 ;;
esac`

func TestScrubClearsIgnitionsCacheAndGuestinfo(t *testing.T) {
	t.Parallel()
	const key = "/vm/guestinfo.ignition.config.data"
	s := newStack(t)
	h := s.createAndIgnite("node", "--scrub", "filesystem,guestinfo")
	h.write("/run/ignition.json", ignitionConfig("3.3.0"))
	h.install("vmware-rpctool", rpctool)
	for _, path := range []string{key, key + ".encoding", "/vm/guestinfo.userdata", "/vm/locked"} {
		h.write(path, "set")
	}
	h.startUnit(checkinUnit).exits(t, 0)
	receipt := s.expectScrubbed("node", "")
	contains(t, "the receipt before the scrub", fmt.Sprint(receipt.Copies), "/run/ignition.json")
	h.startUnit(finishUnit).exits(t, 0)
	equal(t, "copies", fmt.Sprint(h.filesWithMarker()), "[]")
	equal(t, "Ignition's cache exists", h.has("/run/ignition.json"), false)
	receipt = s.expectScrubbed("node", "filesystem: done, guestinfo: failed")
	contains(t, "the receipt after a failure", fmt.Sprint(receipt.Copies), "guestinfo")

	check(t, os.Remove(h.root+"/vm/locked"))
	h.startUnit(finishUnit).exits(t, 0)
	values := h.read(key) + h.read("/vm/guestinfo.userdata") + strings.TrimSpace(h.read(key+".encoding"))
	equal(t, "the keys", values, "------")
	receipt = s.expectScrubbed("node", "filesystem: done, guestinfo: failed, guestinfo: done")
	left := fmt.Sprint(receipt.Copies)
	namesScrubbed := strings.Contains(left, "guestinfo") || strings.Contains(left, "ignition.json")
	equal(t, "the receipt names a scrubbed place", namesScrubbed, false)

	elsewhere := s.createAndIgnite("elsewhere", "--scrub", "guestinfo")
	elsewhere.install("vmware-rpctool", rpctool)
	elsewhere.startUnit(finishUnit).exits(t, 0)
	s.expectScrubbed("elsewhere", "guestinfo: absent")
}
