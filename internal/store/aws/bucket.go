package aws

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"kindling/internal/store"
)

// Bucket is store.Objects on S3.
type Bucket struct {
	client    *s3.Client
	presigner presigner
	name      string
	kmsKey    string
}

// NewBucket makes a Bucket. Without a KMS key, objects get the bucket's default encryption.
func NewBucket(client *s3.Client, name, kmsKey string) *Bucket {
	return &Bucket{client: client, presigner: newPresigner(client.Options(), name), name: name, kmsKey: kmsKey}
}

func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, failure.ErrorCode())
}

// Put implements store.Objects.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	in := &s3.PutObjectInput{
		Bucket: &b.name, Key: &key, Body: bytes.NewReader(data), IfNoneMatch: aws.String("*"), CacheControl: aws.String("no-store"),
	}
	if b.kmsKey != "" {
		in.ServerSideEncryption, in.SSEKMSKeyId = "aws:kms", &b.kmsKey
	}
	if _, err := b.client.PutObject(ctx, in); !hasCode(err, "PreconditionFailed") {
		return err
	}
	return nil
}

// Get implements store.Objects.
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	data := bytes.NewBuffer(make([]byte, 0, max(aws.ToInt64(out.ContentLength), 0)+bytes.MinRead))
	_, err = data.ReadFrom(out.Body)
	return data.Bytes(), err
}

// Delete implements store.Objects. The answer to a plain delete shows whether the bucket keeps
// versions, so turning versioning on later cannot leave a secret behind.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	out, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	if err != nil || !aws.ToBool(out.DeleteMarker) {
		return err
	}
	for {
		page, err := b.client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &b.name, Prefix: &key})
		if err != nil {
			return err
		}
		// Markers go last: removing one first would make the secret current again.
		var ids []*string
		for _, v := range page.Versions {
			if aws.ToString(v.Key) == key {
				ids = append(ids, v.VersionId)
			}
		}
		more := len(ids) > 0 && aws.ToBool(page.IsTruncated)
		for _, marker := range page.DeleteMarkers {
			if aws.ToString(marker.Key) == key && !more {
				ids = append(ids, marker.VersionId)
			}
		}
		for _, id := range ids {
			if _, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key, VersionId: id}); err != nil && !hasCode(err, "NoSuchVersion") {
				return err
			}
		}
		if len(ids) == 0 || !aws.ToBool(page.IsTruncated) {
			return nil
		}
	}
}

// List implements store.Objects. Unlike a HEAD, it needs no right to read an object.
func (b *Bucket) List(ctx context.Context, q store.Query) (keys []string, next string, err error) {
	in := &s3.ListObjectVersionsInput{Bucket: &b.name, Prefix: &q.Prefix, MaxKeys: aws.Int32(int32(q.Limit))}
	if q.Cursor != "" {
		in.KeyMarker = &q.Cursor
	}
	// A page can end among one key's delete markers. It is read on until a version or the next key.
	for {
		out, err := b.client.ListObjectVersions(ctx, in)
		if err != nil {
			return nil, "", err
		}
		for _, v := range out.Versions {
			if key := aws.ToString(v.Key); key > q.Cursor {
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
		in.KeyMarker, in.VersionIdMarker = out.NextKeyMarker, out.NextVersionIdMarker
	}
}

// URL implements store.Objects.
func (b *Bucket) URL(ctx context.Context, key string) (string, error) {
	return b.presigner.sign(ctx, key, time.Now())
}
