package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/doctor/roletrust"
)

func (a *app) doctorCommand() *cobra.Command {
	var req api.DiagnoseRequest
	var fix bool
	cmd := a.remote("doctor", "Check a live service, and take a throwaway machine and fleet through their lives", func(ctx context.Context, admin *client.Client, _ []string) error {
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
			if f.Verdict == api.VerdictFailed {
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
	cmd.Flags().Var((*durationFlag)(&req.EventTimeout), "event-timeout", "how long to wait for the bucket's event (default 15s, at most 20s)")
	return cmd
}

type doctor struct {
	*app
	admin    *client.Client
	findings []api.Finding
}

// note records a check and reports whether it passed.
func (d *doctor) note(check string, err error, passed, fix string) bool {
	finding := api.Finding{Check: check, Verdict: api.VerdictOK, Detail: passed}
	if err != nil {
		finding = api.Finding{Check: check, Verdict: api.VerdictFailed, Detail: explain(err), Fix: fix}
	}
	d.findings = append(d.findings, finding)
	return err == nil
}

// examine fails only for a wrong command line. Anything else is a finding.
func (d *doctor) examine(ctx context.Context, req api.DiagnoseRequest, fix bool) error {
	if fix {
		done, err := d.admin.Reconcile(ctx)
		d.note("fix", err, "deleted "+count(done.Deleted, "orphaned object"), "let the admin function's role list and delete in the bucket")
	}
	diagnosis, err := d.admin.Diagnose(ctx, req)
	if api.ReasonOf(err) == api.ReasonInvalidRequest {
		return err
	}
	if !d.note("reachability", d.target.withCredentialAdvice(err), d.admin.Endpoint()+" answers and accepts these credentials",
		"check the endpoint's DNS and certificate, and that the credentials are an operator's") {
		return nil
	}
	for _, finding := range diagnosis.Findings {
		finding.Fix = withFlags(finding.Fix)
		d.findings = append(d.findings, finding)
	}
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
		others, err = roletrust.BesideEC2(ctx, d.target.stack.Config, role)
	}
	finding := api.Finding{Check: "role trust", Verdict: api.VerdictWarning}
	switch {
	case err != nil:
		finding.Detail = fmt.Sprintf("%s could not be read: %v", role, err)
		finding.Fix = "check that the role exists, and that its trust policy names ec2.amazonaws.com and nobody else"
	case len(others) > 0:
		finding.Detail = fmt.Sprintf("%s also trusts %s, who can pose as any instance and get its secret files", role, strings.Join(others, ", "))
		finding.Fix = "leave only ec2.amazonaws.com in the role's trust policy"
	default:
		finding.Verdict, finding.Detail = api.VerdictOK, role+" trusts only EC2"
	}
	return finding
}
