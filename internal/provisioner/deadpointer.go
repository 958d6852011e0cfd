package provisioner

import (
	"fmt"
	"strings"
)

// cloudInitUserAgent begins the User-Agent of every request that cloud-init makes.
const cloudInitUserAgent = "Cloud-Init/"

// deadPointerScript takes the message as one quoted word. It goes on if there is no console.
const deadPointerScript = `#!/bin/sh
# Kindling refused this machine's pointer, and sent this script in place of the config.
message=%s
printf '%%s\n' "$message" >&2
if [ -w /dev/console ]; then
	printf '%%s\n' "$message" 2>/dev/null >/dev/console
fi
exit 1
`

// NeedsDeadPointerScript reports whether a client must be refused with a script, and not with an
// error. An error from an include aborts cloud-init's whole init stage, so the machine would get no
// SSH keys, and nobody could log in to see why.
func NeedsDeadPointerScript(userAgent string) bool {
	return strings.HasPrefix(userAgent, cloudInitUserAgent)
}

// DeadPointerScript returns user data that prints why a pointer was refused, and fails the boot. The
// image's own modules still run.
func DeadPointerScript(reason, detail string) string {
	message := fmt.Sprintf("kindling: the pointer was refused (%s), so the config was not applied: %s", reason, detail)
	return fmt.Sprintf(deadPointerScript, quoteForShell(printableASCII(message)))
}

// printableASCII replaces what a console could take as a command, or cloud-init could corrupt.
func printableASCII(text string) string {
	return strings.Map(func(c rune) rune {
		if c < ' ' || c > '~' {
			return '?'
		}
		return c
	}, text)
}

func quoteForShell(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
