package identity

import (
	"fmt"
	"strconv"
	"strings"
)

const maxQuoted = 160

// The checks that a proof can fail, besides the claims that its rule names.
const (
	CheckProof          = "proof" // there is none, or it is not of the trust's kind
	CheckSize           = "size"
	CheckAlgorithm      = "algorithm"
	CheckSignature      = "signature"
	CheckIssuer         = "issuer"
	CheckAudience       = "audience"
	CheckExpiry         = "expiry"
	CheckRoleClaim      = "role"
	CheckProject        = "project"
	CheckInstance       = "instance"
	CheckEndorsementKey = "endorsement-key"
	CheckChallenge      = "challenge"
)

// Rejection is the error for a refused proof.
type Rejection struct {
	// Check is one of the constants above, or the name of a claim in the rule. The machine cannot choose
	// it, so it can key a counter.
	Check string
	// Detail gives the cause and the fix. It never holds the proof, and quotes a claim only from a token
	// whose signature is good.
	Detail string
	// Stale says that only the proof's time is wrong, so that a new proof may pass.
	Stale bool
}

func (r *Rejection) Error() string { return r.Detail }

func reject(check, format string, args ...any) error {
	return &Rejection{Check: check, Detail: fmt.Sprintf(format, args...)}
}

func rejectAsStale(check, format string, args ...any) error {
	return &Rejection{Check: check, Detail: fmt.Sprintf(format, args...), Stale: true}
}

// quote makes a value from outside fit for a message: short, in printable ASCII, and without the backticks
// that mark a field.
func quote(value string) string {
	quoted := strings.ReplaceAll(strconv.QuoteToASCII(value), "`", `\x60`)
	if len(quoted) > maxQuoted {
		return quoted[:maxQuoted-len(`..."`)] + `..."`
	}
	return quoted
}
