package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"kindling/api"
	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

const (
	// overdueAfter allows for a few missed sweeps.
	overdueAfter    = 5 * time.Minute
	maxEventTimeout = 20 * time.Second
	// probeName is a name under which no record with the probe's random ID can exist.
	probeName = "kindling-doctor-probe"
)

func ok(format string, args ...any) api.Finding {
	return api.Finding{Verdict: api.OK, Detail: fmt.Sprintf(format, args...)}
}

func failed(detail, fix string) api.Finding {
	return api.Finding{Verdict: api.Failed, Detail: detail, Fix: fix}
}

func warning(detail, fix string) api.Finding {
	return api.Finding{Verdict: api.Warning, Detail: detail, Fix: fix}
}

// Diagnose checks what only the service can see. A check that cannot be made is a failed one.
func (s *Service) Diagnose(ctx context.Context, req api.Diagnose) (api.Diagnosis, error) {
	patience := cmp.Or(time.Duration(req.EventTimeout), 15*time.Second)
	if patience > maxEventTimeout {
		return api.Diagnosis{}, refusal.New(refusal.InvalidRequest, "--event-timeout is at most %s", maxEventTimeout)
	}
	// Several checks need these, and share one read.
	ring := sync.OnceValues(func() (token.Ring, error) { return s.keys.Load(ctx) })
	fleets := sync.OnceValues(func() ([]*fleet.Fleet, error) { return s.activeFleets(ctx) })
	type check struct {
		name string
		run  func(context.Context) (api.Finding, error)
	}
	checks := []check{
		{"key ring", func(context.Context) (api.Finding, error) { return checkRing(ring()) }},
		{"sweep", s.checkSweep},
		{"overdue purges", s.checkOverdue},
		{"orphaned objects", s.checkOrphans},
		{"fleets", func(ctx context.Context) (api.Finding, error) { return s.checkFleets(ctx, ring, fleets) }},
		{"events", func(ctx context.Context) (api.Finding, error) { return s.checkEvents(ctx, patience) }},
	}
	if s.Settings != nil {
		checks = append(checks, check{"bucket versioning", s.checkVersioning}, check{"bucket lifecycle", s.checkLifecycle})
	}
	var roles []string
	if s.Region != "" {
		checks = append(checks, check{"required roles", func(ctx context.Context) (_ api.Finding, err error) {
			roles, err = s.requiredRoles(ctx, fleets)
			return ok("%d in use", len(roles)), err
		}})
	}
	findings := make([]api.Finding, len(checks))
	_, err := s.forEach(ctx, len(checks), func(i int) (err error) {
		if findings[i], err = checks[i].run(ctx); err != nil {
			findings[i] = failed("could not be checked: "+err.Error(),
				"if access was denied, look for a bucket, key or organization policy that overrides the admin function's role")
		}
		findings[i].Check = checks[i].name
		return nil
	})
	return api.Diagnosis{Findings: findings, RequiredRoles: roles}, err
}

func (s *Service) activeFleets(ctx context.Context) (active []*fleet.Fleet, err error) {
	err = s.fleets().each(ctx, "", func(f *fleet.Fleet) {
		if f.State() == api.FleetActive {
			active = append(active, f)
		}
	})
	return active, err
}

// maxRoleSearch bounds how many waiting machines are read for their roles.
const maxRoleSearch = 1000

func (s *Service) requiredRoles(ctx context.Context, fleets func() ([]*fleet.Fleet, error)) ([]string, error) {
	waiting, err := s.Records.Due(ctx, s.machines().kind, s.now().Add(machine.MaxTTL))
	if err != nil {
		return nil, err
	}
	roles := make([]string, min(len(waiting), maxRoleSearch))
	_, err = s.forEach(ctx, len(roles), func(i int) error {
		sl, err := s.machines().get(ctx, waiting[i])
		if err == nil && sl.Record != nil {
			roles[i] = sl.Record.Role
		}
		return err
	})
	active, errFleets := fleets()
	for _, f := range active {
		roles = append(roles, f.Options.RequireRole)
	}
	slices.Sort(roles)
	return slices.DeleteFunc(slices.Compact(roles), func(role string) bool { return role == "" }), cmp.Or(err, errFleets)
}

func checkRing(ring token.Ring, err error) (api.Finding, error) {
	if err != nil {
		return api.Finding{}, err
	}
	return ok("key %s is current, of %d", ring.Current().ID, len(ring)), nil
}

func (s *Service) checkSweep(ctx context.Context) (api.Finding, error) {
	sl, err := s.heartbeats().get(ctx, sweepHeartbeat)
	const fix = "enable the stack's PurgeSweep rule in EventBridge, and read the purge function's log"
	switch {
	case err != nil:
		return api.Finding{}, err
	case sl.Record == nil:
		return failed("it has never run", "just after a deploy, wait a minute; otherwise "+fix), nil
	case s.now().Sub(sl.Record.At) > overdueAfter:
		return failed("it last ran at "+sl.Record.At.Format(time.RFC3339), fix), nil
	default:
		return ok("it is running"), nil
	}
}

func (s *Service) checkOverdue(ctx context.Context) (api.Finding, error) {
	var overdue []string
	for _, sweeper := range s.sweepers() {
		names, err := s.Records.Due(ctx, sweeper.kind, s.now().Add(-overdueAfter))
		if err != nil {
			return api.Finding{}, err
		}
		overdue = append(overdue, names...)
	}
	if len(overdue) > 0 {
		return failed(fmt.Sprintf("%s: more than %s late", some(overdue), api.Duration(overdueAfter)),
			"search the purge function's log for \"purge overdue\"; a policy that denies s3:DeleteObject is the usual cause"), nil
	}
	return ok("none"), nil
}

