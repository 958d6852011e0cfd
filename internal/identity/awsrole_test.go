package identity_test

import (
	"strings"
	"testing"

	"kindling/internal/identity"
)

func FuzzAWSRole(f *testing.F) {
	f.Add("arn:aws:sts::123456789012:assumed-role/Node/i-0123456789abcdef0", "arn:aws:iam::123456789012:role/a/node")
	f.Add("arn:aws:sts::123456789012:assumed-role/node/i-01234567/x", "")
	f.Fuzz(func(t *testing.T, signer, role string) {
		instance := identity.InstanceOfSigner(identity.CanonicalRole(role), signer)
		if instance == "" {
			return
		}
		isRole := identity.CheckRole(role, "") == nil
		if !isRole || !identity.IsInstanceID(instance) || !strings.HasSuffix(signer, "/"+instance) {
			t.Fatalf("%q passes as %s for %q", signer, instance, role)
		}
	})
}
