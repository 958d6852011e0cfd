package validate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	vpath "github.com/coreos/vcontext/path"
	vreport "github.com/coreos/vcontext/report"
)

// reportFindings adds what Ignition's validator found to the report, in the order of the lines. It
// does not word a finding that the report has no room for, because there can be many thousands.
func reportFindings(findings vreport.Report, r *report) {
	slices.SortStableFunc(findings.Entries, func(a, b vreport.Entry) int {
		return findingLine(a) - findingLine(b)
	})
	describe := func(finding vreport.Entry) string {
		return describeFinding(findingLine(finding), fieldPath(finding.Context), finding.Message)
	}
	for _, finding := range findings.Entries {
		isError := finding.Kind == vreport.Error
		switch {
		case isError && !isFull(r.errors):
			r.fail("%s", describe(finding))
		case !isError && !isFull(r.warnings):
			r.warn("%s", describe(finding))
		}
	}
}

func findingLine(finding vreport.Entry) int {
	line, _ := finding.Marker.Start()
	return int(line)
}

// fieldPath returns a path such as storage.files[0].mode. It leaves out an unknown key, which is the
// user's own text. Ignition gives such a key a type other than string.
func fieldPath(context vpath.ContextPath) string {
	var path strings.Builder
	for _, step := range context.Path {
		switch step := step.(type) {
		case string:
			path.WriteString("." + step)
		case int:
			fmt.Fprintf(&path, "[%d]", step)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

var (
	wrongTypeError = regexp.MustCompile(`^json: cannot unmarshal (\w+).* (?:field|value) \w*\.?(\S*) ?of type (\S*)`)
	// embeddedStructName matches the Go name of an embedded struct, which encoding/json puts into a path.
	embeddedStructName = regexp.MustCompile(`\.[A-Z]\w*`)
)

// describeFinding rewords one of Ignition's messages so that it quotes nothing from the config. It puts
// the line and the path in front, where they are known.
func describeFinding(line int, path, message string) string {
	wrongType := wrongTypeError.FindStringSubmatch(message)
	switch {
	case wrongType != nil:
		jsonType, goPath, goType := wrongType[1], wrongType[2], wrongType[3]
		path = embeddedStructName.ReplaceAllString(goPath, "")
		message = "the spec does not allow this JSON " + jsonType + " here"
		if strings.HasSuffix(goType, "int") {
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
	return message
}
