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

// adminRetryFor is how long an admin call is retried. It is long enough for a cold start or a
// throttle, and short enough that a wrong address fails soon.
const adminRetryFor = 5 * time.Second

// target is the service that the command talks to.
type target struct {
	stackName string
	profile   string
	region    string
	endpoint  string

	stack *awsauth.Stack // set by connect, if the service is a stack
}

func (t *target) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&t.stackName, "stack", "", "the `NAME` of Kindling's CloudFormation stack (or KINDLING_STACK)")
	flags.StringVar(&t.profile, "profile", "", "the AWS profile `NAME` for --stack")
	flags.StringVar(&t.region, "region", "", "the AWS `REGION` for --stack")
	flags.StringVar(&t.endpoint, "endpoint", "",
		"the service's `URL` (or KINDLING_ENDPOINT); with --stack, it replaces the stack's")
}

// connect makes an operator's client for the service that the flags or the environment name.
func (a *app) connect(ctx context.Context) (*client.Client, error) {
	config, err := a.target.clientConfig(ctx, a.Getenv)
	if err != nil {
		return nil, err
	}
	if _, err := machine.NormalizeEndpoint(config.Endpoint); err != nil {
		return nil, err
	}
	ca, err := a.readServiceCA()
	if err != nil {
		return nil, err
	}
	config.HTTPClient, err = bootclient.NewHTTPClient(machine.Network{CA: ca})
	if err != nil {
		return nil, err
	}
	config.RetryFor = adminRetryFor
	return client.New(config)
}

// clientConfig finds the service's endpoint, and the credentials for it.
func (t *target) clientConfig(ctx context.Context, getenv func(string) string) (client.Config, error) {
	if err := t.defaultToEnvironment(getenv); err != nil {
		return client.Config{}, err
	}
	if t.stackName != "" {
		return t.stackConfig(ctx)
	}
	return t.tokenConfig(strings.TrimSpace(getenv("KINDLING_ADMIN_TOKEN")))
}

// defaultToEnvironment takes the service from the environment, unless a flag has named one.
func (t *target) defaultToEnvironment(getenv func(string) string) error {
	if t.stackName != "" || t.endpoint != "" {
		return nil
	}
	t.stackName = getenv("KINDLING_STACK")
	t.endpoint = getenv("KINDLING_ENDPOINT")
	if t.stackName != "" && t.endpoint != "" {
		return usageErrorf("both KINDLING_STACK and KINDLING_ENDPOINT are set: " +
			"unset one, or choose with --stack or --endpoint")
	}
	return nil
}

func (t *target) stackConfig(ctx context.Context) (client.Config, error) {
	stack, err := awsauth.FindStack(ctx, t.stackName, awsauth.StackOptions{Profile: t.profile, Region: t.region})
	if err != nil {
		return client.Config{}, err
	}
	t.stack = &stack
	return client.Config{Endpoint: cmp.Or(t.endpoint, stack.Endpoint), Signer: awsauth.NewSigner(stack.Config)}, nil
}

func (t *target) tokenConfig(adminToken string) (client.Config, error) {
	switch {
	case t.profile != "" || t.region != "":
		return client.Config{}, usageErrorf("--profile and --region are for a stack: add --stack NAME")
	case t.endpoint == "":
		return client.Config{}, usageErrorf("no service is named: " +
			"add --stack NAME, or set KINDLING_ENDPOINT and KINDLING_ADMIN_TOKEN for `kindling serve`")
	case adminToken == "":
		return client.Config{}, usageErrorf("KINDLING_ADMIN_TOKEN is not set: " +
			"set it to the contents of admin-token in the folder of `kindling serve`, or use --stack")
	default:
		return client.Config{Endpoint: t.endpoint, Token: adminToken}, nil
	}
}

// readServiceCA returns the certificates that the command trusts as well as the system's, or "" if there are none.
func (a *app) readServiceCA() (string, error) {
	path := a.Getenv("KINDLING_CA_FILE")
	if path == "" {
		return "", nil
	}
	ca, err := a.readPEM(path, maxTLSFile)
	if err != nil {
		return "", fmt.Errorf("KINDLING_CA_FILE: %w", err)
	}
	return string(ca), nil
}

// newBootClient makes a stand-in for a machine that holds the pointer. It trusts KINDLING_CA_FILE as
// well as the pointer's own CA, so that it reaches any service that the other commands reach.
func (a *app) newBootClient(pointer []byte, retryFor time.Duration) (*bootclient.Machine, error) {
	m, err := bootclient.New(pointer, retryFor)
	if err != nil {
		return nil, err
	}
	ca, err := a.readServiceCA()
	if err != nil {
		return nil, err
	}
	if ca == "" {
		return m, nil
	}
	network := m.Pointer.Network
	network.CA += ca
	m.HTTP, err = bootclient.NewHTTPClient(network)
	return m, err
}
