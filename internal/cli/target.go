package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kindling/client"
	"kindling/client/awsauth"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
)

// adminPatience rides out a cold start or a throttle, and still fails a wrong address soon.
const adminPatience = 5 * time.Second

// target is the service that the command talks to.
type target struct {
	stackName, profile, region, endpoint string

	stack *awsauth.Stack // once connected, if it is a stack
}

// remote makes a command that talks to a service.
func (a *app) remote(use, short string, run func(ctx context.Context, admin *client.Client, args []string) error) *cobra.Command {
	cmd := command(use, short, func(ctx context.Context, args []string) error {
		admin, err := a.connect(ctx)
		if err != nil {
			return err
		}
		return a.target.withCredentialAdvice(run(ctx, admin, args))
	})
	flags := cmd.Flags()
	flags.StringVar(&a.target.stackName, "stack", "", "the `NAME` of Kindling's CloudFormation stack (or KINDLING_STACK)")
	flags.StringVar(&a.target.profile, "profile", "", "the AWS profile `NAME` for --stack")
	flags.StringVar(&a.target.region, "region", "", "the AWS `REGION` for --stack")
	flags.StringVar(&a.target.endpoint, "endpoint", "", "the service's `URL` (or KINDLING_ENDPOINT); with --stack, it replaces the stack's")
	return cmd
}

func (a *app) connect(ctx context.Context) (*client.Client, error) {
	t := &a.target
	if t.stackName == "" && t.endpoint == "" {
		t.stackName, t.endpoint = a.Getenv("KINDLING_STACK"), a.Getenv("KINDLING_ENDPOINT")
		if t.stackName != "" && t.endpoint != "" {
			return nil, usageError("both KINDLING_STACK and KINDLING_ENDPOINT are set: unset one, or choose with --stack or --endpoint")
		}
	}
	config := client.Config{Endpoint: t.endpoint, RetryFor: adminPatience}
	token := strings.TrimSpace(a.Getenv("KINDLING_ADMIN_TOKEN"))
	switch {
	case t.stackName != "":
		stack, err := awsauth.FindStack(ctx, t.stackName, awsauth.StackOptions{Profile: t.profile, Region: t.region})
		if err != nil {
			return nil, err
		}
		t.stack = &stack
		config.Endpoint = cmp.Or(t.endpoint, stack.Endpoint)
		config.Signer = awsauth.NewSigner(stack.Config)
	case t.profile != "" || t.region != "":
		return nil, usageError("--profile and --region are for a stack: add --stack NAME")
	case t.endpoint == "":
		return nil, usageError("no service is named: add --stack NAME, or set KINDLING_ENDPOINT and KINDLING_ADMIN_TOKEN for `kindling serve`")
	case token == "":
		return nil, usageError("KINDLING_ADMIN_TOKEN is not set: set it to the contents of admin-token in the folder of `kindling serve`, or use --stack")
	default:
		config.Token = token
	}
	if _, err := machine.NormalizeEndpoint(config.Endpoint); err != nil {
		return nil, err
	}
	ca, err := a.serviceCA()
	if err != nil {
		return nil, err
	}
	config.HTTPClient, err = bootclient.NewHTTPClient(machine.Network{CA: ca})
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

// serviceCA is what the command itself trusts beside the system's CAs.
func (a *app) serviceCA() (string, error) {
	path := a.Getenv("KINDLING_CA_FILE")
	if path == "" {
		return "", nil
	}
	ca, err := a.readText(path, 1<<20)
	if err != nil {
		return "", fmt.Errorf("KINDLING_CA_FILE: %w", err)
	}
	return string(ca), nil
}
