package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/identity"
)

// maxTrustFile bounds what is read of --jwks and --ek-hash-file. The limits of a trust itself are lower.
const maxTrustFile = 1 << 20

type trustSet struct {
	*app
	rule         api.TrustRule // the fields that a flag sets directly
	claims       []string      // each is KEY=VALUE
	jwksPath     string
	ekHashesPath string
}

func (a *app) trustSetCommand() *cobra.Command {
	c := &trustSet{app: a}
	cmd := a.newAdminCommand("set NAME", "Create a trust, or replace its rule", c.run)
	cmd.Long = cmd.Short + `.

The flags are the whole of the rule, which counts from the next check-in. Each kind needs these:

  aws   --issuer and --role
  gcp   --project
  oidc  --issuer, --claim, --instance-claim and --token-command
  tpm   --ek-hash or --ek-hash-file`
	cmd.Example = "  kindling trust set nodes --kind gcp --project my-project"

	// The repeatable flags are arrays and not slices, because a comma may be part of a role or a claim.
	flags := cmd.Flags()
	flags.StringVar((*string)(&c.rule.Kind), "kind", "", "the `KIND` of proof: aws, gcp, oidc or tpm")
	markRequired(cmd, "kind")
	setCompletions(cmd, "kind", string(api.TrustAWS), string(api.TrustGCP), string(api.TrustOIDC), string(api.TrustTPM))
	flags.StringVar(&c.rule.Issuer, "issuer", "", "the `URL` that a token's iss must equal")
	flags.StringVar(&c.jwksPath, "jwks", "",
		"pin the issuer's public keys to the JSON Web Key Set in this `FILE`, so that it is never called")
	flags.StringArrayVar(&c.rule.Roles, "role", nil, "admit EC2 instances with the role of this `ARN`; repeatable")
	flags.StringArrayVar(&c.rule.Projects, "project", nil, "admit instances of the project with this `ID`; repeatable")
	flags.StringArrayVar(&c.claims, "claim", nil,
		"require a claim, given as `KEY=VALUE`; repeatable, and any one of a KEY's values will do")
	flags.StringVar(&c.rule.InstanceClaim, "instance-claim", "",
		"the `NAME` of the claim that tells one instance from another")
	flags.StringVar(&c.rule.TokenCommand, "token-command", "",
		"the shell `COMMAND` that prints a token for $KINDLING_AUDIENCE; whoever has a pointer can read it")
	flags.StringArrayVar(&c.rule.EKHashes, "ek-hash", nil,
		"admit the TPM whose endorsement key has this SHA-256, in `HEX`; repeatable")
	flags.StringVar(&c.ekHashesPath, "ek-hash-file", "", "a `FILE` of such hashes, one a line; # begins a comment")
	return cmd
}

func (c *trustSet) run(ctx context.Context, admin *client.Client, args []string) error {
	rule, err := c.readRule()
	if err != nil {
		return err
	}
	answer, err := admin.SetTrust(ctx, args[0], api.SetTrustRequest{TrustRule: rule})
	if err != nil {
		return err
	}
	answer.Warnings = allWithFlags(answer.Warnings)
	c.printWarnings(answer.Warnings)
	return c.printResultOrLinef(answer, "trust %s admits %s", answer.Trust.Name, formatAdmitted(answer.Trust.TrustRule))
}

// readRule turns the flags into a rule, and reads the files that they name.
func (c *trustSet) readRule() (api.TrustRule, error) {
	if c.jwksPath == stdinPath && c.ekHashesPath == stdinPath {
		return api.TrustRule{}, usageErrorf("only one of --jwks and --ek-hash-file can read standard input")
	}
	rule := c.rule
	var err error
	rule.Claims, err = parseClaims(c.claims)
	if err != nil {
		return api.TrustRule{}, err
	}
	if c.jwksPath != "" {
		rule.JWKS, err = c.readJWKS()
		if err != nil {
			return api.TrustRule{}, fmt.Errorf("--jwks: %w", err)
		}
	}
	if c.ekHashesPath != "" {
		hashes, err := c.readList(c.ekHashesPath, maxTrustFile, checkEKHash)
		if err != nil {
			return api.TrustRule{}, fmt.Errorf("--ek-hash-file: %w", err)
		}
		rule.EKHashes = append(rule.EKHashes, hashes...)
	}
	return rule, nil
}

func parseClaims(pairs []string) (map[string][]string, error) {
	claims := map[string][]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if name == "" || value == "" {
			return nil, usageErrorf("--claim takes KEY=VALUE, and neither may be empty: got %q", pair)
		}
		claims[name] = append(claims[name], value)
	}
	return claims, nil
}

// readJWKS refuses an empty file, which would otherwise leave the keys unpinned. It also finds the
// line of a syntax error, which the service does not name.
func (c *trustSet) readJWKS() (string, error) {
	text, err := c.readText(c.jwksPath, maxTrustFile)
	if err != nil {
		return "", err
	}
	jwks := strings.TrimSpace(string(text))
	if jwks == "" {
		return "", errEmptyFile(c.jwksPath)
	}
	if broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(text[:broken.Offset-1], []byte("\n"))
		return "", usageErrorf("%s is not JSON, at line %d: give the key set exactly as the issuer publishes it",
			c.jwksPath, line)
	}
	return jwks, nil
}

func checkEKHash(text string) error {
	if identity.NormalizeEKHash(text) == "" {
		return errors.New("expected the SHA-256 of an endorsement key, as 64 hex digits")
	}
	return nil
}

func errEmptyFile(path string) error {
	return usageErrorf("%s is empty: check that the command which made it succeeded", path)
}
