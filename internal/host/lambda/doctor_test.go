package lambda_test

import (
	"slices"
	"strings"
	"testing"

	"kindling/api"
)

func TestDoctorReadsTheBucketsSettings(t *testing.T) {
	rule := func(prefix, body string) string {
		return "<Rule><Status>Enabled</Status><Filter><Prefix>" + prefix + "</Prefix></Filter>" + body + "</Rule>"
	}
	const (
		versioned  = "<Status>Enabled</Status>"
		month      = "<Expiration><Days>32</Days></Expiration>"
		noncurrent = "<NoncurrentVersionExpiration><NoncurrentDays>1</NoncurrentDays></NoncurrentVersionExpiration>"
		oneDay     = "<Expiration><Days>1</Days></Expiration>"
		toGlacier  = "<Transition><Days>1</Days><StorageClass>GLACIER</StorageClass></Transition>"
	)
	good := rule("machines/", month)
	for _, c := range []struct {
		settings              string
		versioning, lifecycle api.Verdict
	}{
		{good, api.VerdictOK, api.VerdictOK},
		{good + rule("logs/", oneDay), api.VerdictOK, api.VerdictOK},
		{"", api.VerdictOK, api.VerdictFailed},
		{strings.Replace(good, "Enabled", "Disabled", 1), api.VerdictOK, api.VerdictFailed},
		{strings.Replace(good, "32", "7", 1), api.VerdictOK, api.VerdictFailed},
		{good + rule("", toGlacier), api.VerdictOK, api.VerdictFailed},
		{versioned + good, api.VerdictWarning, api.VerdictFailed},
		{versioned + rule("machines/", month+noncurrent), api.VerdictWarning, api.VerdictOK},
	} {
		f := start(t)
		f.aws.Fault = func(call string) (int, string) {
			if call == "S3 GET" { // each of the SDK's parsers takes the elements that it knows
				return 200, "<Settings>" + c.settings + "</Settings>"
			}
			return 0, ""
		}
		findings := decode[api.Diagnosis](t, f.call("doctor", 200)).Findings
		wantOfCheck := map[string]api.Verdict{"bucket versioning": c.versioning, "bucket lifecycle": c.lifecycle}
		for check, want := range wantOfCheck {
			got := findings[slices.IndexFunc(findings, func(f api.Finding) bool { return f.Check == check })]
			if got.Verdict != want || (got.Fix == "") != (got.Verdict == api.VerdictOK) {
				t.Errorf("%s: %+v", c.settings, got)
			}
		}
	}
}
