// Package roletrust reads who may assume an IAM role. The service has no right to read IAM, so
// `kindling doctor` does this with the operator's credentials.
package roletrust

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"kindling/internal/identity"
)

// BesideEC2 lists who else may assume a role. Any of them could name a session after any instance.
func BesideEC2(ctx context.Context, config aws.Config, roleARN string) ([]string, error) {
	out, err := iam.NewFromConfig(config).GetRole(ctx, &iam.GetRoleInput{RoleName: aws.String(path.Base(roleARN))})
	if err != nil {
		return nil, err
	}
	if identity.CanonicalRole(aws.ToString(out.Role.Arn)) != identity.CanonicalRole(roleARN) {
		return nil, errors.New("it is in another account than these credentials")
	}
	document, err := url.PathUnescape(aws.ToString(out.Role.AssumeRolePolicyDocument))
	if err != nil {
		return nil, err
	}
	return otherPrincipals(document)
}

// oneOrMore reads a policy's field, which may be a list or its only element.
type oneOrMore[T any] []T

func (l *oneOrMore[T]) UnmarshalJSON(data []byte) error {
	if !strings.HasPrefix(string(data), "[") {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(l))
}

func otherPrincipals(document string) (others []string, err error) {
	var policy struct {
		Statement oneOrMore[struct {
			Effect    string
			Principal json.RawMessage
		}]
	}
	if err := json.Unmarshal([]byte(document), &policy); err != nil {
		return nil, fmt.Errorf("reading its trust policy: %w", err)
	}
	for _, statement := range policy.Statement {
		if statement.Effect != "Allow" {
			continue
		}
		var principals map[string]oneOrMore[string]
		if err := json.Unmarshal(statement.Principal, &principals); err != nil { // "*", or NotPrincipal
			others = append(others, "*")
		}
		for kind, names := range principals {
			for _, name := range names {
				if kind != "Service" || strings.TrimSuffix(name, ".cn") != "ec2.amazonaws.com" {
					others = append(others, name)
				}
			}
		}
	}
	slices.Sort(others)
	return slices.Compact(others), nil
}
