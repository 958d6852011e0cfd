package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

// maxKeepFile has room for the IDs of 200,000 TPMs.
const maxKeepFile = 16 << 20

type latchPrune struct {
	*app
	olderThan time.Time
	keepPath  string
	dryRun    bool
	yes       bool
}

func (a *app) latchPruneCommand() *cobra.Command {
	c := &latchPrune{app: a}
	cmd := a.newAdminCommand("prune", "Open the old latches of machines that are deleted", c.run)
	cmd.Long = cmd.Short + ".\n\n" + openLatchRisk + `
So list the running instances in --keep. A latch also stays if its machine still has a record, or
if its age is unknown.`
	addPastTimeFlag(cmd, &c.olderThan, "older-than",
		"only latches taken before then: an age like 30d, a date or a time")
	markRequired(cmd, "older-than")
	cmd.Flags().StringVar(&c.keepPath, "keep", "", "keep the latches of the instances whose IDs are in this `FILE`")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "list the latches and open none")
	addYesFlag(cmd, &c.yes)
	return cmd
}

func (c *latchPrune) run(ctx context.Context, admin *client.Client, _ []string) error {
	live, err := c.readLiveInstances()
	if err != nil {
		return err
	}
	all, err := collectLatches(ctx, admin)
	if err := c.noteDamage(err); err != nil {
		return err
	}
	latches := c.chooseLatches(all, live)
	if c.dryRun {
		c.stderrLinef("would open %s", formatCount(len(latches), "latch"))
		return c.printResult(latches, func() { c.printLatchTable(latches) })
	}
	if !c.yes && len(latches) > 0 {
		c.stderrLinef("%s", openLatchRisk)
		question := fmt.Sprintf("Open %s at %s?", formatCount(len(latches), "latch"), admin.Endpoint())
		if err := c.confirm(ctx, question); err != nil {
			return err
		}
	}
	opened, openErr := c.openAll(ctx, admin, latches)
	printErr := c.printResultOrLinef(opened, "opened %s", formatCount(len(opened), "latch"))
	return errors.Join(printErr, openErr)
}

// readLiveInstances returns the set of instances in --keep, which is empty without that flag.
func (c *latchPrune) readLiveInstances() (map[string]bool, error) {
	if c.keepPath == "" {
		return nil, nil
	}
	if c.keepPath == stdinPath && !c.yes && !c.dryRun {
		return nil, usageErrorf("--keep - takes standard input, so no question can be answered: add --yes or --dry-run")
	}
	instances, err := c.readList(c.keepPath, maxKeepFile, checkInstanceID)
	if err != nil {
		return nil, fmt.Errorf("--keep: %w", err)
	}
	live := map[string]bool{}
	for _, instance := range instances {
		// A comma may be part of an oidc instance's ID, or may separate it from more. Both readings are kept.
		live[instance] = true
		for part := range strings.SplitSeq(instance, ",") {
			live[part] = true
		}
	}
	return live, nil
}

// chooseLatches returns the latches to open, and says how many stay for each reason.
func (c *latchPrune) chooseLatches(all []api.Latch, live map[string]bool) []api.Latch {
	isLive := func(l api.Latch) bool { return live[l.Instance] }
	if len(live) > 0 && len(all) > 0 && !slices.ContainsFunc(all, isLive) {
		c.printWarnings([]string{"no instance in --keep has a latch: compare the file with `kindling latch list`"})
	}
	latches := slices.Clone(all)
	for _, reason := range []struct {
		text    string
		applies func(api.Latch) bool
	}{
		{"listed in --keep", isLive},
		{"whose machine still has a record", func(l api.Latch) bool { return l.MachineExists }},
		{"of unknown age", func(l api.Latch) bool { return l.LatchedAt == nil }},
		{"not old enough", func(l api.Latch) bool { return l.LatchedAt.After(c.olderThan) }},
	} {
		before := len(latches)
		latches = slices.DeleteFunc(latches, reason.applies)
		if len(latches) < before {
			c.stderrLinef("keeping %s %s", formatCount(before-len(latches), "latch"), reason.text)
		}
	}
	return latches
}

func (c *latchPrune) openAll(ctx context.Context, admin *client.Client, latches []api.Latch) ([]api.Latch, error) {
	return bulk[api.Latch]{
		noun:   "latch",
		nameOf: func(l api.Latch) string { return l.Instance },
		act: func(l api.Latch) error {
			// The ID protects a latch that was opened and taken again since the listing.
			_, err := admin.OpenLatch(ctx, api.OpenLatchRequest{Instance: l.Instance, MachineID: l.MachineID})
			return err
		},
		hasChanged: client.IsNotFound,
	}.run(c.app, latches)
}
