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

// Versioned implements store.BucketSettings. A bucket whose versioning is suspended counts too, because
// it still has the versions that it had.
func (s Settings) Versioned(ctx context.Context) (bool, error) {
	out, err := s.Bucket.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &s.Bucket.name})
	if err != nil {
		return false, err
	}
	return out.Status != "", nil
}

// Expiries implements store.BucketSettings.
func (s Settings) Expiries(ctx context.Context) (expiries []store.Expiry, err error) {
	in := &s3.GetBucketLifecycleConfigurationInput{Bucket: &s.Bucket.name}
	out, err := s.Bucket.client.GetBucketLifecycleConfiguration(ctx, in)
	if hasErrorCode(err, "NoSuchLifecycleConfiguration") {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, rule := range out.Rules {
		expiries = append(expiries, expiriesOfRule(rule)...)
	}
	return expiries, nil
}

// expiriesOfRule returns the rule's own expiry, and one more for each move to an archive, from which no
// machine can download. It returns none for a rule that cannot reach a bundle.
func expiriesOfRule(rule types.LifecycleRule) []store.Expiry {
	filter := filterOfRule(rule)
	if rule.Status != types.ExpirationStatusEnabled || filter.needsTag { // bundles have no tags
		return nil
	}
	expiry := store.Expiry{
		Prefix:     filter.prefix,
		Noncurrent: rule.NoncurrentVersionExpiration != nil,
		Partial:    filter.limitsSize,
	}
	if rule.Expiration != nil {
		expiry.Days = int(aws.ToInt32(rule.Expiration.Days))
	}
	expiries := []store.Expiry{expiry}
	for _, move := range rule.Transitions {
		if isArchive(move.StorageClass) {
			// A move can come after 0 days, which in an Expiry would mean never.
			days := max(int(aws.ToInt32(move.Days)), 1)
			expiries = append(expiries, store.Expiry{Prefix: filter.prefix, Days: days, Partial: true})
		}
	}
	return expiries
}

func isArchive(class types.TransitionStorageClass) bool {
	return class == types.TransitionStorageClassGlacier || class == types.TransitionStorageClassDeepArchive
}

// ruleFilter says to which objects a lifecycle rule applies.
type ruleFilter struct {
	prefix     string
	needsTag   bool
	limitsSize bool
}

// filterOfRule gathers a rule's conditions. S3 puts a single one in Filter, and several in Filter.And.
func filterOfRule(rule types.LifecycleRule) ruleFilter {
	single := cmp.Or(rule.Filter, &types.LifecycleRuleFilter{})
	several := cmp.Or(single.And, &types.LifecycleRuleAndOperator{})
	oldPrefix := rule.Prefix //nolint:staticcheck // The field is deprecated, but old rules still have it.
	minSize := cmp.Or(single.ObjectSizeGreaterThan, several.ObjectSizeGreaterThan)
	maxSize := cmp.Or(single.ObjectSizeLessThan, several.ObjectSizeLessThan)
	return ruleFilter{
		prefix:     aws.ToString(cmp.Or(single.Prefix, several.Prefix, oldPrefix)),
		needsTag:   single.Tag != nil || len(several.Tags) > 0,
		limitsSize: minSize != nil || maxSize != nil,
	}
}
