package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/fleet"
)

func (a *app) fleetCommand() *cobra.Command {
	return group("fleet", "Give many machines one user data, and each its own record",
		a.applyCommand(), a.fleetListCommand(), a.fleetShowCommand(), a.pointerCommand(), a.rotateCommand(),
		a.fleetEndCommand("revoke NAME", "End a fleet's pointers, purge its config, and revoke its machines that have not checked in", "revoked", (*client.Client).RevokeFleet),
		a.fleetEndCommand("delete NAME", "Revoke a fleet and remove its record; its machines' records stay", "deleted", (*client.Client).DeleteFleet),
	)
}

func (a *app) showPointer(p api.FleetPointer, err error) error {
	if err != nil {
		return err
	}
	p.Warnings = allWithFlags(p.Warnings)
	a.warn(p.Warnings)
	a.sayf("fleet %s is at revision %d; this is pointer generation %d", p.Fleet.Name, p.Revision, p.Fleet.Generation)
	return a.show(p, func() { a.write(p.Pointer) })
}

func (a *app) applyCommand() *cobra.Command {
	var d delivery
	var req api.ApplyFleetRequest
	cmd := a.remote("apply NAME", "Create or update a fleet, and print its pointer", func(ctx context.Context, admin *client.Client, args []string) (err error) {
		if req.Config, req.Options, err = a.load(d); err != nil {
			return err
		}
		return a.showPointer(admin.ApplyFleet(ctx, args[0], req))
	})
	cmd.Long = cmd.Short + `.

The flags are the whole of the fleet: one that is left out returns to its default. The pointer
does not change with the config. Whoever can read the pointer can read the config.`
	d.register(cmd)
	templateFlag(cmd, &req.Template)
	cmd.Flags().IntVar(&req.Limit, "limit", fleet.DefaultLimit, "the most new machines in a clock hour; to stop a fleet, revoke it")
	return cmd
}

func templateFlag(cmd *cobra.Command, template *bool) {
	cmd.Flags().BoolVar(template, "template", false, "fill in @@machine.id@@, @@machine.name@@, @@kindling.endpoint@@ and @@checkin.secret@@")
}

func (a *app) pointerCommand() *cobra.Command {
	var asURL bool
	cmd := a.remote("pointer NAME", "Print a fleet's current pointer", func(ctx context.Context, admin *client.Client, args []string) error {
		p, err := admin.FleetPointer(ctx, args[0])
		if asURL && !a.json {
			p.Pointer = p.URL + "\n"
		}
		return a.showPointer(p, err)
	})
	cmd.Flags().BoolVar(&asURL, "url", false, "print only the URL, for a kernel command line, to which iPXE can add &hwid=${uuid}")
	return cmd
}

func (a *app) rotateCommand() *cobra.Command {
	var grace api.Duration
	cmd := a.remote("rotate NAME", "Print a new pointer for a fleet, and end the old ones", func(ctx context.Context, admin *client.Client, args []string) error {
		return a.showPointer(admin.RotateFleet(ctx, args[0], api.RotateFleetRequest{Grace: &grace}))
	})
	cmd.Flags().Var((*durationFlag)(&grace), "grace", "how long the old pointers go on working, at most 30d; 0 also ends boots under way")
	require(cmd, "grace")
	allowBlank(cmd, "grace")
	return cmd
}

func (a *app) fleetEndCommand(use, short, done string, end func(*client.Client, context.Context, string) (api.Fleet, error)) *cobra.Command {
	return a.remote(use, short, func(ctx context.Context, admin *client.Client, args []string) error {
		f, err := end(admin, ctx, args[0])
		if err != nil {
			return err
		}
		return a.show(f, func() { a.printf("fleet %s is %s, and its config purged", f.Name, done) })
	})
}

// listFleets returns every fleet, in the order of their names.
func listFleets(ctx context.Context, admin *client.Client) ([]api.Fleet, error) {
	fleets, err := client.Collect(admin.Fleets(ctx))
	slices.SortFunc(fleets, func(a, b api.Fleet) int { return cmp.Compare(a.Name, b.Name) })
	return fleets, err
}

func (a *app) fleetListCommand() *cobra.Command {
	return a.remote("list", "List fleets", func(ctx context.Context, admin *client.Client, _ []string) error {
		fleets, err := listFleets(ctx, admin)
		if err != nil {
			return err
		}
		return a.show(fleets, func() {
			rows := [][]string{{"NAME", "STATE", "FORMAT", "REVISION", "GENERATION", "LIMIT"}}
			for _, f := range fleets {
				rows = append(rows, []string{f.Name, string(f.State), f.Options.Format, strconv.Itoa(f.Revision), strconv.Itoa(f.Generation), strconv.Itoa(f.Limit)})
			}
			a.table(rows)
		})
	})
}

func (a *app) fleetShowCommand() *cobra.Command {
	return a.remote("show NAME", "Show a fleet: its machines by state, its limit, and recent refusals", func(ctx context.Context, admin *client.Client, args []string) error {
		f, err := admin.Fleet(ctx, args[0])
		if err != nil {
			return err
		}
		return a.show(f, func() { a.describeFleet(f) })
	})
}

func (a *app) describeFleet(f api.Fleet) {
	activity := cmp.Or(f.Activity, &api.Activity{})
	a.fields(
		"Name", f.Name,
		"State", string(f.State),
		"Format", f.Options.Format,
		"Options", describeOptions(f.Options),
		"Machines", describeCounts(activity.Machines),
		"Limit", fmt.Sprintf("%d of %d used this hour", activity.LimitUsed, f.Limit),
	)
	var revisions, pointers, refusals [][]string
	for _, r := range f.Revisions {
		use := "current"
		if r.KeptUntil != nil {
			use = "kept until " + stamp(r.KeptUntil)
		}
		revisions = append(revisions, []string{strconv.Itoa(r.Number), use, "applied " + stamp(&r.CreatedAt) + " by " + r.CreatedBy})
	}
	for _, g := range f.Generations {
		use := "current"
		if g.ExpiresAt != nil {
			use = "works until " + stamp(g.ExpiresAt)
		}
		pointers = append(pointers, []string{strconv.Itoa(g.Number), use, "key " + g.KeyID})
	}
	for _, r := range activity.Refusals {
		n := strconv.Itoa(r.Count)
		if r.Capped {
			n += "+"
		}
		refusals = append(refusals, []string{"hour of " + stamp(&r.Hour), string(r.Reason), n})
	}
	a.section("Revisions", revisions, "none")
	a.section("Pointer generations", pointers, "none")
	a.section("Refusals in the last 24 hours", refusals, "none")
}

func describeOptions(o api.FleetOptions) string {
	words := []string{"--window", o.Window.String()}
	add := func(given bool, more ...string) {
		if given {
			words = append(words, more...)
		}
	}
	add(o.Template, "--template")
	add(o.Approve, "--approve")
	add(o.Cluster != "", "--cluster", o.Cluster)
	add(o.RequireRole != "", "--require-role", o.RequireRole)
	for _, f := range o.SecretFiles {
		add(true, "--secret-file", f.Path+"="+f.Secret)
	}
	add(o.TPM, "--tpm")
	add(len(o.Scrub) > 0, "--scrub", strings.Join(o.Scrub, ","))
	add(o.Proxy != "", "--proxy", o.Proxy)
	add(len(o.NoProxy) > 0, "--no-proxy", strings.Join(o.NoProxy, ","))
	add(o.CA != "", "--ca-file", "...")
	return strings.Join(words, " ")
}
