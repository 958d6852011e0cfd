package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

// A command that meets a damaged record names it, goes on with the rest, and fails at its end. This file has that,
// and the command that removes such a record.

// noteDamage returns any error but the one with which a listing names its damaged records.
func (a *app) noteDamage(err error) error {
	damage, isDamage := errors.AsType[*client.DamagedError](err)
	if !isDamage {
		return err
	}
	for _, record := range damage.Records {
		a.noteDamaged(record)
	}
	return nil
}

func (a *app) noteDamaged(record api.DiscardRequest) {
	if a.damaged[record] {
		return
	}
	if a.damaged == nil {
		a.damaged = map[api.DiscardRequest]bool{}
	}
	a.damaged[record] = true
	a.reportItemFailure(record.Name, failuref(reasonDamaged,
		"%s has a damaged record: remove it with `kindling discard %s %s`",
		record.Name, record.Kind, shellQuoteIfNeeded(record.Name)))
}

// splitKindAndName reads the words with which a backup and a restore name a damaged record.
func splitKindAndName(text string) api.DiscardRequest {
	kind, name, _ := strings.Cut(text, " ")
	return api.DiscardRequest{Kind: kind, Name: name}
}

// damageError returns nil unless the command has left out a record.
func (a *app) damageError() error {
	if len(a.damaged) == 0 {
		return nil
	}
	return failuref(reasonPartialFailure, "left out %s, and went on with the rest",
		formatCount(len(a.damaged), "damaged record"))
}

func (a *app) discardCommand() *cobra.Command {
	cmd := a.newAdminCommand("discard KIND NAME", "Remove a damaged record, and purge its configs", a.discard)
	cmd.Long = cmd.Short + `.

The listings and kindling doctor name such records. One that can be read is left alone.
Discarding a latch opens it. ` + openLatchRisk
	return cmd
}

func (a *app) discard(ctx context.Context, admin *client.Client, args []string) error {
	record := api.DiscardRequest{Kind: args[0], Name: args[1]}
	if err := admin.Discard(ctx, record); err != nil {
		return err
	}
	return a.printResultOrLinef(record, "the record of %s %s is removed", record.Kind, record.Name)
}
