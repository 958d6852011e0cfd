package validate

import (
	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	v30 "github.com/coreos/ignition/v2/config/v3_0"
	v31 "github.com/coreos/ignition/v2/config/v3_1"
	v32 "github.com/coreos/ignition/v2/config/v3_2"
	v33 "github.com/coreos/ignition/v2/config/v3_3"
	v34 "github.com/coreos/ignition/v2/config/v3_4"
	v35 "github.com/coreos/ignition/v2/config/v3_5"
	vreport "github.com/coreos/vcontext/report"
)

// spec3Validators holds the validators of specs 3.x, by minor version.
var spec3Validators = []specValidator{
	newSpec3Validator(v30.Parse),
	newSpec3Validator(v31.Parse),
	newSpec3Validator(v32.Parse),
	newSpec3Validator(v33.Parse),
	newSpec3Validator(v34.Parse),
	newSpec3Validator(v35.Parse),
}

// newSpec3Validator makes a validator from Ignition's own Parse function for a spec.
func newSpec3Validator[Config any](parse func([]byte) (Config, vreport.Report, error)) specValidator {
	return func(data []byte, r *report) {
		_, findings, err := parse(data)
		if err != nil && !findings.IsFatal() {
			r.fail("Ignition refuses this config: %s", withoutInput(err.Error()))
		}
		softenNewerRules(findings)
		reportFindings(findings, r)
	}
}

// softenNewerRules turns into a warning each error that an older Ignition does not give for the same spec.
func softenNewerRules(findings vreport.Report) {
	for i, finding := range findings.Entries {
		if finding.Message == ignerrors.ErrPathConflictsSystemd.Error() {
			findings.Entries[i].Kind = vreport.Warn
			findings.Entries[i].Message += ", so the boot fails with Ignition 2.15 or later"
		}
	}
}
