package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kindling/api"
	"kindling/internal/charset"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

const maxFingerprint = 200

func (s *Service) clusters() table[api.Cluster] { return table[api.Cluster]{s.Records, "cluster", nil} }

// authenticate reads the record of the machine whose credential, NAME/KEY, this is.
func (s *Service) authenticate(ctx context.Context, credential string) (sl *machineSlot, key string, err error) {
	name, key, _ := strings.Cut(credential, "/")
	if machine.CheckName(name) != nil || !machine.IsKey(key) {
		return nil, "", machine.ErrWrongKey
	}
	if sl, err = s.machines().get(ctx, name); err != nil {
		return nil, "", err
	}
	if sl.Record == nil {
		return nil, "", machine.ErrWrongKey
	}
	return sl, key, sl.Record.Authenticate(key)
}

// Report updates the status of the machine that has the credential, and of no other.
func (s *Service) Report(ctx context.Context, c Caller, credential string, report machine.Report) (*machine.Reported, error) {
	sl, key, err := s.authenticate(ctx, credential)
	if err != nil {
		return nil, err
	}
	v := s.visit(c)
	if sl, err = s.changeMachineFrom(ctx, sl, sl.Record.ID, func(m *machine.Machine) error {
		if err := m.Authenticate(key); err != nil { // it may have been revoked since
			return err
		}
		return m.Report(v, report)
	}); err != nil {
		return nil, err
	}
	return sl.Record.Reported, nil
}

// OwnDirectory returns a page of the directory of the machine that has the credential.
func (s *Service) OwnDirectory(ctx context.Context, credential string, q store.Query) (api.Directory, error) {
	sl, _, err := s.authenticate(ctx, credential)
	switch {
	case err != nil:
		return api.Directory{}, err
	case sl.Record.State != machine.Registered:
		return api.Directory{}, refusal.New(refusal.Forbidden, "this machine waits for `kindling machine approve %s`", sl.Record.Name)
	case sl.Record.Cluster == "":
		return api.Directory{}, refusal.New(refusal.NotFound, "this machine is in no cluster: create it with --cluster")
	default:
		return s.directory(ctx, sl.Record.Cluster, q, sl.Record.Name)
	}
}

// Directory returns a page of a cluster's directory to an operator.
func (s *Service) Directory(ctx context.Context, cluster string, q store.Query) (api.Directory, error) {
	return s.directory(ctx, cluster, q, "")
}

// directory takes only names from the index, which may lag, and believes each record.
func (s *Service) directory(ctx context.Context, cluster string, q store.Query, self string) (api.Directory, error) {
	page := api.Directory{Cluster: cluster, Members: []api.Member{}}
	if q.Cursor != "" && machine.CheckName(q.Cursor) != nil {
		return page, store.ErrCursor
	}
	settings, err := s.clusters().get(ctx, cluster)
	if err != nil {
		return page, err
	}
	if settings.Record != nil {
		page.CAFingerprint = settings.Record.CAFingerprint
	}
	names, err := s.Records.Group(ctx, cluster, q.Cursor, q.Limit)
	if err != nil {
		return page, fmt.Errorf("listing cluster %s: %w", cluster, err)
	}
	// A machine that has just checked in is not in the index yet.
	if i, listed := slices.BinarySearch(names, self); !listed && self > q.Cursor {
		names = slices.Insert(names, i, self)
	}
	if len(names) >= q.Limit {
		names, page.Next = names[:q.Limit], names[q.Limit-1]
	}
	slots := make([]*machineSlot, len(names))
	if _, err := s.forEach(ctx, len(names), func(i int) (err error) {
		slots[i], err = s.machines().get(ctx, names[i])
		return err
	}); err != nil {
		return page, err
	}
	for _, sl := range slots {
		if m := sl.Record; m != nil && m.MemberOf() == cluster {
			page.Members = append(page.Members, memberOf(m))
		}
	}
	return page, nil
}

func memberOf(m *machine.Machine) api.Member {
	member := api.Member{Name: m.Name, Addresses: []string{}, LastSeenAt: m.CheckedInAt}
	if r := m.Reported; r != nil {
		member.PublicKey, member.Addresses, member.LastSeenAt = r.SSHHostKey, append(member.Addresses, r.Addresses...), r.At
	}
	return member
}

// SetCluster sets the CA fingerprint that a cluster's members are told.
func (s *Service) SetCluster(ctx context.Context, c Caller, name string, req api.SetCluster) (api.Cluster, error) {
	if req.CAFingerprint == nil {
		return api.Cluster{}, refusal.New(refusal.InvalidRequest, "caFingerprint is missing: give it, or an empty one to clear it")
	}
	fingerprint := *req.CAFingerprint
	if len(fingerprint) > maxFingerprint || !charset.Only(fingerprint, charset.Alphanumeric+":+/=_-") {
		return api.Cluster{}, refusal.New(refusal.InvalidRequest, "--ca-fingerprint is one word of at most %d characters in hex or base64, like sha256:1f0c...", maxFingerprint)
	}
	sl, err := s.clusters().update(ctx, name, func(sl *slot[api.Cluster]) error {
		if sl.Record == nil || sl.Record.CAFingerprint != fingerprint {
			sl.Record = &api.Cluster{Name: name, CAFingerprint: fingerprint, UpdatedBy: c.Identity, UpdatedAt: s.now()}
		}
		return nil
	})
	if err != nil {
		return api.Cluster{}, err
	}
	return *sl.Record, nil
}
