//go:build bench

// Package baseline is the least that a function could do for a first fetch: Kindling's AWS calls,
// on clients that are set up as Kindling's are, and nothing else.
package baseline

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

// Function has the three SDK clients.
type Function struct {
	records             *dynamodb.Client
	presign             *s3.PresignClient
	secrets             *secretsmanager.Client
	table, bucket, ring string
	hasReadRing         bool
}

// New reads the variables that register reads. A nil client means the SDK's own.
func New(getenv func(string) string, client aws.HTTPClient) *Function {
	credentials := aws.Credentials{
		AccessKeyID:     getenv("AWS_ACCESS_KEY_ID"),
		SecretAccessKey: getenv("AWS_SECRET_ACCESS_KEY"),
		SessionToken:    getenv("AWS_SESSION_TOKEN"),
	}
	provide := func(context.Context) (aws.Credentials, error) { return credentials, nil }
	config := func(service string) aws.Config {
		return aws.Config{
			Region:                     getenv("AWS_REGION"),
			HTTPClient:                 client,
			BaseEndpoint:               new(getenv("AWS_ENDPOINT_URL_" + service)),
			Credentials:                aws.CredentialsProviderFunc(provide),
			ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
		}
	}
	objects := s3.NewFromConfig(config("S3"), func(o *s3.Options) { o.UsePathStyle = true })
	return &Function{
		records: dynamodb.NewFromConfig(config("DYNAMODB")),
		presign: s3.NewPresignClient(objects, s3.WithPresignExpires(time.Minute)),
		secrets: secretsmanager.NewFromConfig(config("SECRETS_MANAGER")),
		table:   getenv("KINDLING_TABLE"),
		bucket:  getenv("KINDLING_BUCKET"),
		ring:    getenv("KINDLING_KEY_RING"),
	}
}

// Handle reads one fixed item, writes it back unchanged on condition, and redirects. It reads the
// key ring once, and makes no call for a request without a token.
func (f *Function) Handle(
	ctx context.Context, event events.APIGatewayV2HTTPRequest,
) (answer events.APIGatewayV2HTTPResponse, err error) {
	if event.Headers["authorization"] == "" {
		return events.APIGatewayV2HTTPResponse{StatusCode: http.StatusUnauthorized}, nil
	}
	if !f.hasReadRing {
		if _, err := f.secrets.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &f.ring}); err != nil {
			return answer, err
		}
		f.hasReadRing = true
	}
	if err := f.readAndWriteItem(ctx); err != nil {
		return answer, err
	}
	bundle := &s3.GetObjectInput{Bucket: &f.bucket, Key: new("machines/web-1/0123456789abcdef0123456789abcdef")}
	signed, err := f.presign.PresignGetObject(ctx, bundle)
	if err != nil {
		return answer, err
	}
	headers := map[string]string{"Location": signed.URL}
	return events.APIGatewayV2HTTPResponse{StatusCode: http.StatusFound, Headers: headers}, nil
}

func (f *Function) readAndWriteItem(ctx context.Context) error {
	got, err := f.records.GetItem(ctx, &dynamodb.GetItemInput{
		TableName:      &f.table,
		ConsistentRead: new(true),
		Key: map[string]types.AttributeValue{
			"pk": &types.AttributeValueMemberS{Value: "machine#0"},
			"sk": &types.AttributeValueMemberS{Value: "web-1"},
		},
	})
	if err != nil || got.Item == nil {
		return errors.Join(errors.New("no item"), err)
	}
	_, err = f.records.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:           &f.table,
		Item:                got.Item,
		ConditionExpression: new("ver = :before OR writeId = :write"),
		ExpressionAttributeValues: map[string]types.AttributeValue{
			":before": got.Item["ver"],
			":write":  got.Item["writeId"],
		},
	})
	return err
}
