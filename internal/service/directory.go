package service

import (
	"context"
	"fmt"
	"slices"

	"kindling/internal/machine"
	"kindling/internal/naming"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

const (
	// MaxDirectoryPage is the most members in one page of a directory.
	MaxDirectoryPage = 1000
	// maxPageBytes ends a page of very large members early. The agent's lines hold a member about twice, and
	// Lambda can answer with 6 MB.
	maxPageBytes = 2 << 20
)

// Directory is one page of a cluster's registered machines, in the order of their names.
type Directory struct {
	Cluster       string
	CAFingerprint string
	Members       []machine.Member
	Next          string

	// Tag is on the first page of a machine's directory, unless that has just changed.
	Tag string
	// Unchanged says that the caller's copy of all the pages is still good. There are then no Members.
	Unchanged bool
}

// Directory returns a page of any cluster's directory, for an operator.
func (s *Clusters) Directory(ctx context.Context, cluster string, q store.Query) (Directory, error) {
	d, err := s.readDirectory(ctx, pageKey{cluster, q}, "", "")
	d.Tag = ""
	return d, err
}

// OwnDirectory returns a page of the directory of the machine whose credential, NAME/KEY, this is. heldTag is
// the Tag of the copy that the machine has, or empty.
func (s *Clusters) OwnDirectory(ctx context.Context, credential, heldTag string, q store.Query) (Directory, error) {
	slot, _, err := s.machines.authenticate(ctx, credential)
	if err != nil {
		return Directory{}, err
	}
	m := slot.Record
	if m.State != machine.Registered {
		return Directory{}, refusal.New(refusal.Forbidden,
			"this machine waits for `kindling machine approve %s`", m.Name)
	}
	if m.Cluster == "" {
		return Directory{}, refusal.New(refusal.NotFound, "this machine is in no cluster: create it with `cluster`")
	}
	return s.readDirectory(ctx, pageKey{m.Cluster, q}, m.Name, heldTag)
}

// readDirectory reads the members only if neither the caller nor this process has them. The reader is the name of
// the machine that asks, if a machine does.
func (s *Clusters) readDirectory(ctx context.Context, key pageKey, reader, heldTag string) (Directory, error) {
	isFirstPage := key.query.Cursor == ""
	if !isFirstPage && !naming.IsValid(key.query.Cursor) {
		return Directory{}, store.ErrCursor
	}
	d := Directory{Cluster: key.cluster}
	settings, err := s.table.Find(ctx, key.cluster)
	if err != nil {
		return Directory{}, err
	}
	if settings != nil {
		d.CAFingerprint = settings.CAFingerprint
	}
	tag, err := s.notices.tag(ctx, key.cluster)
	if err != nil {
		return Directory{}, err
	}
	// The tag of a later page would vouch for earlier ones, which may be from before a change.
	if isFirstPage {
		d.Tag = tag
	}
	if d.Tag != "" && d.Tag == heldTag {
		d.Unchanged = true
		return d, nil
	}
	page, isCached := s.cache.get(key, tag)
	if !isCached || page.lacks(reader, key.query) {
		if page, err = s.readPage(ctx, key, reader); err != nil {
			return Directory{}, err
		}
		if tag != "" {
			s.cache.put(key, tag, page)
		}
	}
	d.Members, d.Next = page.members, page.next
	return d, nil
}

// readPage takes only the names from the index, which may lag. Each machine's record decides whether
// it is a member.
func (s *Clusters) readPage(ctx context.Context, key pageKey, reader string) (memberPage, error) {
	q := key.query
	// One name more than the page holds shows whether there is another page.
	names, err := s.machines.Records.Group(ctx, key.cluster, q.Cursor, q.Limit+1)
	if err != nil {
		return memberPage{}, fmt.Errorf("listing cluster %s: %w", key.cluster, err)
	}
	// A machine that has just checked in is not in the index yet, and should still find itself.
	if i, listed := slices.BinarySearch(names, reader); !listed && reader > q.Cursor {
		names = slices.Insert(names, i, reader)
	}
	var page memberPage
	if len(names) > q.Limit {
		names = names[:q.Limit]
		page.next = names[q.Limit-1]
	}
	page.members, err = s.readMembers(ctx, key.cluster, names)
	return page.cutToSize(), err
}

func (s *Clusters) readMembers(ctx context.Context, cluster string, names []string) ([]machine.Member, error) {
	members := make([]machine.Member, len(names))
	_, err := s.workers.forEach(ctx, len(names), func(i int) error {
		m, err := s.machines.Find(ctx, names[i])
		if m != nil && m.DirectoryCluster() == cluster {
			members[i] = m.Member()
		}
		return ignoreDamage(err)
	})
	if err != nil {
		return nil, err
	}
	isNoMember := func(m machine.Member) bool { return m.Name == "" }
	return slices.Clone(slices.DeleteFunc(members, isNoMember)), nil
}

// memberPage is the part of a Directory that comes from the members' records.
type memberPage struct {
	members []machine.Member
	next    string
}

// lacks reports whether the name belongs on the page that the query selects, and is not there.
func (p memberPage) lacks(name string, q store.Query) bool {
	belongs := name > q.Cursor && (p.next == "" || name <= p.next)
	return belongs && !slices.ContainsFunc(p.members, func(m machine.Member) bool { return m.Name == name })
}

// cutToSize leaves the members beyond maxPageBytes to the next page.
func (p memberPage) cutToSize() memberPage {
	size := 0
	for i, m := range p.members {
		size += sizeOfMember(m)
		if size > maxPageBytes {
			return memberPage{members: slices.Clone(p.members[:i]), next: p.members[i-1].Name}
		}
	}
	return p
}

// size is about how many bytes the page takes, with its place in the cache.
func (p memberPage) size() int {
	size := 512
	for _, m := range p.members {
		size += sizeOfMember(m)
	}
	return size
}

// sizeOfMember counts the name again for each address, as a hosts file has it.
func sizeOfMember(m machine.Member) int {
	size := 128 + len(m.Name) + len(m.SSHHostKey)
	for _, address := range m.Addresses {
		size += len(address) + len(m.Name)
	}
	return size
}
