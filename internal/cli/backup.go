package cli

import (
	"bufio"
	"context"

	"github.com/spf13/cobra"

	"kindling/client"
	"kindling/internal/backup"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := a.newAdminCommand("backup", "Print a backup of the records, while the service runs", a.backUp)
	cmd.Long = cmd.Short + `.

It holds no config, no secret file, no token and no key. The audit trail is not in it: to keep
that too, save what kindling audit --json prints.`
	return cmd
}

func (a *app) backUp(ctx context.Context, admin *client.Client, _ []string) error {
	out := bufio.NewWriter(&a.out)
	w := backup.NewWriter(out)
	for page, err := range admin.Backup(ctx) {
		if err == nil {
			err = w.WritePage(page)
		}
		if err != nil {
			return err
		}
		for _, damaged := range page.Damaged {
			a.noteDamaged(splitKindAndName(damaged))
		}
	}
	records, err := w.End()
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		a.stderrLinef("saved %s", formatCount(records, "record"))
	}
	return err
}
