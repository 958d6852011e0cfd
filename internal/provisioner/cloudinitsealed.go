package provisioner

import (
	_ "embed"
	"fmt"

	"kindling/internal/agent"
)

// A sealed bundle has a part handler of its own, and in the config's place a script that fails. The
// handler takes that script out once cloud-init has the whole config. So the boot fails visibly whatever
// goes wrong, even if the handler cannot run at all.

//go:embed unseal.py
var unsealingHandler string

const failingScriptHeader = "Content-Type: text/x-shellscript; charset=\"us-ascii\"\n" +
	"Content-Disposition: attachment; filename=\"00-000-kindling-sealed\"\n" +
	"X-Kindling-Part: sealed\n"

// failingScript goes on if there is no console.
const failingScript = `#!/bin/sh
message='kindling: this boot ran without its sealed config. The cause is above, and in /var/log/cloud-init-output.log.'
printf '%s\n' "$message" >&2
if [ -w /dev/console ]; then
	printf '%s\n' "$message" 2>/dev/null >/dev/console
fi
exit 1
`

// appendFailingScript appends the part, whose header also tells the handler where the agent stores the config.
func appendFailingScript(out []byte, settings agent.Settings) []byte {
	return fmt.Appendf(out, "%sX-Kindling-State: %s\n\n%s", failingScriptHeader, settings.StateDir(), failingScript)
}
