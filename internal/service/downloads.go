package service

import (
	"context"
	"fmt"
	"io"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
)

// CheckDownload is for a host that answers downloads itself. It reads the bundle, which is nil if it is missing, and
// returns a passing fault if a machine waits for it and it lacks the record's hash. It also deletes such a bundle,
// so that the next hop of a fleet's machine, or a repeated create, stores it again.
func (s *Boots) CheckDownload(ctx context.Context, key string, bundle io.Reader) error {
	name, id, isBundle := machine.ParseObjectKey(machine.BundlePrefix, key)
	if !isBundle {
		return nil
	}
	m, err := s.machines.Find(ctx, name)
	if err != nil || m == nil || m.ID != id {
		return err
	}
	if bundle == nil && !m.WantsBundle() {
		return nil
	}
	if bundle != nil {
		hash, err := provisioner.HashStream(bundle)
		if err != nil || hash == m.BundleHash {
			return err
		}
		if err := s.bundles.deleteIfDamaged(ctx, m); err != nil {
			return err
		}
	}
	return fmt.Errorf("the bundle of machine %s %w: unless it is of a fleet, repeat its create", name, errLostConfig)
}
