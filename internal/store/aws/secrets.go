package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// Secrets is store.Secrets on the Secrets Manager secrets whose names have a prefix. CloudFormation
// names the key ring's secret outside any such prefix, so no machine can be given the ring.
type Secrets struct {
	Client *secretsmanager.Client
	Prefix string
}

// CheckName implements store.Secrets. It also refuses an ARN, because a name cannot hold a colon.
func (s *Secrets) CheckName(name string) error {
	if !store.IsSecretName(name) || !strings.HasPrefix(name, s.Prefix) {
		return refusal.New(refusal.InvalidRequest,
			"a secret file takes the name, not the ARN, of a secret under this stack's prefix, like %sjoin-token",
			s.Prefix)
	}
	return nil
}

// Read implements store.Secrets.
func (s *Secrets) Read(ctx context.Context, name string) ([]byte, error) {
	if err := s.CheckName(name); err != nil {
		return nil, err
	}
	out, err := s.Client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &name})
	if hasErrorCode(err, "ResourceNotFoundException") {
		return nil, store.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	// A secret holds either text or bytes, so one of the two is empty.
	return append([]byte(aws.ToString(out.SecretString)), out.SecretBinary...), nil
}
