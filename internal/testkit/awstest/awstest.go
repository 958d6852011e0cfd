// Package awstest is a canned transport for the real AWS SDK, with which tests and benchmarks count
// and time calls. It remembers what was put and checks no condition and no signature: the
// end-to-end tests have real peers for that.
package awstest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"kindling/internal/host/lambda"
)

// Ring is the key ring in the canned secret, as the stack would generate it.
const Ring = `{"format":1,"seed":"0123456789abcdef0123456789abcdef0123456789abcdef"}`

// Transport answers DynamoDB, S3 and Secrets Manager from memory.
type Transport struct {
	// Fault, if set, may answer a call first. A status of 0 lets it through.
	Fault func(call string) (status int, body string)

	mu      sync.Mutex
	calls   []string
	items   map[string]json.RawMessage
	objects map[string][]byte
}

// Env is a function's environment on this transport, with dummy credentials. Pairs of name and
// value override variables.
func (t *Transport) Env(out io.Writer, overrides ...string) lambda.Env {
	variables := map[string]string{
		"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": "dummy",
		"AWS_ENDPOINT_URL_DYNAMODB": "http://127.0.0.1:1", "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:1", "AWS_ENDPOINT_URL_SECRETS_MANAGER": "http://127.0.0.1:1",
		"KINDLING_STACK": "kindling", "KINDLING_TABLE": "table", "KINDLING_BUCKET": "kindling-local", "KINDLING_KEY_RING": "ring",
	}
	for i := 0; i < len(overrides); i += 2 {
		variables[overrides[i]] = overrides[i+1]
	}
	return lambda.Env{Getenv: func(name string) string { return variables[name] }, Out: out, HTTP: t}
}

// Calls returns the calls since it was last called, such as "GetItem" and "S3 PUT".
func (t *Transport) Calls() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	calls := t.calls
	t.calls = nil
	return calls
}

// Object returns what was put at a URL's path.
func (t *Transport) Object(path string) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.objects[path]
}

// Do implements aws.HTTPClient.
func (t *Transport) Do(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // from memory
	}
	_, call, ok := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if !ok {
		call = "S3 " + r.Method
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.items == nil {
		t.items, t.objects = map[string]json.RawMessage{}, map[string][]byte{}
	}
	t.calls = append(t.calls, call)
	status, answer := 0, ""
	if t.Fault != nil {
		status, answer = t.Fault(call)
	}
	if status == 0 {
		status, answer = t.answer(call, r, body)
	}
	return &http.Response{
		StatusCode: status, ContentLength: int64(len(answer)), Body: io.NopCloser(strings.NewReader(answer)), Request: r,
		Header: http.Header{"X-Amz-Crc32": {strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(answer))), 10)}},
	}, nil
}

func (t *Transport) answer(call string, r *http.Request, body []byte) (int, string) {
	switch call {
	case "GetItem", "PutItem":
		var in struct{ Key, Item json.RawMessage }
		var key struct{ Pk, Sk struct{ S string } }
		if json.Unmarshal(body, &in) != nil || json.Unmarshal(append(in.Key, in.Item...), &key) != nil {
			return http.StatusBadRequest, "{}"
		}
		if id := key.Pk.S + key.Sk.S; call == "PutItem" {
			t.items[id] = in.Item
		} else if item, ok := t.items[id]; ok {
			return http.StatusOK, `{"Item":` + string(item) + `}`
		}
	case "GetSecretValue":
		return http.StatusOK, fmt.Sprintf(`{"VersionId":"1","SecretString":%q}`, Ring)
	case "S3 PUT":
		t.objects[r.URL.Path] = bytes.Clone(body)
		return http.StatusOK, ""
	case "S3 DELETE":
		delete(t.objects, r.URL.Path)
		return http.StatusNoContent, ""
	case "S3 GET":
		if object, ok := t.objects[r.URL.Path]; ok {
			return http.StatusOK, string(object)
		}
		return http.StatusOK, "<Empty></Empty>" // any listing or setting
	}
	return http.StatusOK, "{}"
}
