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
	)
	good := rule("machines/", month)
	for settings, want := range map[string][2]api.Verdict{
		good: {api.VerdictOK, api.VerdictOK},
		good + rule("logs/", "<Expiration><Days>1</Days></Expiration>"): {api.VerdictOK, api.VerdictOK},
		"": {api.VerdictOK, api.VerdictFailed},
		strings.Replace(good, "Enabled", "Disabled", 1):                                                {api.VerdictOK, api.VerdictFailed},
		strings.Replace(good, "32", "7", 1):                                                            {api.VerdictOK, api.VerdictFailed},
		good + rule("", "<Transition><Days>1</Days><StorageClass>GLACIER</StorageClass></Transition>"): {api.VerdictOK, api.VerdictFailed},
		versioned + good: {api.VerdictWarning, api.VerdictFailed},
		versioned + rule("machines/", month+noncurrent): {api.VerdictWarning, api.VerdictOK},
	} {
		f := start(t)
		f.aws.Fault = func(call string) (int, string) {
			if call == "S3 GET" { // each of the SDK's parsers takes the elements that it knows
				return 200, "<Settings>" + settings + "</Settings>"
			}
			return 0, ""
		}
		findings := decode[api.Diagnosis](t, f.call("doctor", 200)).Findings
		for i, check := range []string{"bucket versioning", "bucket lifecycle"} {
			got := findings[slices.IndexFunc(findings, func(f api.Finding) bool { return f.Check == check })]
			if got.Verdict != want[i] || (got.Fix == "") != (got.Verdict == api.VerdictOK) {
				t.Errorf("%s: %+v", settings, got)
			}
		}
	}
}
