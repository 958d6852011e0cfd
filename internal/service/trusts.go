package service

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/identity"
	"kindling/internal/machine"
	"kindling/internal/naming"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

const (
	maxTrusts = 1000
	// maxTrustPage keeps a page of the largest trusts within Lambda's 6 MB.
	maxTrustPage = 12
)

// Trust is the stored record of a rule for which instances may check in.
type Trust struct {
	Name string `json:"name"`
	identity.Rule
	UpdatedBy string    `json:"updatedBy"`
	UpdatedAt time.Time `json:"updatedAt"`
	// RestoredAt is set while the trust is as a restore has brought it back.
	RestoredAt time.Time `json:"restoredAt,omitzero"`
}

func newTrustTable(records store.Records) store.Table[Trust] {
	format := func(*Trust) int64 { return store.TrustFormat }
	isWhole := func(name string, t *Trust) bool { return t.Name == name && t.Kind != "" }
	return store.Table[Trust]{Records: records, Kind: "trust", Format: format, IsWhole: isWhole}
}

func errNoTrust(name string) error {
	return refusal.New(refusal.NotFound, "there is no trust %s: `kindling trust list` shows those that exist", name)
}

// Trusts is what operators do with trusts.
type Trusts struct {
	table    store.Table[Trust]
	verifier *identity.Verifier
	machines *machineRecords
	fleets   *fleetRecords
	clock    clock
	log      *slog.Logger
}

// TrustSet is the answer to Set.
type TrustSet struct {
	Trust    *Trust
	IsNew    bool
	Warnings []string
}

// Set creates a trust or replaces its rule. The same rule again changes nothing.
func (s *Trusts) Set(ctx context.Context, caller Caller, name string, rule identity.Rule) (TrustSet, error) {
	rule, err := rule.Normalize()
	if err != nil {
		return TrustSet{}, err
	}
	noteRule(ctx, rule)
	others, err := s.All(ctx)
	if err != nil {
		return TrustSet{}, err
	}
	var before *Trust
	if i := slices.IndexFunc(others, func(t *Trust) bool { return t.Name == name }); i >= 0 {
		before = others[i]
		others = slices.Delete(others, i, i+1)
	}
	if err := checkFitsBeside(others, rule); err != nil {
		return TrustSet{}, err
	}
	slot, err := s.table.Update(ctx, name, func(slot *store.Slot[Trust]) error {
		changes := slot.Record == nil || !reflect.DeepEqual(slot.Record.Rule, rule)
		noteChanges(ctx, changes)
		if changes {
			slot.Record = &Trust{Name: name, Rule: rule, UpdatedBy: caller.Identity, UpdatedAt: s.clock.now()}
		}
		return nil
	})
	if err != nil {
		return TrustSet{}, err
	}
	s.log.InfoContext(ctx, "trust set", "trust", name, "kind", string(rule.Kind))
	set := TrustSet{Trust: slot.Record, IsNew: before == nil, Warnings: warnOfOneInstance(rule)}
	if before != nil {
		set.Warnings = append(set.Warnings, warnOfChangedRule(before.Rule, rule)...)
	}
	return set, nil
}

// checkFitsBeside refuses a rule by which an instance would have a second ID, and with it a second latch.
func checkFitsBeside(others []*Trust, rule identity.Rule) error {
	if len(others) >= maxTrusts {
		return refusal.New(refusal.WrongState, "the service has its limit of %d trusts: delete one first", maxTrusts)
	}
	for _, other := range others {
		if rule.Issuer != "" && other.Issuer == rule.Issuer && !rule.NamesInstancesAs(other.Rule) {
			return refusal.New(refusal.InvalidRequest, "the trust %s has the same issuer and tells instances apart "+
				"in another way, so an instance could check in once by each: use its `kind` and `instanceClaim`",
				other.Name)
		}
	}
	return nil
}

func warnOfOneInstance(rule identity.Rule) []string {
	if len(rule.Claims[rule.InstanceClaim]) != 1 {
		return nil
	}
	return []string{"`claims` allows one value for the `instanceClaim`, so all machines count as one instance " +
		"and only the first can check in: for a pool, name a claim that differs between its machines"}
}

