package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"kindling/internal/charset"
)

// issuerHashBytes is how much of the issuer's SHA-256 is in the ID of an instance of kind oidc.
const issuerHashBytes = 6

// OIDCInstanceID returns the ID of the instance that an issuer's tokens call by the name.
func OIDCInstanceID(issuer, name string) string {
	hash := sha256.Sum256([]byte(issuer))
	return "oidc:" + hex.EncodeToString(hash[:issuerHashBytes]) + ":" + name
}

// IsAnyInstanceID reports whether text has the form of an ID that some kind of proof gives.
func IsAnyInstanceID(text string) bool {
	kind, rest, _ := strings.Cut(text, ":")
	switch Kind(kind) {
	case GCP:
		colon := strings.LastIndex(rest, ":") // an old project's ID has a colon too
		project, number := rest[:max(colon, 0)], rest[colon+1:]
		return isMadeOf(project, charset.Lower+charset.Digits+"-.:") && isMadeOf(number, charset.Digits)
	case OIDC:
		hash, name, _ := strings.Cut(rest, ":")
		return isHex(hash, issuerHashBytes) && isMadeOf(name, charset.Alphanumeric+instanceSymbols)
	case TPM:
		return isHex(rest, sha256.Size)
	default:
		return IsInstanceID(text)
	}
}

// NormalizeEKHash returns an endorsement key's hash in lower case and without colons, or "" if it is no such hash.
func NormalizeEKHash(given string) string {
	digits := strings.ReplaceAll(given, ":", "")
	if len(digits) != 2*sha256.Size || !charset.Only(digits, charset.Hex+"ABCDEF") {
		return ""
	}
	return strings.ToLower(digits)
}

func isMadeOf(text, characters string) bool { return text != "" && charset.Only(text, characters) }

func isHex(text string, bytes int) bool {
	return len(text) == 2*bytes && charset.Only(text, charset.Hex)
}
