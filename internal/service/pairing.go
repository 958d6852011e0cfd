package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// ProbePrefix starts the key of the object with which the doctor tries the bucket's event. No record wants it.
const ProbePrefix = machine.BundlePrefix + "kindling-doctor-probe/"

// ErrRecordsLost is the answer of a service whose table does not belong to its bucket.
var ErrRecordsLost = refusal.New(refusal.Unavailable, "the table has no record and the bucket holds configs, so "+
	"nothing is stored or deleted: put the right table back, or restore a backup (see `kindling restore --help`)")

// pairing notices a table that was emptied or replaced while the bucket kept its objects. A table belongs to its
// bucket once it has the heartbeat, which only a sweep that has made this check writes, or a restore. A nil pairing
// finds nothing wrong.
type pairing struct {
	records store.Records
	objects store.Objects
}

func newPairing(c Config) *pairing {
	if !c.TableIsApart {
		return nil
	}
	return &pairing{records: c.Records, objects: c.Objects}
}

func (p *pairing) hasHeartbeat(ctx context.Context) (bool, error) {
	_, err := p.records.Get(ctx, heartbeatKind, sweepHeartbeat)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// check returns ErrRecordsLost for an empty table over a bucket that is not.
func (p *pairing) check(ctx context.Context) error {
	if p == nil {
		return nil
	}
	isPaired, err := p.hasHeartbeat(ctx)
	if err != nil || isPaired {
		return err
	}
	// The bucket is read first, because an object's record is written before it (rule 1).
	hasObjects, err := p.hasObjects(ctx)
	if err != nil || !hasObjects {
		return err
	}
	for _, kind := range []store.Kind{machineKind, fleetKind} {
		items, _, err := p.records.List(ctx, kind, store.Query{Limit: 1})
		if err != nil || len(items) > 0 {
			return err
		}
	}
	return ErrRecordsLost
}

func (p *pairing) hasObjects(ctx context.Context) (bool, error) {
	for _, prefix := range ObjectPrefixes {
		keys, _, err := p.objects.List(ctx, store.Query{Prefix: prefix, Limit: MaxPage})
		if err != nil {
			return false, fmt.Errorf("listing %s: %w", prefix, err)
		}
		isConfig := func(key string) bool {
			_, _, isOurs := machine.ParseObjectKey(prefix, key)
			return isOurs && !strings.HasPrefix(key, ProbePrefix)
		}
		if slices.ContainsFunc(keys, isConfig) {
			return true, nil
		}
	}
	return false, nil
}

// checkBeforeRefusing is for a token that the service has signed, and whose name has never had a record in this
// table. The machine is told to wait, since the right table may be put back. It needs no right to list.
func (p *pairing) checkBeforeRefusing(ctx context.Context) error {
	if p == nil {
		return nil
	}
	isPaired, err := p.hasHeartbeat(ctx)
	if err == nil && !isPaired {
		return errors.New("the token's record is not in the table, which may be the wrong one: run `kindling doctor`")
	}
	return err
}
