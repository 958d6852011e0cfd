package aws

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"kindling/internal/store"
)

type noNetwork struct{}

func (noNetwork) Do(*http.Request) (*http.Response, error) {
	return nil, errors.New("signing makes no call")
}

func TestURLsAreThoseOfThePresignClient(t *testing.T) {
	credentials := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy", SessionToken: "ab+/="}, nil
	})
	const dualStack = aws.DualStackEndpointStateEnabled
	for _, o := range []s3.Options{
		{Region: "us-east-1"}, {Region: "eu-central-2"}, {Region: "cn-north-1"}, {Region: "us-gov-west-1"},
		{Region: "eu-west-1", EndpointOptions: s3.EndpointResolverOptions{UseDualStackEndpoint: dualStack}},
		{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:1"), UsePathStyle: true},
		{Region: "us-east-1", BaseEndpoint: new("https://127.0.0.1:443/s3/"), UsePathStyle: true},
	} {
		o.Credentials = credentials
		o.HTTPClient = noNetwork{}
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		client := s3.New(o)
		for _, bucket := range []string{"plain-name", "name.with.dots"} {
			for _, key := range []string{"machines/web-1.example/0123abcd", "a b+c=d%2F/é"} {
				want, signedAt := presignWithSDK(t, client, bucket, key)
				isDualStack := o.EndpointOptions.UseDualStackEndpoint == dualStack
				got, err := newPresigner(client.Options(), bucket, isDualStack).sign(t.Context(), key, signedAt)
				if err != nil || got != want {
					t.Errorf("got %s, %v\nwant %s", got, err, want)
				}
			}
		}
	}
}

func presignWithSDK(t *testing.T, client *s3.Client, bucket, key string) (signedURL string, signedAt time.Time) {
	t.Helper()
	in := &s3.GetObjectInput{Bucket: &bucket, Key: &key}
	signed, err := s3.NewPresignClient(client).PresignGetObject(t.Context(), in, s3.WithPresignExpires(store.URLLife))
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := url.Parse(signed.URL)
	if err != nil {
		t.Fatal(err)
	}
	signedAt, err = time.Parse("20060102T150405Z", parsed.Query().Get("X-Amz-Date"))
	if err != nil {
		t.Fatal(err)
	}
	return signed.URL, signedAt
}
