package aws

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// These are the labels that Secrets Manager keeps on the versions of the ring's secret.
const (
	currentLabel = "AWSCURRENT"
	stagedLabel  = "KINDLING_STAGED"
	probeLabel   = "KINDLING_PROBE"
)

// conflictPause follows a swap that lost. Secrets Manager is eventually consistent, so the read before it may have been
// stale, and the next would be too if it came at once.
const conflictPause = 200 * time.Millisecond

// Ring is store.Ring in a Secrets Manager secret.
type Ring struct {
	Client *secretsmanager.Client
	ID     string
}

// Load implements store.Ring.
func (r *Ring) Load(ctx context.Context) (data []byte, version string, err error) {
	out, err := r.Client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{
		SecretId:     &r.ID,
		VersionStage: aws.String(currentLabel),
	})
	if err != nil {
		return nil, "", err
	}
	return []byte(aws.ToString(out.SecretString)), aws.ToString(out.VersionId), nil
}

// Swap implements store.Ring. It stores the new ring as a version that is not current, and then moves
// the current label to it. Secrets Manager has no conditional put, but it refuses that move unless the
// label is still on the version that was read.
func (r *Ring) Swap(ctx context.Context, version string, data []byte) error {
	staged, err := r.stage(ctx, stagedLabel, version, string(data))
	if err != nil {
		return err
	}
	_, err = r.Client.UpdateSecretVersionStage(ctx, &secretsmanager.UpdateSecretVersionStageInput{
		SecretId:            &r.ID,
		VersionStage:        aws.String(currentLabel),
		MoveToVersionId:     staged,
		RemoveFromVersionId: &version,
	})
	// The version that was just staged may not be found yet.
	if !hasErrorCode(err, "InvalidParameterException") && !hasErrorCode(err, "ResourceNotFoundException") {
		return err
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("%w, after: %w", ctx.Err(), err)
	case <-time.After(conflictPause):
		return fmt.Errorf("%w: %w", store.ErrConflict, err)
	}
}

// stage stores a version that is not current. A secret holds 100 versions, and none is dropped in its first day. So
// the ID comes from the contents and from the version that they follow, and a repeat uses up no other.
func (r *Ring) stage(ctx context.Context, label, follows, contents string) (version *string, err error) {
	id := sha256.Sum256([]byte(follows + " " + contents))
	out, err := r.Client.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{
		SecretId:           &r.ID,
		ClientRequestToken: aws.String(hex.EncodeToString(id[:16])),
		SecretString:       &contents,
		VersionStages:      []string{label},
	})
	if hasErrorCode(err, "LimitExceededException") {
		return nil, refusal.New(refusal.WrongState,
			"the key ring has been changed as often as Secrets Manager allows in a day: try again tomorrow")
	}
	if err != nil {
		return nil, err
	}
	return out.VersionId, nil
}

// CheckWritable makes the two calls of a swap, on one version that holds no key and never becomes current.
func (r *Ring) CheckWritable(ctx context.Context) error {
	probe, err := r.stage(ctx, probeLabel, "", "kindling doctor wrote this version, which is no key ring")
	if err != nil {
		return err
	}
	_, err = r.Client.UpdateSecretVersionStage(ctx, &secretsmanager.UpdateSecretVersionStageInput{
		SecretId: &r.ID, VersionStage: aws.String(probeLabel), MoveToVersionId: probe,
	})
	// These two come only after the caller's rights have been checked.
	if hasErrorCode(err, "InvalidParameterException") || hasErrorCode(err, "ResourceNotFoundException") {
		return nil
	}
	return err
}
