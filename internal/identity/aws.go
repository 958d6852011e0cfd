package identity

import (
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

const (
	maxRoles = 100
	// stsClaims is the claim under which STS puts what it knows of the caller's session.
	stsClaims = "https://sts.amazonaws.com/"
)

// awsToken is the proof by a token from sts:GetWebIdentityToken. Its instance ID is the one that
// InstanceOfSigner gives, so an EC2 instance has one latch by either route.
type awsToken struct{}

func (awsToken) fields() []string { return []string{"issuer", "jwks", "roles", "claims"} }

func (awsToken) algorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{jose.RS256, jose.ES384}
}

func (awsToken) normalize(r Rule) (Rule, error) {
	if r.Issuer == "" {
		return Rule{}, invalid("`kind: aws` needs `issuer`: the account's own, like " +
			"https://ID.tokens.sts.global.api.aws, which it gets by enabling outbound identity federation in IAM")
	}
	r.Roles = sortedSet(r.Roles)
	if len(r.Roles) == 0 {
		return Rule{}, invalid("`kind: aws` needs `roles`, or it would admit every instance that the issuer signs for")
	}
	if len(r.Roles) > maxRoles {
		return Rule{}, invalid("`roles` has %d roles, and a trust can have at most %d", len(r.Roles), maxRoles)
	}
	for _, role := range r.Roles {
		if CanonicalRole(role) == "" {
			return Rule{}, invalid("%s in `roles` is not a role's ARN, like arn:aws:iam::123456789012:role/node: "+
				"an instance profile's, a session's or a wildcard will not do", quote(role))
		}
	}
	return normalizeTokenRule(r)
}

func (awsToken) instance(r Rule, signed claims) (string, error) {
	role := CanonicalRole(text(signed["sub"]))
	isRole := func(listed string) bool { return CanonicalRole(listed) == role }
	if role == "" || !slices.ContainsFunc(r.Roles, isRole) {
		return "", reject(CheckRoleClaim, "the token's role (sub) is %s, which the trust does not admit: "+
			"launch the instance with one of the trust's roles, or add this one", describe(signed["sub"]))
	}
	claim := signed.object(stsClaims)["ec2_source_instance_arn"]
	source, _ := parseARN(text(claim))
	id, isInstance := strings.CutPrefix(source.resource, "instance/")
	if source.service != "ec2" || !isInstance || !IsInstanceID(id) {
		return "", reject(CheckInstance, "the token names no EC2 instance (ec2_source_instance_arn is %s): "+
			"call STS with the credentials that the instance's metadata service gives", describe(claim))
	}
	return id, nil
}
