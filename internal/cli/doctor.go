package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/refusal"
)

func (a *app) doctorCommand() *cobra.Command {
	var req api.Diagnose
	var fix bool
	cmd := a.remote("doctor", "Check a live service, and take a throwaway machine and fleet through their lives", func(ctx context.Context, admin *client.Admin, _ []string) error {
		d := doctor{app: a, admin: admin}
		if err := d.examine(ctx, req, fix); err != nil {
			return err
		}
		failures := 0
		var rows [][]string
		for _, f := range d.findings {
			if rows = append(rows, []string{string(f.Verdict), f.Check, f.Detail}); f.Fix != "" {
				rows = append(rows, []string{"", "", "Fix: " + f.Fix})
			}
			if f.Verdict == api.Failed {
				failures++
			}
		}
		if err := a.show(d.findings, func() { a.table(rows) }); err != nil || failures == 0 {
			return err
		}
		return fmt.Errorf("%s failed", count(failures, "check"))
	})
	cmd.Long = cmd.Short + ".\n\nIt needs the operator policy, and exits 1 if a check fails. A warning does not fail it."
	cmd.Flags().BoolVar(&fix, "fix", false, "first delete the objects that no record wants")
	cmd.Flags().Var(positiveFlag{durationFlag{&req.EventTimeout}}, "event-timeout", "how long to wait for the bucket's event (default 15s, at most 20s)")
	return cmd
}

type doctor struct {
	*app
	admin    *client.Admin
	findings []api.Finding
}

// note records a check and reports whether it passed.
func (d *doctor) note(check string, err error, passed, fix string) bool {
	finding := api.Finding{Check: check, Verdict: api.OK, Detail: passed}
	if err != nil {
		finding = api.Finding{Check: check, Verdict: api.Failed, Detail: err.Error(), Fix: fix}
	}
	d.findings = append(d.findings, finding)
	return err == nil
}

// examine fails only for a wrong command line. Anything else is a finding.
func (d *doctor) examine(ctx context.Context, req api.Diagnose, fix bool) error {
	if fix {
		done, err := d.admin.Reconcile(ctx)
		d.note("fix", err, "deleted "+count(done.Deleted, "orphaned object"), "let the admin function's role list and delete in the bucket")
	}
	diagnosis, err := d.admin.Diagnose(ctx, req)
	if client.ReasonOf(err) == refusal.InvalidRequest {
		return err
	}
	if !d.note("reachability", err, d.admin.Endpoint+" answers and accepts these credentials",
		"check the endpoint's DNS and certificate, and that the credentials are an operator's") {
		return nil
	}
	d.findings = append(d.findings, diagnosis.Findings...)
	for _, role := range diagnosis.RequiredRoles {
		d.findings = append(d.findings, d.checkTrust(ctx, role))
	}
	if d.trial(ctx) {
		d.trialFleet(ctx)
	}
	return nil
}

func (d *doctor) checkTrust(ctx context.Context, role string) api.Finding {
	others, err := []string(nil), errors.New("the service was not named by --stack")
	if d.target.stack != nil {
		others, err = d.target.stack.OtherTrust(ctx, role)
	}
	finding := api.Finding{Check: "role trust", Verdict: api.Warning}
	switch {
	case err != nil:
		finding.Detail = fmt.Sprintf("%s could not be read: %v", role, err)
		finding.Fix = "check that the role exists, and that its trust policy names ec2.amazonaws.com and nobody else"
	case len(others) > 0:
		finding.Detail = fmt.Sprintf("%s also trusts %s, who can pose as any instance and get its secret files", role, strings.Join(others, ", "))
		finding.Fix = "leave only ec2.amazonaws.com in the role's trust policy"
	default:
		finding.Verdict, finding.Detail = api.OK, role+" trusts only EC2"
	}
	return finding
}
