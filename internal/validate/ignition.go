package validate

import (
	"encoding/json"
	"regexp"

	"github.com/coreos/go-semver/semver"
)

// specValidator applies the rules of one Ignition spec to valid JSON.
type specValidator func(data []byte, r *report)

// checkIgnition checks an Ignition config, and returns the version of the spec that it names.
func checkIgnition(data []byte, r *report) (spec string) {
	isValidJSON := checkJSON(data, r)
	if !isValidJSON {
		return ""
	}
	var fields struct {
		Ignition        struct{ Version string }
		IgnitionVersion any // Only spec 1 has this key.
		Variant         any // Only Butane has this key.
		KernelArguments struct{ ShouldExist, ShouldNotExist []any }
	}
	_ = json.Unmarshal(data, &fields) // A field of the wrong type stays empty, and is reported below.
	spec = fields.Ignition.Version
	switch {
	case fields.Variant != nil && spec == "":
		r.fail("this looks like a Butane config: convert it with butane first")
	case fields.IgnitionVersion != nil && spec == "":
		r.fail("this is Ignition spec 1, which no current system reads: convert it to spec 3")
	case spec == "":
		r.fail("this is JSON with no ignition.version, so not an Ignition config: " +
			"add \"ignition\": {\"version\": \"3.4.0\"}, or `format: raw` for other JSON")
	default:
		checkAgainstSpec(spec, data, r)
	}
	if len(fields.KernelArguments.ShouldExist)+len(fields.KernelArguments.ShouldNotExist) > 0 {
		r.warn("kernelArguments can make a healthy machine reboot and fetch twice: the window must cover that, " +
			"and in a fleet each such machine takes two places and leaves an expired record, unless it sends a hwid")
	}
	return spec
}

var specPattern = regexp.MustCompile(`^\d{1,3}\.\d{1,3}\.\d{1,3}(-experimental)?$`)

// checkAgainstSpec runs the validator of a spec, or says why there is none.
func checkAgainstSpec(spec string, data []byte, r *report) {
	version, err := semver.NewVersion(spec)
	switch {
	case err != nil || !specPattern.MatchString(spec) || version.Major < 2:
		r.fail("ignition.version is not a spec version: write one like 3.4.0")
	case version.PreRelease != "":
		r.warn("spec %s was not validated: only the one Ignition release that has this experimental spec can read it",
			version)
	case version.Patch != 0:
		r.fail("there is no Ignition spec %s: did you mean %d.%d.0?", version, version.Major, version.Minor)
	case version.Major == 2 && int(version.Minor) < len(spec2Validators):
		runValidator(spec2Validators[version.Minor], version.Major, data, r)
	case version.Major == 2:
		r.fail("there is no Ignition spec %s: the last of 2.x is 2.4.0", version)
	case version.Major == 3 && int(version.Minor) < len(spec3Validators):
		runValidator(spec3Validators[version.Minor], version.Major, data, r)
	default:
		r.warn("spec %s is newer than the validator, which knows 2.0 to 2.4 and 3.0 to 3.%d: "+
			"the config is served unchanged and unchecked", version, len(spec3Validators)-1)
	}
}

// runValidator runs a spec's validator, unless that would cost too much. It turns a panic into an
// error, because some of Ignition's rules follow a pointer that a config can leave nil.
func runValidator(validator specValidator, specMajor int64, data []byte, r *report) {
	affordable := checkValidatorCost(data, specMajor, r)
	if !affordable {
		return
	}
	defer func() {
		panicked := recover()
		if panicked != nil {
			r.fail("Ignition's validator crashes on this config, as Ignition may: " +
				"look for an entry that lacks a required field")
		}
	}()
	if specMajor == 3 {
		data = withoutOEMScheme(data, r)
	}
	validator(data, r)
}
