package validate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coreos/go-semver/semver"
	v30 "github.com/coreos/ignition/v2/config/v3_0"
	v31 "github.com/coreos/ignition/v2/config/v3_1"
	v32 "github.com/coreos/ignition/v2/config/v3_2"
	v33 "github.com/coreos/ignition/v2/config/v3_3"
	v34 "github.com/coreos/ignition/v2/config/v3_4"
	v35 "github.com/coreos/ignition/v2/config/v3_5"
	vpath "github.com/coreos/vcontext/path"
	vreport "github.com/coreos/vcontext/report"
)

// checkIgnition validates JSON and returns its spec.
func checkIgnition(data []byte, r *report) string {
	if !checkJSON(data, r) {
		return ""
	}
	var head struct {
		Ignition        struct{ Version string }
		IgnitionVersion any
		Variant         any
		KernelArguments struct{ ShouldExist, ShouldNotExist []any }
	}
	_ = json.Unmarshal(data, &head) // a field of the wrong type stays empty, and is reported below
	version, err := semver.NewVersion(head.Ignition.Version)
	switch {
	case head.Variant != nil && head.Ignition.Version == "":
		r.fail("this looks like a Butane config: convert it with butane first")
	case head.IgnitionVersion != nil:
		r.fail("this is Ignition spec 1, which no current system reads: convert it to spec 3")
	case head.Ignition.Version == "":
		r.fail("this is JSON with no ignition.version, so not an Ignition config: " +
			`add "ignition": {"version": "3.4.0"}, ` + "or `format: raw` for other JSON")
	case err != nil || !specForm.MatchString(head.Ignition.Version) || version.Major < 2:
		r.fail("ignition.version is not a spec version: write one like 3.4.0")
	case version.PreRelease != "":
		r.warn("spec %s was not validated: only the one Ignition release that has this experimental spec can read it", version)
	case version.Major == 2 && int(version.Minor) < len(spec2) && version.Patch == 0:
		if affordable(data, false, r) {
			runValidator(spec2[version.Minor], data, r)
		}
	case version.Major == 3 && int(version.Minor) < len(spec3) && version.Patch == 0:
		if affordable(data, true, r) {
			runValidator(spec3[version.Minor], data, r)
		}
	case version.Patch != 0:
		r.fail("there is no Ignition spec %s: did you mean %d.%d.0?", version, version.Major, version.Minor)
	case version.Major == 2:
		r.fail("there is no Ignition spec %s: the last of 2.x is 2.4.0", version)
	default:
		r.warn("spec %s is newer than the validator, which knows 2.0 to 2.4 and 3.0 to 3.%d: the config is served unchanged and unchecked",
			version, len(spec3)-1)
	}
	if len(head.KernelArguments.ShouldExist)+len(head.KernelArguments.ShouldNotExist) > 0 {
		r.warn("kernelArguments can make a healthy machine reboot and fetch twice: the window must cover that, " +
			"and in a fleet each such machine takes two places and leaves an expired record, unless it sends a hwid")
	}
	return head.Ignition.Version
}

var (
	specForm    = regexp.MustCompile(`^\d{1,3}\.\d{1,3}\.\d{1,3}(-experimental)?$`)
	leadingZero = regexp.MustCompile(`^[\s:]0\d$`)
)

