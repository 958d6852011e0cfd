package aws

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// Ring is store.Ring in a Secrets Manager secret.
type Ring struct {
	Client *secretsmanager.Client
	ID     string
}

// Load implements store.Ring.
func (r *Ring) Load(ctx context.Context) (data []byte, version string, err error) {
	out, err := r.Client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &r.ID, VersionStage: aws.String("AWSCURRENT")})
	if err != nil {
		return nil, "", err
	}
	return []byte(aws.ToString(out.SecretString)), aws.ToString(out.VersionId), nil
}

// Swap implements store.Ring. A put has no condition, so the new ring is stored aside, and made
// current by moving the label, which fails unless the label is still where it was read.
func (r *Ring) Swap(ctx context.Context, version string, data []byte) error {
	staged, err := r.Client.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{
		SecretId: &r.ID, SecretString: aws.String(string(data)), VersionStages: []string{"KINDLING_STAGED"},
	})
	if err != nil {
		return err
	}
	_, err = r.Client.UpdateSecretVersionStage(ctx, &secretsmanager.UpdateSecretVersionStageInput{
		SecretId: &r.ID, VersionStage: aws.String("AWSCURRENT"), MoveToVersionId: staged.VersionId, RemoveFromVersionId: &version,
	})
	if hasCode(err, "InvalidParameterException") {
		return fmt.Errorf("%w: %w", store.ErrConflict, err)
	}
	return err
}

// Secrets is store.Secrets on the Secrets Manager secrets whose names have a prefix. The key ring
// is named by CloudFormation, outside any such prefix.
type Secrets struct {
	Client *secretsmanager.Client
	Prefix string
}

// CheckName implements store.Secrets. The form of a name rules out an ARN.
func (s *Secrets) CheckName(name string) error {
	if !store.IsSecretName(name) || !strings.HasPrefix(name, s.Prefix) {
		return refusal.New(refusal.InvalidRequest, "a secret file takes the name, not the ARN, of a secret under this stack's prefix, like %sjoin-token", s.Prefix)
	}
	return nil
}

// Read implements store.Secrets.
func (s *Secrets) Read(ctx context.Context, name string) ([]byte, error) {
	if err := s.CheckName(name); err != nil {
		return nil, err
	}
	out, err := s.Client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &name})
	if hasCode(err, "ResourceNotFoundException") {
		return nil, store.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	return append([]byte(aws.ToString(out.SecretString)), out.SecretBinary...), nil // it has one or the other
}
