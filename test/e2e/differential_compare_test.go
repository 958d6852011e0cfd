//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// This file compares what two boots left behind. The lists at its top are all that may differ.

// kindlingsFiles are the files that a pointer may add.
var kindlingsFiles = anyPath(
	`/etc/kindling`,
	`/etc/systemd/system/([^/]+/)?kindling-[^/]+`,
	`/var/log/kindling\.log`,
	instanceDir+`/scripts/!kindling-hold`,
)

// privateFolders are where cloud-init keeps its download, the part handlers and the state of this boot.
var privateFolders = anyPath(
	instanceDir+`/(data|handlers)`,
	`/run/cloud-init`,
)

// unreadFiles must exist on both sides, with the same mode and owner. Only their contents may differ.
var unreadFiles = anyPath(
	// These are the user data, cloud-init's copies, and its logs.
	seedDir+`user-data`,
	instanceDir+`/(user-data\.txt|[^/]+\.txt\.i|obj\.pkl)`,
	`/var/log/cloud-init(-output)?\.log`,
	// These say when they were written.
	instanceDir+`/(sem|boot-finished)`,
	`/var/lib/cloud/(sem|data/status\.json)`,
	`/etc/\.ignition-result\.json`,
)

var (
	// kindlingsPresets are the lines that enable the agent's units in Ignition's one file of presets.
	kindlingsPresets = regexp.MustCompile(`(?m)^enable kindling-.*\n`)
	// scriptCount is in the error for a failed script, and counts Kindling's script too.
	scriptCount = regexp.MustCompile(`in \d+ attempted commands`)
)

const (
	instanceDir = `/var/lib/cloud/instances/[^/]+`
	presetFile  = "/etc/systemd/system-preset/20-ignition.preset"
	resultFile  = "/var/lib/cloud/data/result.json"
)

// anyPath matches each path that one of the patterns matches whole, and everything below it.
func anyPath(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)(/|$)`)
}

// snapshot is what a boot left behind. It describes each file under its path, and the rest under the keys below.
type snapshot map[string]string

const (
	exitCodeKey = "the exit code"
	warningsKey = "cloud-init's warnings"
)

// snapshot describes the host after a boot, without what is allowed to differ.
func (h *host) snapshot(boot result) snapshot {
	h.t.Helper()
	s := snapshot{exitCodeKey: fmt.Sprint(boot.code), warningsKey: h.cloudInitWarnings()}
	err := filepath.Walk(h.root, func(file string, info fs.FileInfo, err error) error {
		path := strings.TrimPrefix(file, h.root)
		if err != nil || kindlingsFiles.MatchString(path) || privateFolders.MatchString(path) {
			return err
		}
		contents := h.comparableContents(path, info)
		if path == presetFile && contents == "" {
			return nil
		}
		owner := info.Sys().(*syscall.Stat_t)
		s[path] = fmt.Sprintf("%s %d:%d\n%s", info.Mode(), owner.Uid, owner.Gid, contents)
		return nil
	})
	check(h.t, err)
	return s
}

// comparableContents returns a file's text or a link's target.
func (h *host) comparableContents(path string, info fs.FileInfo) string {
	h.t.Helper()
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(h.root + path)
		check(h.t, err)
		return target
	case !info.Mode().IsRegular(), unreadFiles.MatchString(path):
		return ""
	case path == presetFile:
		return kindlingsPresets.ReplaceAllString(h.read(path), "")
	case path == resultFile:
		return withoutScriptCount(h.read(path))
	}
	return h.read(path)
}

var loggedWarning = regexp.MustCompile(`(?m)\[(WARNING|ERROR|CRITICAL)\]: .*$`)

// cloudInitWarnings returns the first line of each warning and error that cloud-init has logged.
func (h *host) cloudInitWarnings() string {
	h.t.Helper()
	const log = "/var/log/cloud-init.log"
	if !h.has(log) {
		return ""
	}
	return withoutScriptCount(strings.Join(loggedWarning.FindAllString(h.read(log), -1), "\n"))
}

func withoutScriptCount(text string) string {
	return scriptCount.ReplaceAllString(text, "in some attempted commands")
}

// differences returns the keys that two snapshots disagree on, in order.
func differences(a, b snapshot) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(key string) bool { return a[key] == b[key] })
}

// describe returns one entry of the snapshot, indented for a test's message.
func (s snapshot) describe(key string) string {
	text, found := s[key]
	if !found {
		text = "(missing)"
	}
	return "    " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    ")
}
