package awsauth_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"kindling/client"
	"kindling/client/awsauth"
	. "kindling/internal/testkit"
)

// This example has no output to check, because it needs a deployed stack. The end-to-end tests make the
// same calls through the CLI, against a gateway that verifies the signature.
func Example() {
	ctx := context.Background()
	stack, err := awsauth.FindStack(ctx, "kindling", awsauth.StackOptions{})
	if err != nil {
		log.Fatal(err)
	}
	kindling, err := client.New(client.Config{Endpoint: stack.Endpoint, Signer: awsauth.NewSigner(stack.Config)})
	if err != nil {
		log.Fatal(err)
	}
	for fleet, err := range kindling.Fleets(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(fleet.Name, fleet.State)
	}
}

// cloudFormation points the SDK, with dummy credentials and no region, at a server with one stack.
func cloudFormation(t *testing.T, outputKey string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs><member>
			<OutputKey>%s</OutputKey><OutputValue>https://boot.example.com</OutputValue>
			</member></Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`, outputKey)
	}))
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_ENDPOINT_URL": server.URL,
	} {
		t.Setenv(name, value)
	}
}

func TestAStacksARNGivesTheRegionThatIsSignedFor(t *testing.T) {
	cloudFormation(t, "Endpoint")
	const arn = "arn:aws:cloudformation:eu-west-1:123456789012:stack/kindling/1"
	stack := Must(awsauth.FindStack(t.Context(), arn, awsauth.StackOptions{}))(t)
	if stack.Endpoint != "https://boot.example.com" {
		t.Errorf("the endpoint is %q", stack.Endpoint)
	}
	r := httptest.NewRequestWithContext(t.Context(), "GET", stack.Endpoint+"/v1/admin/keys", nil)
	Check(t, awsauth.NewSigner(stack.Config).Sign(r, nil))
	Contains(t, r.Header.Get("Authorization"), "Credential=dummy/", "/eu-west-1/execute-api/aws4_request")
}

func TestMistakesNameTheFix(t *testing.T) {
	cloudFormation(t, "BucketName")
	r := httptest.NewRequestWithContext(t.Context(), "GET", "https://boot.example.com", nil)
	for want, err := range map[string]error{
		"AWS_REGION":         Err(awsauth.FindStack(t.Context(), "kindling", awsauth.StackOptions{})),
		"no Endpoint output": Err(awsauth.FindStack(t.Context(), "other", awsauth.StackOptions{Region: "us-east-1"})),
		"no credentials":     awsauth.NewSigner(aws.Config{}).Sign(r, nil),
	} {
		Contains(t, fmt.Sprint(err), want)
	}
}
