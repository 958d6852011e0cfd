//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"kindling/api"
	"kindling/internal/provisioner"
)

// expectGet fails the test unless a GET is answered with the status. It follows no redirect.
func expectGet(t testing.TB, what, address string, status int) (header http.Header, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.TrimSpace(address), nil)
	check(t, err)
	resp, err := http.DefaultTransport.RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	check(t, err)
	equal(t, "the status of "+what, resp.StatusCode, status)
	return resp.Header, string(data)
}

func TestAPresignedURLOpensOneBundleForAMinute(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.create("other", marker, "--format", "raw")
	pointer := s.create("node", marker, "--format", "raw")
	header, _ := expectGet(t, "the pointer", pointer, http.StatusFound)
	signed := header.Get("Location")
	_, body := expectGet(t, "the signed URL", signed, http.StatusOK)
	equal(t, "the bundle", body, marker)
	parsed, err := url.Parse(signed)
	check(t, err)
	equal(t, "the signed headers", parsed.Query().Get("X-Amz-SignedHeaders"), "host")
	equal(t, "the URL's life", parsed.Query().Get("X-Amz-Expires"), "60")

	key := s.objects("machines/node/")[0]
	otherKey := s.objects("machines/other/")[0]
	expectGet(t, "another bundle", strings.Replace(signed, key, otherKey, 1), http.StatusForbidden)
	extended := strings.Replace(signed, "X-Amz-Expires=60", "X-Amz-Expires=600", 1)
	expectGet(t, "a longer life", extended, http.StatusForbidden)
	expectGet(t, "no signature", strings.Split(signed, "?")[0], http.StatusForbidden)

	// A URL with a life of one second spares the suite a minute's wait.
	object := &s3.GetObjectInput{Bucket: &s.name, Key: &key}
	expiring, err := s3.NewPresignClient(s.s3).PresignGetObject(t.Context(), object, s3.WithPresignExpires(time.Second))
	check(t, err)
	time.Sleep(2100 * time.Millisecond)
	_, body = expectGet(t, "an expired URL", expiring.URL, http.StatusForbidden)
	contains(t, "the refusal", body, "expired")
}

func TestTheCallsOfAFetch(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	warmUp := s.create("warm", marker, "--format", "raw")
	expectGet(t, "the fetch that warms the function", warmUp, http.StatusFound)
	pointer := strings.TrimSpace(s.create("node", marker, "--format", "raw"))

	at := len(pointer) - 10
	wrong := "a"
	if pointer[at] == 'a' {
		wrong = "b"
	}
	forged := pointer[:at] + wrong + pointer[at+1:]
	calls := s.aws.callsDuring(func() { expectGet(t, "a forged token", forged, http.StatusUnauthorized) })
	equal(t, "calls for a forged token", len(calls), 0)

	calls = s.aws.callsDuring(func() { expectGet(t, "the pointer", pointer, http.StatusFound) })
	want := []call{
		{function: "register", action: "dynamodb:GetItem", resource: s.name},
		{function: "register", action: "dynamodb:PutItem", resource: s.name},
	}
	equal(t, "calls for a first fetch", fmt.Sprint(calls), fmt.Sprint(want))
}

func TestAnAWSOutageIsA503(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	pointer := s.create("node", marker, "--format", "raw")
	for _, outage := range []struct {
		service string
		fault
	}{
		{"secretsmanager:", fault{http.StatusInternalServerError, "InternalServiceError"}},
		{"dynamodb:", fault{http.StatusBadRequest, "ThrottlingException"}},
	} {
		s.aws.inject(func(c call) *fault {
			if strings.HasPrefix(c.action, outage.service) {
				return &outage.fault
			}
			return nil
		})
		header, _ := expectGet(t, "a fetch without "+outage.service, pointer, http.StatusServiceUnavailable)
		equal(t, "Retry-After is set", header.Get("Retry-After") != "", true)
		s.aws.inject(nil)
		config := s.stdoutOf("fetch", tempFile(t, pointer))
		equal(t, "the config afterwards", config, marker)
	}
}

func TestAdminRoutesNeedASignature(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	expectGet(t, "an unsigned call", s.gateway.url+"/v1/admin/machines", http.StatusForbidden)
	p := s.gateway.newPrincipal(operatorARN)
	s.as(p).kindling("machine", "list", "--state", "pending,booting", "--since", "1h").exits(t, 0)
	p.SecretAccessKey = rand.Text()
	refusal := s.as(p).kindling("machine", "list").exits(t, 1).stderr
	contains(t, "the error", refusal, "403")
}

func TestCurlCanSignAnAdminCall(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	p := s.gateway.newPrincipal(operatorARN)
	run(t, program(nil, "curl", "--silent", "--fail-with-body", "--aws-sigv4", "aws:amz:"+region+":execute-api",
		"--user", p.AccessKeyID+":"+p.SecretAccessKey, "--header", "X-Amz-Security-Token: "+p.SessionToken,
		"--request", "PUT", "--header", "Content-Type: application/json", "--data", `{"config":"eA==","format":"raw"}`,
		s.gateway.url+"/v1/admin/machines/node")).exits(t, 0)
	equal(t, "the creator", s.expectState("node", api.StatePending).CreatedBy, operatorARN)
}

func TestAConfigAtTheSizeLimitPassesThroughLambda(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	config := make([]byte, provisioner.MaxConfig)
	_, _ = rand.Read(config) // It never fails.
	pointer := tempFile(t, s.create("node", string(config), "--format", "raw"))
	fetched := s.stdoutOf("fetch", pointer)
	equal(t, "the config is intact", fetched == string(config), true)
}
