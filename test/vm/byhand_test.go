//go:build vm && byhand

package vm

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var (
	systemFlag  = flag.String("system", cloudInit12.name, "cloud-init-debian-12, cloud-init-debian-13 or ignition")
	configFlag  = flag.String("config", "", "the absolute path of a config (default: the tests' ordinary one)")
	createFlag  = flag.String("create", "", "more flags for `kindling machine create`, separated by spaces")
	directFlag  = flag.Bool("direct", false, "give the guest the config itself, and no pointer")
	commandFlag = flag.String("command", "true", "one line of shell to run in the guest when the boot has ended")
	consoleFlag = flag.String("console", "", "the absolute path of a link to make to the console, for `tail -F`")
)

// TestByHand boots one config, and prints the console, a command's output and the machine's record.
// It fails if the boot does not end or the command fails.
func TestByHand(t *testing.T) {
	index := slices.IndexFunc(systems, func(s system) bool { return s.name == *systemFlag })
	if index < 0 {
		t.Fatalf("no system is called %s", *systemFlag)
	}
	userData := config{}.render(systems[index])
	if *configFlag != "" {
		userData = readFile(t, *configFlag)
	}
	svc := startService(t, kindlingProgram)
	if !*directFlag {
		userData = svc.newPointer(oneMachine, userData, strings.Fields(*createFlag)...)
	}

	tr := &trial{t: t, guest: newGuest(t, systems[index], userData), service: svc}
	tr.powerOn()
	if *consoleFlag != "" {
		check(t, os.Symlink(tr.lastBoot().consolePath, *consoleFlag))
		defer os.Remove(*consoleFlag)
	}
	tr.awaitIdle()
	output := tr.run(*commandFlag).succeeded(t)
	fmt.Println(terminalCodes.ReplaceAllString(tr.console(), ""))
	fmt.Println(output)
	if !*directFlag {
		fmt.Println(tr.kindling("machine", "show", tr.machineName()).succeeded(t))
	}
}
