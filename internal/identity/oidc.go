package identity

import (
	"net/url"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"kindling/internal/charset"
)

const (
	maxTokenCommand = 4096
	maxInstanceName = 200
	instanceSymbols = "_-.:/@+=,|~"
)

// oidcToken is the proof by a token of any issuer, which a command on the machine prints.
type oidcToken struct{}

func (oidcToken) fields() []string {
	return []string{"issuer", "jwks", "claims", "instanceClaim", "tokenCommand"}
}

func (oidcToken) algorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
		jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	}
}

func (oidcToken) normalize(r Rule) (Rule, error) {
	if r.Issuer == "" {
		return Rule{}, invalid("`kind: oidc` needs `issuer`: the URL that its tokens have as iss")
	}
	r, err := normalizeTokenRule(r)
	if err != nil {
		return Rule{}, err
	}
	if preset := presetFor(r.Issuer); preset != "" {
		return Rule{}, invalid("this `issuer` needs `kind: %s`: under `kind: oidc` one of its instances "+
			"would have a second latch, and could check in twice", preset)
	}
	if !narrows(r.Claims) {
		return Rule{}, invalid("`kind: oidc` needs `claims` with one that only your instances have, such as " +
			"your tenant or project, or it would admit every customer of the issuer")
	}
	if r.InstanceClaim == "" {
		return Rule{}, invalid("`kind: oidc` needs `instanceClaim`: the claim that tells one instance from another")
	}
	if err := checkClaimName("instanceClaim", r.InstanceClaim); err != nil {
		return Rule{}, err
	}
	if strings.TrimSpace(r.TokenCommand) == "" {
		return Rule{}, invalid("`kind: oidc` needs `tokenCommand`: " +
			"a shell command that prints a token for the audience in $KINDLING_AUDIENCE")
	}
	oneLine := strings.NewReplacer("\n", " ", "\t", " ").Replace(r.TokenCommand)
	if len(oneLine) > maxTokenCommand || !charset.IsPrintable(oneLine) {
		return Rule{}, invalid("`tokenCommand` must be at most %d bytes of printable text, tabs and line feeds: "+
			"put anything else in a script in the image", maxTokenCommand)
	}
	return r, nil
}

func (oidcToken) instance(r Rule, signed claims) (string, error) {
	claim := signed.find(r.InstanceClaim)
	name := text(claim)
	_, isBoolean := claim.(bool)
	isName := name != "" && len(name) <= maxInstanceName && charset.Only(name, charset.Alphanumeric+instanceSymbols)
	if isBoolean || !isName {
		return "", reject(CheckInstance, "the token names no instance (%s is %s): the trust's instance claim "+
			"must be one of 1 to %d letters, digits and characters of %s",
			r.InstanceClaim, describe(claim), maxInstanceName, instanceSymbols)
	}
	return OIDCInstanceID(r.Issuer, name), nil
}

// presetFor returns the kind that is made for an issuer which checkIssuer accepts, or "".
func presetFor(issuer string) Kind {
	address, _ := url.Parse(issuer)
	host := strings.TrimSuffix(strings.ToLower(address.Hostname()), ".")
	switch {
	case host == googleHost:
		return GCP
	case strings.Contains(host, ".tokens.sts."): // the rest of the name differs between partitions
		return AWS
	default:
		return ""
	}
}

// narrows reports whether any of the claims can tell an issuer's customers apart. It knows only the common
// claims that cannot: whether another one does is for the operator to judge.
func narrows(required map[string][]string) bool {
	shared := []string{"typ", "ver", "token_use", "scope", "scp", "acr", "amr", "idtyp"}
	isNoBoolean := func(value string) bool { return value != "true" && value != "false" }
	for name, values := range required {
		if !slices.Contains(shared, name) && slices.ContainsFunc(values, isNoBoolean) {
			return true
		}
	}
	return false
}
