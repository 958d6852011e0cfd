package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kindling/internal/naming"
	"kindling/internal/service"
	"kindling/internal/store"
)

// This file has the checks that read every record or every object. They run one after the other, in one stint.

func (e *examination) scanEverything(ctx context.Context) []Finding {
	damage, err := e.service.Repairs.FindDamage(ctx)
	isUnfinished := errors.Is(err, service.ErrUnfinished)
	if isUnfinished {
		err = nil
	}
	checks := []check{
		{"records", func(context.Context) (Finding, error) { return damagedRecords(damage.Records), err }},
		{"stored configs", func(context.Context) (Finding, error) { return lostConfigs(damage), err }},
	}
	if !isUnfinished {
		checks = append(checks, check{"orphaned objects", e.checkOrphans})
	}
	var findings []Finding
	for _, c := range checks {
		findings = append(findings, c.finding(ctx))
	}
	return findings
}

func damagedRecords(damaged []*store.DamagedError) Finding {
	if len(damaged) == 0 {
		return passed("each can be read")
	}
	var names []string
	for _, record := range damaged {
		names = append(names, string(record.Kind)+" "+record.Name)
	}
	_, firstFix, _ := strings.Cut(damaged[0].Error(), "is damaged: ")
	return failed("the record of "+naming.Summarize(names)+" is damaged", "restore a backup, or "+firstFix)
}

func lostConfigs(damage service.Damage) Finding {
	var details, fixes []string
	if fleets := damage.Configs; len(fleets) > 0 {
		details = append(details, "the store has lost the config of fleet "+naming.Summarize(fleets))
		fixes = append(fixes,
			"apply the same config again, with the options that `kindling fleet show "+fleets[0]+"` lists")
	}
	if fleets := damage.Unapplied; len(fleets) > 0 {
		details = append(details, "fleet "+naming.Summarize(fleets)+" was restored and has no config to boot from")
		fixes = append(fixes, "apply fleet "+fleets[0]+" again with its config and options "+
			"and put the new pointer into user data, or delete the fleet")
	}
	if len(damage.Bundles) > 0 {
		details = append(details, "the store has lost the bundle of machine "+naming.Summarize(damage.Bundles))
		fixes = append(fixes, "repeat each machine's create, which keeps its pointer, or revoke it")
	}
	if len(details) == 0 {
		return passed("each fleet and each waiting machine has its own")
	}
	return failed(strings.Join(details, ", and "), strings.Join(fixes, "; "))
}

func (e *examination) checkOrphans(ctx context.Context) (Finding, error) {
	orphans, err := e.service.Purger.Orphans(ctx)
	if err != nil && !errors.Is(err, service.ErrUnfinished) {
		return Finding{}, err
	}
	orphans = slices.DeleteFunc(orphans, func(key string) bool { return strings.HasPrefix(key, service.ProbePrefix) })
	if len(orphans) == 0 {
		return passed("none"), nil
	}
	return failed("no record wants "+naming.Summarize(orphans),
		"run `kindling doctor --fix`, and see whether the events check passes"), nil
}
