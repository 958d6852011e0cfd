package identity

import (
	"strings"

	"kindling/internal/charset"
	"kindling/internal/refusal"
)

const (
	maxRoleARN    = 600
	maxRoleName   = 64
	maxPartition  = 16
	accountDigits = 12
)

// InstanceOfSigner returns the instance whose signature API Gateway has verified, or "" if the signer is no
// instance with the role. EC2 names each session of an instance's role after the instance.
func InstanceOfSigner(canonicalRole, signerARN string) string {
	signer, ok := parseARN(signerARN)
	if !ok || signer.service != "sts" {
		return ""
	}
	session := strings.Split(signer.resource, "/")
	if len(session) != 3 || session[0] != "assumed-role" {
		return ""
	}
	role, sessionName := session[1], session[2]
	if signer.canonicalRole(role) != canonicalRole || !IsInstanceID(sessionName) {
		return ""
	}
	return sessionName
}

// CanonicalRole reduces a role's ARN to the parts that its sessions' ARNs repeat: the partition, the account
// and the name, without the path. It returns "" for anything but a role's ARN.
func CanonicalRole(roleARN string) string {
	if len(roleARN) > maxRoleARN || !charset.Only(roleARN, charset.Alphanumeric+":/+=,.@_-") {
		return ""
	}
	role, ok := parseARN(roleARN)
	if !ok || role.service != "iam" || role.region != "" || !strings.HasPrefix(role.resource, "role/") {
		return ""
	}
	isAccount := len(role.account) == accountDigits && charset.Only(role.account, charset.Digits)
	name := role.resource[strings.LastIndexByte(role.resource, '/')+1:]
	if !isAccount || name == "" || len(name) > maxRoleName || len(role.partition) > maxPartition {
		return ""
	}
	return role.canonicalRole(name)
}

// CheckRole accepts the ARN of a role in the operator's own account. An HTTP API has no resource
// policy, so IAM would admit no other account's role to it.
func CheckRole(roleARN, operatorARN string) error {
	if CanonicalRole(roleARN) == "" {
		return refusal.New(refusal.InvalidRequest, "`requireRole` takes a role's ARN, like "+
			"arn:aws:iam::123456789012:role/node, and not an instance profile's or a session's")
	}
	role, _ := parseARN(roleARN)
	operator, _ := parseARN(operatorARN)
	if operator.account != "" && operator.account != role.account {
		return refusal.New(refusal.InvalidRequest, "`requireRole` names a role outside the stack's account %s, "+
			"and API Gateway would refuse its every check-in: "+
			"deploy a stack in the role's account, or use `approve`", operator.account)
	}
	return nil
}

// IsInstanceID reports whether text has the form of an EC2 instance's ID.
func IsInstanceID(text string) bool {
	id, ok := strings.CutPrefix(text, "i-")
	return ok && (len(id) == 8 || len(id) == 17) && charset.Only(id, charset.Hex)
}

// arn is the parts of an ARN whose resource has no colon, as those of roles and sessions have none.
type arn struct {
	partition, service, region, account, resource string
}

func parseARN(text string) (arn, bool) {
	parts := strings.Split(text, ":")
	if len(parts) != 6 || parts[0] != "arn" {
		return arn{}, false
	}
	return arn{partition: parts[1], service: parts[2], region: parts[3], account: parts[4], resource: parts[5]}, true
}

// canonicalRole is in lower case, because IAM does not tell names apart by case.
func (a arn) canonicalRole(roleName string) string {
	return strings.ToLower(a.partition + ":" + a.account + ":" + roleName)
}
