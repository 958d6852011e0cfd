package validate

import "regexp"

// oemSource matches a source's URL up to its colon, if it has the scheme that Flatcar adds to spec 3.
var oemSource = regexp.MustCompile(`(?i)("source"\s*:\s*")oem:`)

// withoutOEMScheme returns a copy of a config with https in place of that scheme, so that Ignition's validator
// checks all the rest. Every line keeps its number. The copy is only checked, and never stored.
func withoutOEMScheme(data []byte, r *report) []byte {
	first := oemSource.FindIndex(data)
	if first == nil {
		return data
	}
	r.warn("line %d: only Flatcar knows the URL scheme oem, and on any other system the boot fails",
		lineAt(data, first[1]))
	return oemSource.ReplaceAll(data, []byte("${1}https:"))
}
