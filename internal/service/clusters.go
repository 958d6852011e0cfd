package service

import (
	"cmp"
	"context"
	"time"

	"kindling/internal/machine"
	"kindling/internal/store"
)

// Cluster is the stored record of what operators have set for a cluster. A cluster needs none to exist.
type Cluster struct {
	Name          string    `json:"name"`
	CAFingerprint string    `json:"caFingerprint"`
	UpdatedBy     string    `json:"updatedBy"`
	UpdatedAt     time.Time `json:"updatedAt"`
}

func newClusterTable(records store.Records) store.Table[Cluster] {
	return store.Table[Cluster]{Records: records, Kind: "cluster"}
}

func newClusters(c Config, machines *machineRecords) *Clusters {
	return &Clusters{
		table:    newClusterTable(c.Records),
		machines: machines,
		notices:  newDirectoryNotices(c),
		clock:    c.Now,
		workers:  workers(c.Workers),
	}
}

// Clusters keeps the directories through which the machines of a cluster find each other.
type Clusters struct {
	table    store.Table[Cluster]
	machines *machineRecords
	notices  *directoryNotices
	cache    pageCache
	clock    clock
	workers  workers
}

// SetCAFingerprint sets the fingerprint that a cluster's members are told. An empty one clears it.
func (s *Clusters) SetCAFingerprint(ctx context.Context, caller Caller, name, fingerprint string) (*Cluster, error) {
	if err := machine.CheckCAFingerprint(fingerprint); err != nil {
		return nil, err
	}
	noteDetail(ctx, "CA fingerprint %s", cmp.Or(fingerprint, "cleared"))
	slot, err := s.table.Update(ctx, name, func(slot *store.Slot[Cluster]) error {
		changes := slot.Record == nil || slot.Record.CAFingerprint != fingerprint
		noteChanges(ctx, changes)
		if changes {
			slot.Record = &Cluster{
				Name: name, CAFingerprint: fingerprint, UpdatedBy: caller.Identity, UpdatedAt: s.clock.now(),
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slot.Record, nil
}
