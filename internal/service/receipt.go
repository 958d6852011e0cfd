package service

import (
	"context"
	"fmt"
	"slices"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/store"
)

// Receipt returns a machine's record with a live look for its bundle.
func (s *Service) Receipt(ctx context.Context, name string) (api.Receipt, error) {
	m, err := s.machines().find(ctx, name, errNoMachine)
	if err != nil {
		return api.Receipt{}, err
	}
	stored, err := store.Exists(ctx, s.Objects, m.BundleKey())
	if err != nil {
		return api.Receipt{}, fmt.Errorf("looking for %s: %w", m.BundleKey(), err)
	}
	receipt := api.Receipt{Machine: s.view(m), Object: m.BundleKey(), ObjectAbsent: !stored, CheckedAt: s.now(), Copies: copies(m)}
	if m.Origin.Fleet == "" {
		return receipt, nil
	}
	sl, err := s.fleets().get(ctx, m.Origin.Fleet)
	if err != nil || sl.Record == nil || sl.Record.ID != m.Origin.FleetID {
		return receipt, err
	}
	for _, r := range sl.Record.Revisions {
		if r.Number == m.Origin.Revision {
			receipt.FleetObject = sl.Record.RevisionKey(r)
		}
	}
	return receipt, nil
}

// copies lists what a purge does not reach.
func copies(m *machine.Machine) []api.Copy {
	list := []api.Copy{}
	if m.FetchedAt.IsZero() {
		return list
	}
	add := func(where, what string) { list = append(list, api.Copy{Where: where, What: what}) }
	add("wherever the config put them", "the files, users and units that it made")
	if slices.ContainsFunc(m.Timeline, func(e machine.Event) bool { return e.Type == machine.EventFilesReleased }) {
		for _, f := range m.Files.List {
			add(f.Path, "the secret "+f.Secret)
		}
	}
	if outcome := m.Scrub[machine.ScrubGuestinfo]; outcome == machine.ScrubPending || outcome == machine.ScrubFailed {
		add("VMware's guestinfo", "the pointer")
	}
	switch {
	case m.Raw():
		add("wherever the client keeps it", "the whole config")
	case m.Scrub[machine.ScrubFilesystem] == machine.ScrubDone:
		add("the journal and the console", "whatever the config's commands printed")
	case m.Format == provisioner.Ignition:
		add("/run/ignition.json", "the whole config, until the first reboot")
	default:
		add("/var/lib/cloud/instances/ID/", "the whole config, in user-data.txt.i, cloud-config.txt, obj.pkl, data/urlcache/ and scripts/")
		add("/run/cloud-init/", "the merged cloud-config")
		add("/var/log/cloud-init*.log", "whatever the config's commands printed")
	}
	return list
}