func warnOfChangedRule(before, after identity.Rule) []string {
	const risk = " are not latched, so a workload on one can check in with a fleet's user data: " +
		"if any has such user data, rotate that fleet with no grace"
	switch {
	case !after.NamesInstancesAs(before):
		return []string{"the trust now gives instances other IDs, and those that are running" + risk}
	case admitsMore(after, before):
		return []string{"the trust now admits more instances, and those of them that never checked in" + risk}
	default:
		return nil
	}
}

func admitsMore(rule, than identity.Rule) bool {
	for name, values := range than.Claims {
		if rule.Claims[name] == nil || hasMore(rule.Claims[name], values) {
			return true
		}
	}
	return hasMore(rule.Roles, than.Roles) || hasMore(rule.Projects, than.Projects) ||
		hasMore(rule.EKHashes, than.EKHashes)
}

func hasMore(list, than []string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return !slices.Contains(than, entry) })
}

// Get returns one trust.
func (s *Trusts) Get(ctx context.Context, name string) (*Trust, error) {
	trust, err := s.table.Find(ctx, name)
	if err == nil && trust == nil {
		return nil, errNoTrust(name)
	}
	return trust, err
}

// List returns one page of trusts.
func (s *Trusts) List(ctx context.Context, q store.Query) (store.Page[*Trust], error) {
	q.Limit = min(q.Limit, maxTrustPage)
	return s.table.Page(ctx, q)
}

// All returns every trust.
func (s *Trusts) All(ctx context.Context) (all []*Trust, err error) {
	err = s.table.Each(ctx, "", func(t *Trust) { all = append(all, t) })
	return all, err
}

// CheckKeys loads a trust's keys now, and returns how many there are.
func (s *Trusts) CheckKeys(ctx context.Context, trust *Trust) (int, error) {
	return s.verifier.CheckKeys(ctx, trust.Rule)
}

// Delete removes a trust that nothing needs, and returns it as it last was. Its instances stay latched.
func (s *Trusts) Delete(ctx context.Context, name string) (*Trust, error) {
	trust, err := s.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	noteRule(ctx, trust.Rule)
	//mutant:trust-in-use-stays
	if err := s.checkUnused(ctx, name); err != nil {
		return nil, err
	}
	_, err = s.table.Update(ctx, name, func(slot *store.Slot[Trust]) error {
		if slot.Record != nil {
			slot.Delete(s.clock.now())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.log.InfoContext(ctx, "trust deleted", "trust", name)
	return trust, nil
}

func (s *Trusts) checkUnused(ctx context.Context, name string) error {
	var fleets []string
	err := scanRecords(ctx, s.fleets.Table, "", func(f *fleet.Fleet) {
		if f.State() == fleet.Active && f.Options.Trust == name {
			fleets = append(fleets, f.Name)
		}
	})
	if len(fleets) > 0 {
		return refusal.New(refusal.InUse, "trust %s is needed by fleet %s: apply it with another trust, or revoke it",
			name, naming.Summarize(fleets))
	}
	if err != nil {
		return err
	}

	var machines, refreshing []string
	err = scanRecords(ctx, s.machines.Table, "", func(m *machine.Machine) {
		m.ApplyDeadlines(s.clock.now())
		if m.Trust == name && m.IsWaiting() {
			machines = append(machines, m.Name)
		}
		if m.Trust == name && m.RefreshesSecrets() {
			refreshing = append(refreshing, m.Name)
		}
	})
	if len(machines) > 0 {
		return refusal.New(refusal.InUse, "trust %s is needed by machine %s: "+
			"wait until it has checked in and has all that it is owed, or revoke it", name, naming.Summarize(machines))
	}
	if len(refreshing) > 0 {
		return refusal.New(refusal.InUse, "trust %s is needed by machine %s, for the refresh of its secret files: "+
			"revoke or delete it first", name, naming.Summarize(refreshing))
	}
	return err
}
