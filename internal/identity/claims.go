package identity

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"kindling/internal/charset"
)

const (
	maxClaims      = 16
	maxClaimName   = 128
	maxClaimValues = 64 // of one claim
	maxClaimValue  = 256

	lastUnixSecond = 253402300799 // of the year 9999
)

// claims is a token's payload. Its numbers are json.Numbers, because a float would give two instances with
// 19-digit IDs the same one.
type claims map[string]any

func parseClaims(payload []byte) (claims, error) {
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	var parsed claims
	err := decoder.Decode(&parsed)
	return parsed, err
}

// object returns the claims inside a claim, and none if that is no object.
func (c claims) object(name string) claims {
	inner, _ := c[name].(map[string]any)
	return inner
}

// find returns the claim that a rule names, or nil. A dot may lead into an object or be part of a name, as both
// are in kubernetes.io.namespace. A name that fits two claims finds neither, so that one which the token's
// holder could choose never stands in for the other.
func (c claims) find(name string) any {
	found := c.findAll(name)
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

func (c claims) findAll(name string) []any {
	var found []any
	for key, value := range c {
		if key == name {
			found = append(found, value)
		} else if rest, ok := strings.CutPrefix(name, key+"."); ok {
			found = append(found, c.object(key).findAll(rest)...)
		}
	}
	return found
}

func (c claims) time(name string) (time.Time, bool) {
	number, _ := c[name].(json.Number)
	seconds, err := number.Float64()
	if err != nil || seconds < 0 || seconds > lastUnixSecond {
		return time.Time{}, false
	}
	return time.Unix(int64(seconds), 0).UTC(), true
}

// text returns a string, a number or a boolean as a rule would write it, and "" for any other value.
func text(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	case bool:
		return strconv.FormatBool(value)
	default:
		return ""
	}
}

// texts returns the text of each member of a list, or else of the one value.
func texts(value any) []string {
	list, isList := value.([]any)
	if !isList {
		return []string{text(value)}
	}
	members := make([]string, len(list))
	for i, member := range list {
		members[i] = text(member)
	}
	return members
}

// describe shows a signed token's claim in a message.
func describe(value any) string {
	switch value.(type) {
	case nil:
		return "missing"
	case map[string]any:
		return "an object"
	case []any:
		return "the list " + quote(strings.Join(texts(value), ", "))
	default:
		return quote(text(value))
	}
}

func normalizeClaims(required map[string][]string) (map[string][]string, error) {
	if len(required) == 0 {
		return nil, nil
	}
	if len(required) > maxClaims {
		return nil, invalid("`claims` names %d claims, and a trust can have at most %d", len(required), maxClaims)
	}
	normal := make(map[string][]string, len(required))
	for _, name := range slices.Sorted(maps.Keys(required)) {
		if err := checkClaimName("claims", name); err != nil {
			return nil, err
		}
		normal[name] = sortedSet(required[name])
		if err := checkClaimValues(name, normal[name]); err != nil {
			return nil, err
		}
	}
	return normal, nil
}

func checkClaimName(field, name string) error {
	if name == "" || len(name) > maxClaimName || !charset.Only(name, charset.Alphanumeric+"_-.:/@#") {
		return invalid("a claim's name in `%s` has 1 to %d letters, digits and characters of _-.:/@#",
			field, maxClaimName)
	}
	if slices.Contains([]string{"iss", "aud", "exp", "nbf", "iat", "jti", "nonce"}, name) {
		return invalid("`%s` cannot use %s, which describes the token and not who holds it: "+
			"name a claim that the issuer sets from the instance's identity", field, name)
	}
	return nil
}

func checkClaimValues(name string, values []string) error {
	if len(values) == 0 || len(values) > maxClaimValues {
		return invalid("`claims` must give 1 to %d values for %s", maxClaimValues, name)
	}
	for _, value := range values {
		if value == "" || len(value) > maxClaimValue || !charset.IsPrintable(value) {
			return invalid("a value for %s in `claims` must be 1 to %d bytes of printable text", name, maxClaimValue)
		}
		if value == "*" {
			return invalid("`claims` has no wildcards: list each value that %s may have", name)
		}
	}
	return nil
}
