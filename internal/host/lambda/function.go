// Package lambda connects the service to Lambda: its environment, API Gateway's events and
// EventBridge's.
package lambda

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"kindling/internal/provisioner"
	"kindling/internal/service"
	awsstore "kindling/internal/store/aws"
	"kindling/internal/telemetry"
)

// Env is a function's surroundings.
type Env struct {
	Getenv func(string) string
	Out    io.Writer      // logs and metrics
	HTTP   aws.HTTPClient // nil for the SDK's own
}

// must reads a variable that the template sets. Lambda reports the panic as a failed start.
func (e Env) must(name string) string {
	value := e.Getenv(name)
	if value == "" {
		panic(fmt.Sprintf("the environment variable %s is not set: deploy with template.yaml, or pass it in --env-vars", name))
	}
	return value
}

// awsConfig reads what Lambda provides and nothing else. The SDK's own loader would link and
// consult sources of credentials that a function never has.
func (e Env) awsConfig(endpointVariable string, client aws.HTTPClient) aws.Config {
	credentials := aws.Credentials{
		AccessKeyID: e.must("AWS_ACCESS_KEY_ID"), SecretAccessKey: e.must("AWS_SECRET_ACCESS_KEY"), SessionToken: e.Getenv("AWS_SESSION_TOKEN"),
	}
	c := aws.Config{
		Region: e.must("AWS_REGION"), HTTPClient: client,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil }),
		// Machines retry for themselves, and need their 503 within seconds.
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.MaxAttempts, o.MaxBackoff, o.RateLimiter = 3, 100*time.Millisecond, ratelimit.None
			})
		},
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if endpoint := e.Getenv(endpointVariable); endpoint != "" {
		c.BaseEndpoint = &endpoint
	}
	return c
}

func (e Env) httpClient() aws.HTTPClient {
	if e.HTTP != nil {
		return e.HTTP
	}
	return awshttp.NewBuildableClient()
}

// Base is the part of a service that every function has: the table and the bucket.
func (e Env) Base() service.Config {
	objects := s3.NewFromConfig(e.awsConfig("AWS_ENDPOINT_URL_S3", e.httpClient()), func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
	})
	return service.Config{
		Records: &awsstore.Table{Client: dynamodb.NewFromConfig(e.awsConfig("AWS_ENDPOINT_URL_DYNAMODB", e.httpClient())), Name: e.must("KINDLING_TABLE")},
		Objects: awsstore.NewBucket(objects, e.must("KINDLING_BUCKET"), e.Getenv("KINDLING_KMS_KEY")),
		Now:     time.Now, Random: rand.Reader, Workers: 10, // the SDK keeps 10 connections a host
		Log:     telemetry.NewLogger(e.Out),
		Metrics: &telemetry.Metrics{Out: e.Out, Stack: e.must("KINDLING_STACK")},
	}
}

// Signing is Base with the key ring and the secret files, for the functions that handle tokens.
func (e Env) Signing() service.Config {
	c := e.Base()
	secrets := secretsmanager.NewFromConfig(e.awsConfig("AWS_ENDPOINT_URL_SECRETS_MANAGER", e.httpClient()))
	c.Ring = &awsstore.Ring{Client: secrets, ID: e.must("KINDLING_KEY_RING")}
	c.Secrets = &awsstore.Secrets{Client: secrets, Prefix: "kindling/" + e.must("KINDLING_STACK") + "/"}
	c.Region = e.must("AWS_REGION")
	return c
}

// Admin is Signing with the means to inspect the bucket, and with a validator.
func (e Env) Admin(check func(config []byte, format string, template bool) (provisioner.Config, error)) service.Config {
	c := e.Signing()
	c.Settings, c.Check = awsstore.Settings{Bucket: c.Objects.(*awsstore.Bucket)}, check
	return c
}
