//go:build vm

package vm

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The image's own units print these on the console.
const (
	bootEnded      = "guest: boot ended"
	ignitionIsDone = "guest: Ignition is done"
)

var (
	shellExit     = regexp.MustCompile(`\ntest-shell: exit (\d+)\n$`)
	terminalCodes = regexp.MustCompile("\x1b\\[[0-9;?!]*[A-Za-z]|[\x1b\r]")
)

// guest is one virtual machine. A change to its fields takes effect at its next boot.
type guest struct {
	t      *testing.T
	system system
	disk   disk

	userData        string
	uuid            string
	instanceID      string
	sshKey          string // the key that the platform gives to cloud-init
	kernelArguments []string
	tpm             softwareTPM // empty for none

	boots []*boot
}

// boot is one run of QEMU.
type boot struct {
	*process
	startedAt   time.Time
	consolePath string
	shellPath   string // the file that has the test shell's output, and QEMU's own
	shellInput  io.Writer
}

// newGuest makes a guest that is off and has never booted. If the test fails, it prints the guest's consoles.
func newGuest(t *testing.T, s system, userData string) *guest {
	t.Helper()
	g := &guest{
		t: t, system: s, disk: copyDisk(t, s.file("disk")),
		userData: userData, uuid: "11111111-1111-4111-8111-111111111111", instanceID: "first-instance",
	}
	if s.ignition {
		// With no such file, systemd takes this for a first boot, and enables the units that Ignition has preset.
		g.disk.remove("/etc/machine-id")
	}
	t.Cleanup(func() {
		if t.Failed() {
			g.logConsoles()
		}
		for _, b := range g.boots {
			b.kill()
		}
	})
	return g
}

func (g *guest) powerOn() {
	g.t.Helper()
	prefix := fmt.Sprintf("%s.boot-%d", g.disk.path, len(g.boots)+1)
	b := &boot{consolePath: writeFile(g.t, prefix+".console", ""), shellPath: prefix + ".shell"}
	output, err := os.Create(b.shellPath)
	check(g.t, err)
	defer output.Close()
	cmd := g.qemuCommand(b.consolePath)
	cmd.Stdout, cmd.Stderr = output, output
	b.shellInput, err = cmd.StdinPipe()
	check(g.t, err)
	b.startedAt = time.Now()
	b.process = startProcess(g.t, cmd)
	g.boots = append(g.boots, b)
}

func (g *guest) lastBoot() *boot { return g.boots[len(g.boots)-1] }

func (g *guest) cutPower() { g.lastBoot().kill() }

// shutDown ends the boot in order, so that everything reaches the disk.
func (g *guest) shutDown() {
	g.t.Helper()
	g.send("systemctl poweroff")
	g.awaitPowerOff()
}

func (g *guest) awaitPowerOff() {
	g.t.Helper()
	eventually(g.t, "QEMU to exit", often, g.lastBoot().hasEnded)
}

func (g *guest) console() string { return readFile(g.t, g.lastBoot().consolePath) }

func (g *guest) everPrinted(text string) bool {
	return slices.ContainsFunc(g.boots, func(b *boot) bool {
		return strings.Contains(readFile(g.t, b.consolePath), text)
	})
}

// await waits for something that needs the guest to run, and gives up as soon as it no longer does.
func (g *guest) await(what string, interval time.Duration, happened func() bool) {
	g.t.Helper()
	eventually(g.t, what, interval, func() bool {
		g.t.Helper()
		stopped := g.lastBoot().hasEnded()
		if happened() {
			return true
		}
		if stopped {
			g.t.Fatalf("QEMU exited before %s", what)
		}
		return false
	})
}

func (g *guest) awaitConsole(text string) {
	g.t.Helper()
	g.await(fmt.Sprintf("%q on the console", text), often, func() bool {
		console := g.console()
		if strings.Contains(console, "Kernel panic") || strings.Contains(console, "emergency mode") {
			g.t.Fatalf("the boot failed before it printed %q", text)
		}
		return strings.Contains(console, text)
	})
}

func (g *guest) shellOutput() string { return readFile(g.t, g.lastBoot().shellPath) }

// send gives one line to the guest's test shell, and returns the place at which its output will begin.
func (g *guest) send(line string) int {
	g.t.Helper()
	g.await("the test shell", often, func() bool { return strings.Contains(g.shellOutput(), "test-shell: ready\n") })
	start := len(g.shellOutput())
	_, err := fmt.Fprintln(g.lastBoot().shellInput, line)
	check(g.t, err)
	return start
}

// run runs one line of shell in the guest, as root.
func (g *guest) run(line string) result {
	g.t.Helper()
	start := g.send(line)
	g.await("the end of "+line, often, func() bool { return shellExit.MatchString(g.shellOutput()[start:]) })
	output := g.shellOutput()[start:]
	exit := shellExit.FindStringSubmatch(output)
	code, err := strconv.Atoi(exit[1])
	check(g.t, err)
	return result{code: code, stdout: strings.TrimSuffix(output, exit[0])}
}

// read returns a file's contents, or else cat's complaint.
func (g *guest) read(path string) string {
	g.t.Helper()
	return g.run("cat " + path).stdout
}

func (g *guest) has(path string) bool {
	g.t.Helper()
	return g.run("test -e "+path).code == 0
}

// logConsoles prints the console of every boot. From a guest that still answers, it also prints the logs.
func (g *guest) logConsoles() {
	for i, b := range g.boots {
		g.t.Logf("the console of boot %d:\n%s", i+1, terminalCodes.ReplaceAllString(readFile(g.t, b.consolePath), ""))
	}
	if len(g.boots) == 0 {
		return
	}
	// This does not use run, because a guest that hangs must not hold up the rest of the cleanup.
	const lastLine = "end of the logs\n"
	_, _ = fmt.Fprint(g.lastBoot().shellInput, "systemctl list-jobs | cat; ls -lR /etc/kindling;",
		" journalctl --no-pager -o short-monotonic -u 'kindling*' | cat;",
		" grep -E 'WARNING|ERROR|kindling' /var/log/cloud-init.log | cut -c -240 | tail -n 40; echo ", lastLine)
	deadline := time.Now().Add(time.Minute)
	for time.Now().Before(deadline) && !g.lastBoot().hasEnded() && !strings.Contains(g.shellOutput(), lastLine) {
		time.Sleep(often)
	}
	g.t.Logf("the output of the test shell and of QEMU:\n%s", g.shellOutput())
}
