//go:build linux

package agent_test

import (
	"fmt"
	"net/http"
	"testing"
)

const (
	nodeRole     = "arn:aws:iam::123456789012:role/node"
	instanceID   = "i-0123456789abcdef0"
	nodeSession  = "arn:aws:sts::123456789012:assumed-role/node/" + instanceID
	accessKeyID  = "ASIAEXAMPLE"
	sessionToken = "session/" + secretMarker
)

// serveMetadata answers as EC2's instance metadata service does when it requires IMDSv2.
func (h *host) serveMetadata(w http.ResponseWriter, r *http.Request) {
	h.metadataRequests.Add(1)
	const token, roles = "metadata-" + secretMarker, "/latest/meta-data/iam/security-credentials/"
	switch {
	case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token":
		fmt.Fprint(w, token)
	case r.Header.Get("X-aws-ec2-metadata-token") != token:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == roles:
		fmt.Fprint(w, "node")
	case r.URL.Path == roles+"node":
		// JSON may put a backslash before a slash.
		fmt.Fprintf(w, "{\n  \"AccessKeyId\" : %q,\n  \"SecretAccessKey\" : %q,\n  \"Token\" : \"session\\/%s\"\n}",
			accessKeyID, "key-"+secretMarker, secretMarker)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// The gateway here looks at the signature's form only. The one in test/e2e verifies it.
func TestARequiredRoleSignsTheCheckin(t *testing.T) {
	t.Parallel()
	s := newService(t)
	h := newHost(s, "node", options{role: nodeRole})
	denyTheFirst := onRequest(1, answerWith(http.StatusForbidden, `{"message":"Forbidden"}`))
	h.gateway.intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		contains(t, r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="+accessKeyID+"/")
		contains(t, r.Header.Get("Authorization"), "/us-east-1/execute-api/aws4_request")
		equal(t, "the session token", r.Header.Get("X-Amz-Security-Token"), sessionToken)
		denyTheFirst(w, r, s.handlerFor(nodeSession))
	})

	r := h.run(done, "checkin")
	contains(t, r.stderr, "does the role have the stack's node policy")
	equalLines(t, "the requests", r.requests, "POST /v1/checkin/aws", "POST /v1/checkin/aws")
	equal(t, "the instance", s.show("node").instance, instanceID)
}

func TestNoCheckinIsSentWithoutTheRolesCredentials(t *testing.T) {
	t.Parallel()
	h := newHost(newService(t), "node", options{role: nodeRole})
	h.metadataURL += "/nothing-here"

	contains(t, h.runOffline(tryAgain, "checkin", "--hold", "0").stderr, "no credentials from instance metadata")
}
