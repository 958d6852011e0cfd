package aws

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"kindling/internal/store"
)

// Settings is store.BucketSettings for a bucket. It is a type of its own so that only the admin
// function links these calls.
type Settings struct{ Bucket *Bucket }

// Versioned implements store.BucketSettings. A suspended bucket still has the versions that it had.
func (s Settings) Versioned(ctx context.Context) (bool, error) {
	out, err := s.Bucket.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &s.Bucket.name})
	return err == nil && out.Status != "", err
}

// Expiries implements store.BucketSettings.
func (s Settings) Expiries(ctx context.Context) (expiries []store.Expiry, err error) {
	out, err := s.Bucket.client.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: &s.Bucket.name})
	if hasCode(err, "NoSuchLifecycleConfiguration") {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, rule := range out.Rules {
		filter := cmp.Or(rule.Filter, &types.LifecycleRuleFilter{})
		and := cmp.Or(filter.And, &types.LifecycleRuleAndOperator{})
		if rule.Status != types.ExpirationStatusEnabled || filter.Tag != nil || len(and.Tags) > 0 { // bundles have no tags
			continue
		}
		prefix := aws.ToString(cmp.Or(filter.Prefix, and.Prefix, rule.Prefix)) //nolint:staticcheck // old rules still have this field
		expiry := store.Expiry{
			Prefix: prefix, Noncurrent: rule.NoncurrentVersionExpiration != nil,
			Partial: cmp.Or(filter.ObjectSizeGreaterThan, filter.ObjectSizeLessThan, and.ObjectSizeGreaterThan, and.ObjectSizeLessThan) != nil,
		}
		if rule.Expiration != nil {
			expiry.Days = int(aws.ToInt32(rule.Expiration.Days))
		}
		expiries = append(expiries, expiry)
		for _, move := range rule.Transitions {
			if move.StorageClass == types.TransitionStorageClassGlacier || move.StorageClass == types.TransitionStorageClassDeepArchive {
				expiries = append(expiries, store.Expiry{Prefix: prefix, Days: max(int(aws.ToInt32(move.Days)), 1), Partial: true})
			}
		}
	}
	return expiries, nil
}
