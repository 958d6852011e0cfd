// Package naming has the one rule for the names of machines, fleets and clusters, and that for a URL's port.
package naming

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"kindling/internal/charset"
	"kindling/internal/refusal"
)

// MaxLength is the longest name, that of a DNS label.
const MaxLength = 63

// TrialPrefix starts the names of the machines and fleets with which the doctor tries a service.
const TrialPrefix = "kindling-doctor-"

var errInvalid = refusal.New(refusal.InvalidRequest,
	"a name is 1 to %d lower-case letters, digits, hyphens and single dots, "+
		"begins and ends with a letter or digit, and is not an IP address", MaxLength)

// Check accepts a name that is safe as a host name, a path segment and a shell word.
func Check(name string) error {
	if !IsValid(name) {
		return errInvalid
	}
	return nil
}

// IsValid reports whether Check accepts the name.
func IsValid(name string) bool {
	if name == "" || len(name) > MaxLength || !charset.Only(name, charset.Lower+charset.Digits+"-.") {
		return false
	}
	if strings.Trim(name, "-.") != name || strings.Contains(name, "..") {
		return false
	}
	_, err := netip.ParseAddr(name)
	isAddress := err == nil
	return !isAddress
}

// Summarize lists names for a message, as in "a, b and 3 more". There must be at least one.
func Summarize(names []string) string {
	names = slices.Sorted(slices.Values(names))
	switch len(names) {
	case 1:
		return names[0]
	case 2:
		return names[0] + " and " + names[1]
	default:
		return fmt.Sprintf("%s, %s and %d more", names[0], names[1], len(names)-2)
	}
}

// HasValidPort reports whether a URL has no port, or one that can be connected to. url.Parse takes any digits.
func HasValidPort(u *url.URL) bool {
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return u.Port() == "" || err == nil && port > 0
}
