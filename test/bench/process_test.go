//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	. "kindling/internal/testkit"
	"kindling/internal/testkit/awstest"
)

const invokeTimeout = time.Minute

// process is a function's binary behind a Lambda Runtime API of its own, on loopback.
type process struct {
	cmd             *exec.Cmd
	runtime         *httptest.Server
	events, answers chan []byte
}

// newProcess prepares a process that finds all of AWS at the endpoint. It inherits no variable, so
// neither credentials nor a proxy nor AWS_CA_BUNDLE.
func newProcess(t *testing.T, binary, endpoint string) *process {
	p := &process{cmd: exec.CommandContext(t.Context(), binary), events: make(chan []byte, 1), answers: make(chan []byte, 1)}
	p.runtime = httptest.NewServer(p)
	p.cmd.Stderr, p.cmd.Env = os.Stderr, []string{"AWS_LAMBDA_RUNTIME_API=" + p.runtime.Listener.Addr().String(), "AWS_EC2_METADATA_DISABLED=true"}
	for _, service := range []string{"DYNAMODB", "S3", "SECRETS_MANAGER"} {
		p.cmd.Env = append(p.cmd.Env, "AWS_ENDPOINT_URL_"+service+"="+endpoint)
	}
	env := new(awstest.Transport).Env(io.Discard)
	for _, name := range strings.Fields("AWS_REGION AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN KINDLING_STACK KINDLING_TABLE KINDLING_BUCKET KINDLING_KEY_RING") {
		p.cmd.Env = append(p.cmd.Env, name+"="+env.Getenv(name))
	}
	return p
}

func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		answer, _ := io.ReadAll(r.Body) // a short one fails to decode
		p.answers <- answer
		w.WriteHeader(http.StatusAccepted)
		return
	}
	select {
	case event := <-p.events:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "bench")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(invokeTimeout).UnixMilli(), 10))
		_, _ = w.Write(event) // invoke reports an answer that never comes
	case <-r.Context().Done():
	}
}

func (p *process) invoke(ctx context.Context, event events.APIGatewayV2HTTPRequest) (answer events.APIGatewayV2HTTPResponse, err error) {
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

// peakMB is the most that was resident. The rusage of a child would count its parent's memory too.
func (p *process) peakMB(t *testing.T) float64 {
	_, line, _ := strings.Cut(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)))(t)), "VmHWM:")
	return Must(strconv.ParseFloat(strings.Fields(line)[0], 64))(t) * 1024 / 1e6
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait() // it reports the kill
	p.runtime.Close()
}
