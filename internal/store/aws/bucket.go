package aws

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"kindling/internal/store"
)

// Bucket is store.Objects on S3.
type Bucket struct {
	client    *s3.Client
	presigner presigner
	name      string
	kmsKey    string
}

// NewBucket makes a Bucket. Without a KMS key, objects get the bucket's default encryption. With isDualStack its
// URLs name the host that has IPv6 too. The client's own calls do not.
func NewBucket(client *s3.Client, name, kmsKey string, isDualStack bool) *Bucket {
	presigner := newPresigner(client.Options(), name, isDualStack)
	return &Bucket{client: client, presigner: presigner, name: name, kmsKey: kmsKey}
}

// Put implements store.Objects.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	in := &s3.PutObjectInput{
		Bucket:       &b.name,
		Key:          &key,
		Body:         bytes.NewReader(data),
		IfNoneMatch:  aws.String("*"),
		CacheControl: aws.String("no-store"),
	}
	if b.kmsKey != "" {
		in.ServerSideEncryption = types.ServerSideEncryptionAwsKms
		in.SSEKMSKeyId = &b.kmsKey
	}
	_, err := b.client.PutObject(ctx, in)
	if hasErrorCode(err, "PreconditionFailed") {
		return nil // the key has an object already
	}
	return err
}

// Get implements store.Objects.
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	if hasErrorCode(err, "NoSuchKey") {
		return nil, store.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	// ReadFrom grows a buffer that has less than MinRead to spare, which would copy the whole object.
	size := max(aws.ToInt64(out.ContentLength), 0)
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = data.ReadFrom(out.Body)
	return data.Bytes(), err
}

// Delete implements store.Objects. It starts with a plain delete, whose answer shows whether the bucket
// keeps versions. So no secret is left behind, even if versioning is turned on after the deployment.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	out, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return err
	}
	keepsVersions := aws.ToBool(out.DeleteMarker)
	if !keepsVersions {
		return nil
	}
	return b.deleteAllVersions(ctx, key)
}

// deleteAllVersions needs no cursor: it reads the first page again after deleting what was on it.
func (b *Bucket) deleteAllVersions(ctx context.Context, key string) error {
	for {
		page, err := b.client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &b.name, Prefix: &key})
		if err != nil {
			return err
		}
		ids := versionsToDelete(page, key)
		for _, id := range ids {
			_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key, VersionId: id})
			if err != nil && !hasErrorCode(err, "NoSuchVersion") {
				return err
			}
		}
		if len(ids) == 0 || !aws.ToBool(page.IsTruncated) {
			return nil
		}
	}
}

// versionsToDelete returns the IDs of the key's versions on the page, and then those of its delete
// markers. The markers go last, because removing one first would make the secret current again.
func versionsToDelete(page *s3.ListObjectVersionsOutput, key string) (ids []*string) {
	for _, version := range page.Versions {
		if aws.ToString(version.Key) == key {
			ids = append(ids, version.VersionId)
		}
	}
	mayHaveMoreVersions := len(ids) > 0 && aws.ToBool(page.IsTruncated)
	if mayHaveMoreVersions {
		return ids
	}
	for _, marker := range page.DeleteMarkers {
		if aws.ToString(marker.Key) == key {
			ids = append(ids, marker.VersionId)
		}
	}
	return ids
}

// List implements store.Objects. A cursor is the last key of the page before. Listing needs no right
// to read an object, as a HEAD request would.
func (b *Bucket) List(ctx context.Context, q store.Query) (keys []string, next string, err error) {
	in := &s3.ListObjectVersionsInput{Bucket: &b.name, Prefix: &q.Prefix, MaxKeys: aws.Int32(int32(q.Limit))}
	if q.Cursor != "" {
		in.KeyMarker = &q.Cursor
	}
	for {
		out, err := b.client.ListObjectVersions(ctx, in)
		if err != nil {
			return nil, "", err
		}
		for _, version := range out.Versions {
			key := aws.ToString(version.Key)
			if key > q.Cursor {
				keys = append(keys, key)
			}
		}
		keys = slices.Compact(keys)
		if !aws.ToBool(out.IsTruncated) {
			return keys, "", nil
		}
		if len(keys) > 0 {
			return keys, keys[len(keys)-1], nil
		}
		// S3's page held no new key that could be the cursor, as when it has only delete markers. Read on.
		in.KeyMarker = out.NextKeyMarker
		in.VersionIdMarker = out.NextVersionIdMarker
	}
}

// URL implements store.Objects.
func (b *Bucket) URL(ctx context.Context, key string) (string, error) {
	return b.presigner.sign(ctx, key, time.Now())
}
