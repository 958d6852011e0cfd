package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"kindling/api"
	"kindling/internal/doctor/roletrust"
)

// checkRoleTrust warns if anyone but EC2 can assume a role that machines are required to have. The
// command makes this check with the operator's credentials, because the service cannot read IAM.
func (d *doctor) checkRoleTrust(ctx context.Context, role string) api.Finding {
	finding := api.Finding{Check: "role trust", Verdict: api.VerdictWarning}
	others, err := d.trustedBesideEC2(ctx, role)
	switch {
	case err != nil:
		finding.Detail = fmt.Sprintf("%s could not be read: %v", role, err)
		finding.Fix = "check that the role exists, and that its trust policy names ec2.amazonaws.com and nobody else"
	case len(others) > 0:
		finding.Detail = fmt.Sprintf("%s also trusts %s, who can pose as any instance and get its secret files",
			role, strings.Join(others, ", "))
		finding.Fix = "leave only ec2.amazonaws.com in the role's trust policy"
	default:
		finding.Verdict = api.VerdictOK
		finding.Detail = role + " trusts only EC2"
	}
	return finding
}

func (d *doctor) trustedBesideEC2(ctx context.Context, role string) ([]string, error) {
	if d.target.stack == nil {
		return nil, errors.New("the service was not named by --stack")
	}
	return roletrust.BesideEC2(ctx, d.target.stack.Config, role)
}
