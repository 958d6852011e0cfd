//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"

	"kindling/internal/testkit/awstest"
)

const invokeTimeout = time.Minute

// build compiles a program as a release does.
func build(t *testing.T, pkg, goarch string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), filepath.Base(pkg))
	releaseFlags := []string{"-trimpath", "-buildvcs=false", "-tags=lambda.norpc,bench", "-ldflags=-s -w"}
	args := slices.Concat([]string{"build"}, releaseFlags, []string{"-o", binary, "kindling/" + pkg})
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+goarch)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	return binary
}

// process is a function's binary behind a Lambda Runtime API of its own, on loopback.
type process struct {
	cmd             *exec.Cmd
	runtimeAPI      *httptest.Server
	events, answers chan []byte
}

// newProcess prepares a process that finds all of AWS at the endpoint. It inherits no variable, so that
// the developer's credentials, proxy and AWS_CA_BUNDLE cannot reach it.
func newProcess(t *testing.T, binary, endpoint string) *process {
	p := &process{
		cmd:     exec.CommandContext(t.Context(), binary),
		events:  make(chan []byte, 1),
		answers: make(chan []byte, 1),
	}
	p.runtimeAPI = httptest.NewServer(p)
	p.cmd.Stderr = os.Stderr
	p.cmd.Env = []string{
		"AWS_LAMBDA_RUNTIME_API=" + p.runtimeAPI.Listener.Addr().String(),
		"AWS_EC2_METADATA_DISABLED=true",
	}
	for _, service := range []string{"DYNAMODB", "S3", "SECRETS_MANAGER"} {
		p.cmd.Env = append(p.cmd.Env, "AWS_ENDPOINT_URL_"+service+"="+endpoint)
	}
	canned := new(awstest.Transport).Env(io.Discard)
	for _, name := range []string{
		"AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
		"KINDLING_STACK", "KINDLING_TABLE", "KINDLING_BUCKET", "KINDLING_KEY_RING",
		"KINDLING_AUDIT_TABLE", "KINDLING_AUDIT_RETENTION_DAYS",
	} {
		p.cmd.Env = append(p.cmd.Env, name+"="+canned.Getenv(name))
	}
	return p
}

// ServeHTTP is the Runtime API. The function gets its next event with a GET, and answers with a POST.
func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		answer, _ := io.ReadAll(r.Body) // a short one fails to decode
		p.answers <- answer
		w.WriteHeader(http.StatusAccepted)
		return
	}
	select {
	case event := <-p.events:
		deadline := time.Now().Add(invokeTimeout)
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "bench")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(deadline.UnixMilli(), 10))
		_, _ = w.Write(event) // invoke reports an answer that never comes
	case <-r.Context().Done():
	}
}

func (p *process) invoke(
	ctx context.Context, event events.APIGatewayV2HTTPRequest,
) (answer events.APIGatewayV2HTTPResponse, err error) {
	ctx, cancel := context.WithTimeout(ctx, invokeTimeout)
	defer cancel()
	data, _ := json.Marshal(event) // strings and numbers always encode
	p.events <- data
	select {
	case data := <-p.answers:
		err = json.Unmarshal(data, &answer)
		return answer, err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}

// peakMB returns the most memory that has been resident.
func (p *process) peakMB() float64 { return statusMB(p.cmd.Process.Pid, "VmHWM") }

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait() // it reports the kill
	p.runtimeAPI.Close()
}

// serveOnLoopback lets a process reach a canned transport, at the URL that it returns.
func serveOnLoopback(t *testing.T, transport aws.HTTPClient) string {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resp, err := transport.Do(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body) // from memory
		maps.Copy(w.Header(), resp.Header)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(resp.StatusCode)
		_, _ = w.Write(body) // the function reports an answer that it missed
	}))
	t.Cleanup(endpoint.Close)
	return endpoint.URL
}
