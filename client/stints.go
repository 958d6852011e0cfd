package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"kindling/api"
)

// This file makes a call in as many requests as the service needs. See [api.CursorHeader].

// callInStints joins the answers with add. A service of an earlier release ignores the header, and gives one.
func callInStints[Answer any](
	ctx context.Context, c *Client, call call, add func(total, part Answer) Answer,
) (Answer, error) {
	var total, none Answer
	call.cursor = api.FirstCursor
	for {
		r, err := c.sendWithRetries(ctx, call)
		part, err := decodeAnswer[Answer](r, err)
		if err != nil {
			return none, err
		}
		if call.cursor == api.FirstCursor {
			total = part
		} else {
			total = add(total, part)
		}
		if r.status != http.StatusAccepted {
			return total, nil
		}
		if r.next == "" {
			return none, fmt.Errorf("%s has done only a part of the work: let every proxy pass on the header %s",
				r.host, api.NextHeader)
		}
		call.cursor = r.next
	}
}

func callNamedInStints[Answer any](
	ctx context.Context, c *Client, name string, call call, add func(total, part Answer) Answer,
) (Answer, error) {
	if err := checkName(name); err != nil {
		var none Answer
		return none, err
	}
	return callInStints(ctx, c, call, add)
}

func keepLast[Answer any](_, last Answer) Answer { return last }

// addFindings keeps one finding for each check: the first that is not OK, if there is one.
func addFindings(total, part api.Diagnosis) api.Diagnosis {
	for _, finding := range part.Findings {
		i := slices.IndexFunc(total.Findings, func(f api.Finding) bool { return f.Check == finding.Check })
		if i < 0 {
			total.Findings = append(total.Findings, finding)
		} else if total.Findings[i].Verdict == api.VerdictOK {
			total.Findings[i] = finding
		}
	}
	return total
}

// addActivity returns the later fleet, with the machines of both.
func addActivity(total, part api.Fleet) api.Fleet {
	if total.Activity == nil || part.Activity == nil {
		return part
	}
	earlier, sum := total.Activity, part.Activity
	sum.Machines = addCounts(earlier.Machines, sum.Machines)
	sum.Outcomes = addCounts(earlier.Outcomes, sum.Outcomes)
	if earlier.Secrets != nil && sum.Secrets != nil {
		sum.Secrets = addSecrets(earlier.Secrets, sum.Secrets)
	}
	return part
}

func addCounts[Key comparable](total, part map[Key]int) map[Key]int {
	if total == nil {
		return part
	}
	for key, count := range part {
		total[key] += count
	}
	return total
}

// These are the service's own bounds.
const (
	maxFleetSecrets    = 1000
	maxSampledMachines = 10
)

func addSecrets(total, part *api.FleetSecrets) *api.FleetSecrets {
	for _, use := range part.List {
		i := slices.IndexFunc(total.List, func(u api.SecretUse) bool { return u.Secret == use.Secret })
		if i < 0 {
			total.List = append(total.List, use)
		} else {
			total.List[i].Versions = addVersions(total.List[i], use.Versions)
		}
	}
	slices.SortFunc(total.List, func(a, b api.SecretUse) int {
		return cmp.Or(trueLast(a.PerMachine, b.PerMachine), cmp.Compare(a.Secret, b.Secret))
	})
	kept := min(len(total.List), maxFleetSecrets)
	return &api.FleetSecrets{
		List:    total.List[:kept],
		Omitted: total.Omitted + part.Omitted + len(total.List) - kept,
		Failing: addSample(total.Failing, part.Failing),
	}
}

// addVersions keeps the current version first, and the unknown one last.
func addVersions(use api.SecretUse, more []api.VersionUse) []api.VersionUse {
	versions := use.Versions
	for _, added := range more {
		i := slices.IndexFunc(versions, func(v api.VersionUse) bool { return v.Version == added.Version })
		if i < 0 {
			versions = append(versions, added)
		} else {
			versions[i].MachineSample = addSample(versions[i].MachineSample, added.MachineSample)
		}
	}
	slices.SortFunc(versions, func(a, b api.VersionUse) int {
		return cmp.Or(trueLast(a.Version == "", b.Version == ""),
			trueLast(a.Version != use.Current, b.Version != use.Current), cmp.Compare(a.Version, b.Version))
	})
	return versions
}

func addSample(total, part api.MachineSample) api.MachineSample {
	names := slices.Sorted(slices.Values(slices.Concat(total.Machines, part.Machines)))
	return api.MachineSample{Count: total.Count + part.Count, Machines: names[:min(len(names), maxSampledMachines)]}
}

func trueLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
