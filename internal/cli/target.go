package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kindling/client"
	"kindling/internal/provisioner"
	"kindling/internal/stack"
)

// adminPatience rides out a cold start or a throttle, and still fails a wrong address soon.
const adminPatience = 5 * time.Second

// target is the service that the command talks to.
type target struct {
	stackName, profile, region, endpoint string

	stack *stack.Stack // once connected, if it is a stack
	ca    string
}

// remote makes a command that talks to a service.
func (a *app) remote(use, short string, run func(ctx context.Context, admin *client.Admin, args []string) error) *cobra.Command {
	cmd := command(use, short, func(ctx context.Context, args []string) error {
		admin, err := a.connect(ctx)
		if err != nil {
			return err
		}
		return run(ctx, admin, args)
	})
	flags := cmd.Flags()
	flags.StringVar(&a.target.stackName, "stack", "", "the `NAME` of Kindling's CloudFormation stack (or KINDLING_STACK)")
	flags.StringVar(&a.target.profile, "profile", "", "the AWS profile `NAME` for --stack")
	flags.StringVar(&a.target.region, "region", "", "the AWS `REGION` for --stack")
	flags.StringVar(&a.target.endpoint, "endpoint", "", "the service's `URL` (or KINDLING_ENDPOINT); with --stack, it replaces the stack's")
	return cmd
}

func (a *app) connect(ctx context.Context) (*client.Admin, error) {
	t := &a.target
	if t.stackName == "" && t.endpoint == "" {
		t.stackName, t.endpoint = a.Getenv("KINDLING_STACK"), a.Getenv("KINDLING_ENDPOINT")
		if t.stackName != "" && t.endpoint != "" {
			return nil, usageError("both KINDLING_STACK and KINDLING_ENDPOINT are set: unset one, or choose with --stack or --endpoint")
		}
	}
	admin := &client.Admin{Endpoint: t.endpoint, Patience: adminPatience}
	var err error
	switch token := strings.TrimSpace(a.Getenv("KINDLING_ADMIN_TOKEN")); {
	case t.stackName != "":
		if t.stack, err = stack.Find(ctx, t.stackName, t.profile, t.region); err != nil {
			return nil, err
		}
		admin.Endpoint, admin.Authorize = cmp.Or(t.endpoint, t.stack.Endpoint), t.stack.Sign
	case t.profile != "" || t.region != "":
		return nil, usageError("--profile and --region are for a stack: add --stack NAME")
	case t.endpoint == "":
		return nil, usageError("no service is named: add --stack NAME, or set KINDLING_ENDPOINT and KINDLING_ADMIN_TOKEN for `kindling serve`")
	case token == "":
		return nil, usageError("KINDLING_ADMIN_TOKEN is not set: set it to the contents of admin-token in the folder of `kindling serve`, or use --stack")
	default:
		admin.Authorize = client.Bearer(token)
	}
	if admin.Endpoint, err = provisioner.CleanEndpoint(admin.Endpoint); err != nil {
		return nil, exitError{exitUsage, err}
	}
	if t.ca, err = a.serviceCA(); err != nil {
		return nil, err
	}
	admin.HTTP, err = client.NewHTTP(provisioner.Network{CA: t.ca})
	return admin, err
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
