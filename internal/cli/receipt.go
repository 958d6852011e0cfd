package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
)

func (a *app) receiptCommand() *cobra.Command {
	cmd := a.remote("receipt NAME", "Show what became of a machine's bundle, and look for it now", func(ctx context.Context, admin *client.Client, args []string) error {
		r, err := admin.Receipt(ctx, args[0])
		if err != nil {
			return err
		}
		if err := a.show(r, func() { a.printReceipt(r) }); err != nil || r.ObjectAbsent || r.Machine.PointerWorks() {
			return err
		}
		return fmt.Errorf("the bundle of %s should be gone and is not: run `kindling doctor`", r.Machine.Name)
	})
	cmd.Long = cmd.Short + ".\n\nIt exits 1 if the bundle is still stored although its pointer no longer works."
	return cmd
}

func (a *app) printReceipt(r api.Receipt) {
	m, found := r.Machine, "STILL STORED"
	if r.ObjectAbsent {
		found = "absent, in every version"
	}
	kept := ""
	if r.FleetObject != "" {
		kept = "STILL STORED as " + r.FleetObject + ", until the fleet has another config or is revoked"
	}
	a.fields(
		"Machine", fmt.Sprintf("%s (%s), %s", m.Name, m.ID, m.State),
		"Created by", m.CreatedBy,
		"Fleet", fleetOf(m),
		"Bundle hash", m.BundleHash,
		"Object", r.Object,
		"Delete confirmed", stamp(m.PurgedAt),
		"Scrub, as reported", scrubOf(m),
		"Live check", found+", at "+stamp(&r.CheckedAt),
		"The fleet's config", kept,
	)
	a.timeline(m)
	var rows [][]string
	for _, c := range r.Copies {
		rows = append(rows, []string{c.Where, c.What})
	}
	a.section("Copies that remain on the machine", rows, "none: nothing fetched the bundle")
}