// checkJSON finds syntax errors and enforces the limits before a validator builds a tree.
func checkJSON(data []byte, r *report) bool {
	depth, values, inString := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth, values = depth+1, values+1
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		}
		if depth > maxDepth || values > maxValues {
			r.fail("line %d: the JSON is over the limit of %d levels or %d values: simplify it", lineAt(data, i), maxDepth, maxValues)
			return false
		}
	}
	syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &struct{}{}))
	if !bad {
		return true
	}
	line, rest := lineAt(data, int(syntax.Offset)-1), data[max(syntax.Offset-1, 0):]
	switch {
	case strings.Contains(syntax.Error(), "unexpected end"):
		r.fail("line %d: the JSON is cut off: check that the whole file was written", line)
	case strings.Contains(syntax.Error(), "after top-level value"):
		r.fail("line %d: there is more text after the end of the JSON: remove it", line)
	case bytes.HasPrefix(rest, []byte("/")), bytes.HasPrefix(rest, []byte("#")):
		r.fail("line %d: JSON has no comments: remove this one", line)
	case bytes.HasSuffix(bytes.TrimSpace(data[:len(data)-len(rest)]), []byte(",")) && bytes.ContainsAny(rest[:1], "}]"):
		r.fail("line %d: JSON allows no comma before a closing bracket: remove it", line)
	case leadingZero.Match(data[max(syntax.Offset-3, 0):syntax.Offset]):
		r.fail("line %d: a JSON number cannot begin with 0: write a mode in decimal, as 420 for 0644", line)
	case rest[0] >= utf8.RuneSelf:
		r.fail("line %d: a typographic quote, no-break space or other non-ASCII character stands outside a string: retype it", line)
	default:
		r.fail("line %d: the JSON is not valid: %s", line, withoutInput(syntax.Error()))
	}
	return false
}

// spec3 holds the validators of specs 3.x, by minor version.
var spec3 = []func([]byte, *report){
	checkSpec3(v30.Parse), checkSpec3(v31.Parse), checkSpec3(v32.Parse), checkSpec3(v33.Parse), checkSpec3(v34.Parse), checkSpec3(v35.Parse),
}

func checkSpec3[Config any](parse func([]byte) (Config, vreport.Report, error)) func([]byte, *report) {
	return func(data []byte, r *report) {
		_, found, err := parse(data)
		r.findings(found)
		if err != nil && len(r.errors) == 0 {
			r.fail("Ignition refuses this config: %s", withoutInput(err.Error()))
		}
	}
}

// runValidator turns a panic into a refusal: some rules follow a pointer that a config can leave nil.
func runValidator(validator func([]byte, *report), data []byte, r *report) {
	defer func() {
		if recover() != nil {
			r.fail("Ignition's validator crashes on this config, as Ignition may: look for an entry that lacks a required field")
		}
	}()
	validator(data, r)
}

// findings records a validator's report in the order of the lines.
func (r *report) findings(found vreport.Report) {
	line := func(e vreport.Entry) int {
		n, _ := e.Marker.Start()
		return int(n)
	}
	slices.SortStableFunc(found.Entries, func(a, b vreport.Entry) int { return line(a) - line(b) })
	for _, e := range found.Entries {
		if fatal := e.Kind == vreport.Error; !r.full(fatal) {
			r.finding(fatal, line(e), fieldPath(e.Context), e.Message)
		}
	}
}

// fieldPath names a field by the schema's words. An unknown key has a type of its own in the
// path, and is left out because it is the user's text.
func fieldPath(context vpath.ContextPath) string {
	var b strings.Builder
	for _, step := range context.Path {
		switch step := step.(type) {
		case string:
			b.WriteString("." + step)
		case int:
			fmt.Fprintf(&b, "[%d]", step)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

var (
	wrongType = regexp.MustCompile(`^json: cannot unmarshal (\w+).* (?:field|value) \w*\.?(\S*) ?of type (\S*)`)
	// encoding/json puts the Go names of embedded structs into a path.
	embeddedName = regexp.MustCompile(`\.[A-Z]\w*`)
)

// finding records one entry of a validator's report.
func (r *report) finding(fatal bool, line int, path, message string) {
	switch wrong := wrongType.FindStringSubmatch(message); {
	case wrong != nil:
		path, message = embeddedName.ReplaceAllString(wrong[2], ""), "the spec does not allow this JSON "+wrong[1]+" here"
		if strings.HasSuffix(wrong[3], "int") {
			message += ": write a whole number, without quotes or a point"
		}
	case strings.HasPrefix(message, "unused key"), strings.HasPrefix(message, "Config has unrecognized key"):
		message = "this spec has no such key, and Ignition will ignore it"
	case strings.HasPrefix(message, "parse "):
		message = "invalid url"
	default:
		message = withoutInput(message)
	}
	if path != "" {
		message = path + ": " + message
	}
	if line > 0 {
		message = fmt.Sprintf("line %d: %s", line, message)
	}
	if fatal {
		r.fail("%s", message)
	} else {
		r.warn("%s", message)
	}
}
