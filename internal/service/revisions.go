package service

import (
	"context"
	"errors"
	"fmt"

	"kindling/internal/fleet"
	"kindling/internal/provisioner"
	"kindling/internal/store"
	"kindling/internal/token"
)

// This file writes and reads the objects that hold the fleets' revisions.

// errLostConfig is no refusal, so a machine that meets it asks again until an operator has put it right.
var errLostConfig = errors.New("is missing or damaged")

// revisionDigest recognizes the same input again, and so a revision that is whole. What goes into it is frozen, and
// test/compat pins it. Its key is the fleet's ID, because a fleet outlives signing keys.
func revisionDigest(f *fleet.Fleet, config, encodedOptions []byte) string {
	return token.Key{Secret: f.ID}.Digest(config, encodedOptions)
}

func (r *fleetRecords) putRevision(ctx context.Context, key string, config provisioner.Config, o fleet.Options) error {
	content := fleet.Content{FormatVersion: optionsFormat(o), Kind: config.Kind, Options: o, Config: config.Data}
	return putObject(ctx, r.objects, key, content.Encode())
}

// loadedRevision is a revision that has been read and verified. Release it when its config is no longer in use.
type loadedRevision struct {
	*reservation
	config  provisioner.Config
	options fleet.Options
}

// loadRevision waits its turn if the process has many large configs in hand.
func (r *fleetRecords) loadRevision(
	ctx context.Context, f *fleet.Fleet, revision *fleet.Revision,
) (*loadedRevision, error) {
	reserved, err := r.memory.reserveForRevision(ctx, revision.ID)
	if err != nil {
		return nil, err
	}
	content, err := r.readRevision(ctx, f, revision)
	if err != nil {
		reserved.release()
		return nil, err
	}
	r.memory.noteSize(revision.ID, len(content.Config))
	reserved.shrinkTo(len(content.Config))
	// The digest does not cover the object's copy of the kind.
	config := provisioner.Config{Kind: revision.Kind, Data: content.Config}
	return &loadedRevision{reservation: reserved, config: config, options: content.Options}, nil
}

func (r *fleetRecords) readRevision(
	ctx context.Context, f *fleet.Fleet, revision *fleet.Revision,
) (fleet.Content, error) {
	key := f.RevisionKey(*revision)
	object, err := r.objects.Get(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return fleet.Content{}, fmt.Errorf("reading %s: %w", key, err)
	}
	content, options, isDecoded := fleet.DecodeContent(object)
	if !isDecoded || revisionDigest(f, content.Config, options) != revision.InputDigest {
		return fleet.Content{}, fmt.Errorf("the config of fleet %s, %s, %w: apply the same config again",
			f.Name, key, errLostConfig)
	}
	return content, store.CheckFormat(content.FormatVersion)
}

// isRevisionWhole reads a revision that its record names. It takes no turn, so call it for one at a time.
func (r *fleetRecords) isRevisionWhole(ctx context.Context, f *fleet.Fleet, revision *fleet.Revision) (bool, error) {
	// To a role that may not list the whole bucket, S3 denies an object that is missing.
	isStored, err := store.Exists(ctx, r.objects, f.RevisionKey(*revision))
	if err != nil || !isStored {
		return false, err
	}
	_, err = r.readRevision(ctx, f, revision)
	if errors.Is(err, errLostConfig) {
		return false, nil
	}
	return err == nil, err
}

// repairRevision follows putRevision, which leaves alone an object that is there. It reports whether it had to
// replace that.
func (r *fleetRecords) repairRevision(
	ctx context.Context, f *fleet.Fleet, revision *fleet.Revision, config provisioner.Config, o fleet.Options,
) (wasDamaged bool, err error) {
	isWhole, err := r.isRevisionWhole(ctx, f, revision)
	if err != nil || isWhole {
		return false, err
	}
	key := f.RevisionKey(*revision)
	if err := deleteObject(ctx, r.objects, key); err != nil {
		return true, err
	}
	return true, r.putRevision(ctx, key, config, o)
}
