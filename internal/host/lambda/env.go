package lambda

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"kindling/internal/service"
	awsstore "kindling/internal/store/aws"
	"kindling/internal/telemetry"
	"kindling/internal/token"
)

// workers is the number of connections that the SDK keeps open to each host.
const workers = 10

// Env is a function's surroundings.
type Env struct {
	Getenv func(string) string
	Out    io.Writer        // logs and metrics
	HTTP   aws.HTTPClient   // nil for the SDK's own
	Now    func() time.Time // nil for the system's clock
}

// require reads a variable that the template sets. Lambda reports the panic as a failed start.
func (e Env) require(name string) string {
	value := e.Getenv(name)
	if value == "" {
		panic(fmt.Sprintf("the environment variable %s is not set: "+
			"deploy with template.yaml, or pass it in --env-vars", name))
	}
	return value
}

// serviceConfig has what every function works with: the tables and the bucket.
func (e Env) serviceConfig(bucket *awsstore.Bucket) service.Config {
	client := dynamodb.NewFromConfig(e.awsConfig("AWS_ENDPOINT_URL_DYNAMODB"))
	now := e.Now
	if now == nil {
		now = time.Now
	}
	return service.Config{
		Records:        &awsstore.Table{Client: client, Name: e.require("KINDLING_TABLE")},
		Trail:          &awsstore.Trail{Client: client, Name: e.require("KINDLING_AUDIT_TABLE")},
		AuditRetention: e.auditRetention(),
		Objects:        bucket,
		Now:            now,
		Random:         rand.Reader,
		Workers:        workers,
		TableIsApart:   true,
		Log:            telemetry.NewLogger(e.Out),
		Metrics:        &telemetry.Metrics{Out: e.Out, Stack: e.require("KINDLING_STACK")},
	}
}

// auditRetention takes a fraction too, because CloudFormation cannot keep one out of a number.
func (e Env) auditRetention() time.Duration {
	const name = "KINDLING_AUDIT_RETENTION_DAYS"
	days, err := strconv.ParseFloat(e.require(name), 64)
	if err != nil {
		panic(fmt.Sprintf("the environment variable %s is not a number of days", name))
	}
	return time.Duration(days * float64(24*time.Hour))
}

func (e Env) bucket() *awsstore.Bucket {
	client := s3.NewFromConfig(e.awsConfig("AWS_ENDPOINT_URL_S3"), func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
	})
	isDualStack := e.Getenv("KINDLING_DUAL_STACK") == "true"
	return awsstore.NewBucket(client, e.require("KINDLING_BUCKET"), e.Getenv("KINDLING_KMS_KEY"), isDualStack)
}

// addSecrets adds the key ring and the secret files, for the functions that handle tokens.
func (e Env) addSecrets(c *service.Config) *awsstore.Ring {
	client := secretsmanager.NewFromConfig(e.awsConfig("AWS_ENDPOINT_URL_SECRETS_MANAGER"))
	ring := &awsstore.Ring{Client: client, ID: e.require("KINDLING_KEY_RING")}
	c.Ring = ring
	c.RingLag = token.VisibleAfter
	c.Secrets = &awsstore.Secrets{Client: client, Prefix: e.secretPrefix()}
	c.SigningRegion = e.require("AWS_REGION")
	return ring
}

func (e Env) secretPrefix() string { return "kindling/" + e.require("KINDLING_STACK") + "/" }

// awsConfig reads what Lambda provides and nothing else. The SDK's own loader would link, and consult,
// sources of credentials that a function never has.
func (e Env) awsConfig(endpointVariable string) aws.Config {
	credentials := aws.Credentials{
		AccessKeyID:     e.require("AWS_ACCESS_KEY_ID"),
		SecretAccessKey: e.require("AWS_SECRET_ACCESS_KEY"),
		SessionToken:    e.Getenv("AWS_SESSION_TOKEN"),
	}
	getCredentials := func(context.Context) (aws.Credentials, error) { return credentials, nil }
	c := aws.Config{
		Region:                     e.require("AWS_REGION"),
		Credentials:                aws.CredentialsProviderFunc(getCredentials),
		HTTPClient:                 e.HTTP,
		Retryer:                    newQuickRetryer,
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if c.HTTPClient == nil {
		c.HTTPClient = awshttp.NewBuildableClient()
	}
	if endpoint := e.Getenv(endpointVariable); endpoint != "" {
		c.BaseEndpoint = &endpoint
	}
	return c
}

// newQuickRetryer gives up soon. Machines retry for themselves, and need their 503 within seconds.
func newQuickRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = 3
		o.MaxBackoff = 100 * time.Millisecond
		o.RateLimiter = ratelimit.None
	})
}