func (s *Service) checkOrphans(ctx context.Context) (api.Finding, error) {
	var orphans []string
	err := s.eachObject(ctx, func(key string) (bool, error) {
		if orphaned, err := s.orphaned(ctx, key); err != nil || !orphaned {
			return false, err
		}
		return store.Exists(ctx, s.Objects, key) // it may have been listed just before its purge
	}, func(key string, orphan bool) {
		if orphan {
			orphans = append(orphans, key)
		}
	})
	if len(orphans) > 0 {
		return failed("no record wants "+some(orphans), "run `kindling doctor --fix`, and see whether the events check passes"), err
	}
	return ok("none"), err
}

// orphaned reports whether no record answers for an object of Kindling's. One whose purge is only
// due is no orphan: the check of overdue purges tells whether it is late.
func (s *Service) orphaned(ctx context.Context, key string) (bool, error) {
	if name, id, ok := fleet.ParseRevisionKey(key); ok {
		sl, err := s.fleets().get(ctx, name)
		return err == nil && (sl.Record == nil || !slices.ContainsFunc(sl.Record.Revisions, func(r fleet.Revision) bool { return r.ID == id })), err
	}
	name, id, ours := machine.ParseObjectKey(machine.BundlePrefix, key)
	if !ours || name == probeName {
		return false, nil
	}
	sl, err := s.machines().get(ctx, name)
	return err == nil && (sl.Record == nil || sl.Record.ID != id || !sl.Record.PurgedAt.IsZero()), err
}

// checkFleets finds what would fail, or hold up, the next machine of each fleet.
func (s *Service) checkFleets(ctx context.Context, keys func() (token.Ring, error), fleets func() ([]*fleet.Fleet, error)) (api.Finding, error) {
	ring, err := keys()
	if err != nil {
		return api.Finding{}, err
	}
	active, err := fleets()
	var keyless, empty, full []string
	for _, f := range active {
		if _, ok := ring.Find(f.Generation().KeyID); !ok {
			keyless = append(keyless, f.Name)
		}
		stored, errStored := store.Exists(ctx, s.Objects, f.RevisionKey(*f.Current()))
		if !stored {
			empty = append(empty, f.Name)
		}
		isFull, errFull := s.isFull(ctx, counterName(f, s.now(), places), f.Limit)
		if isFull {
			full = append(full, f.Name)
		}
		err = cmp.Or(err, errStored, errFull)
	}
	switch {
	case len(keyless) > 0:
		return failed("the ring has lost the key of "+some(keyless), "restore the ring's previous version, or run `kindling fleet rotate`"), err
	case len(empty) > 0:
		return failed("the store has lost the config of "+some(empty), "run the same `kindling fleet apply` again"), err
	case len(full) > 0:
		return warning("this hour's limit is used up for "+some(full), "see `kindling fleet show`; if the machines are yours, raise --limit"), err
	default:
		return ok("%d active", len(active)), err
	}
}

// checkEvents writes an object that no record wants, and sees whether the event removes it.
func (s *Service) checkEvents(ctx context.Context, patience time.Duration) (api.Finding, error) {
	id, err := s.newID()
	if err != nil {
		return api.Finding{}, err
	}
	key := (&machine.Machine{Name: probeName, ID: id}).BundleKey()
	if err := s.Objects.Put(ctx, key, []byte("kindling doctor\n")); err != nil {
		return api.Finding{}, err
	}
	for end := time.Now().Add(patience); ; time.Sleep(min(250*time.Millisecond, patience)) {
		if stored, err := store.Exists(ctx, s.Objects, key); err != nil || !stored {
			return ok("an object that no record wants was deleted"), err
		}
		if time.Now().After(end) {
			return failed(fmt.Sprintf("an object that no record wants was still there after %s", patience),
				"turn on the bucket's EventBridge notifications, which take five minutes to start, and enable the stack's PurgeObjectCreated rule",
			), s.Objects.Delete(ctx, key)
		}
	}
}

func (s *Service) checkVersioning(ctx context.Context) (api.Finding, error) {
	if versioned, err := s.Settings.Versioned(ctx); err != nil || !versioned {
		return ok("off"), err
	}
	return warning("the bucket keeps versions: a purge deletes them all, but not replicas, backups or locked objects",
		"keep replication, backup and Object Lock away from machines/ and fleets/, or use an unversioned bucket"), nil
}

func (s *Service) checkLifecycle(ctx context.Context) (api.Finding, error) {
	rules, err := s.Settings.Expiries(ctx)
	if err != nil {
		return api.Finding{}, err
	}
	versioned, err := s.Settings.Versioned(ctx)
	least := int((machine.MaxTTL+machine.MaxWindow)/(24*time.Hour)) + 1
	fix := fmt.Sprintf("give the bucket one rule for the prefix machines/ that expires objects after %d days and noncurrent versions after 1", least)
	var current, noncurrent bool
	for _, rule := range rules {
		for _, prefix := range objectPrefixes {
			overlaps := strings.HasPrefix(prefix, rule.Prefix) || strings.HasPrefix(rule.Prefix, prefix)
			if overlaps && rule.Days > 0 && (rule.Days < least || prefix != machine.BundlePrefix) {
				return failed(fmt.Sprintf("a rule expires or archives objects under %s after %d days, while they may be needed", prefix, rule.Days),
					"narrow that rule, and "+fix), err
			}
		}
		if strings.HasPrefix(machine.BundlePrefix, rule.Prefix) && !rule.Partial {
			current, noncurrent = current || rule.Days > 0, noncurrent || rule.Noncurrent
		}
	}
	if !current || versioned && !noncurrent {
		return failed("no rule is the last resort for a bundle that every purge missed", fix), err
	}
	return ok("machines/ has its last-resort rule"), err
}
