package aws

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"kindling/internal/store"
)

// presigner makes the URLs that s3.PresignClient would, with the SDK's resolver and signer alone.
// That client builds a middleware stack and resolves the endpoint for every URL, which costs more
// than the signature, and it may sign headers that no machine would send.
type presigner struct {
	signer      *v4.Signer
	credentials aws.CredentialsProvider
	region      string
	bucketURL   func() (url.URL, error)
}

func newPresigner(options s3.Options, bucket string, isDualStack bool) presigner {
	isDualStack = isDualStack && options.BaseEndpoint == nil // an endpoint of one's own has no such twin
	resolveBucketURL := func() (url.URL, error) {
		endpoint, err := options.EndpointResolverV2.ResolveEndpoint(context.Background(), s3.EndpointParameters{
			Bucket:         &bucket,
			Region:         &options.Region,
			Endpoint:       options.BaseEndpoint,
			ForcePathStyle: &options.UsePathStyle,
			UseDualStack:   &isDualStack,
		})
		return endpoint.URI, err
	}
	// Unlike other services, S3 signs a path as it is sent, without escaping it again.
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	return presigner{
		signer:      signer,
		credentials: options.Credentials,
		region:      options.Region,
		bucketURL:   sync.OnceValues(resolveBucketURL),
	}
}

func (p presigner) sign(ctx context.Context, key string, now time.Time) (string, error) {
	object, err := p.bucketURL()
	if err != nil {
		return "", err
	}
	credentials, err := p.credentials.Retrieve(ctx)
	if err != nil {
		return "", err
	}
	object.Path = strings.TrimSuffix(object.Path, "/") + "/" + key
	object.RawPath = httpbinding.EscapePath(object.Path, false)
	object.RawQuery = "x-id=GetObject&X-Amz-Expires=" + strconv.Itoa(int(store.URLLife.Seconds()))
	request := &http.Request{Method: http.MethodGet, URL: &object, Header: http.Header{}}
	signed, _, err := p.signer.PresignHTTP(ctx, credentials, request, "UNSIGNED-PAYLOAD", "s3", p.region, now)
	return signed, err
}
