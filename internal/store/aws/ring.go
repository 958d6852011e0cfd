package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"kindling/internal/store"
)

// These are the labels that Secrets Manager keeps on the versions of the ring's secret.
const (
	currentLabel = "AWSCURRENT"
	stagedLabel  = "KINDLING_STAGED"
)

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
	staged, err := r.Client.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{
		SecretId:      &r.ID,
		SecretString:  aws.String(string(data)),
		VersionStages: []string{stagedLabel},
	})
	if err != nil {
		return err
	}
	_, err = r.Client.UpdateSecretVersionStage(ctx, &secretsmanager.UpdateSecretVersionStageInput{
		SecretId:            &r.ID,
		VersionStage:        aws.String(currentLabel),
		MoveToVersionId:     staged.VersionId,
		RemoveFromVersionId: &version,
	})
	if hasErrorCode(err, "InvalidParameterException") {
		return fmt.Errorf("%w: %w", store.ErrConflict, err)
	}
	return err
}
