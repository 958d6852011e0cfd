//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"kindling/api"
	"kindling/internal/machine"
)

// marker belongs in every config and secret that a test makes. No log or item may hold it.
const marker = "MARKER-7f3a9c1e"

// operator runs the CLI against one service.
type operator struct {
	t   testing.TB
	env []string
}

func (o operator) kindling(args ...string) result {
	o.t.Helper()
	return run(o.t, program(o.env, binDir+"/kindling", args...))
}

// json runs a command that must succeed, and decodes what it prints.
func (o operator) json(into any, args ...string) {
	o.t.Helper()
	check(o.t, json.Unmarshal([]byte(o.kindling(append(args, "--json")...).exits(o.t, 0).stdout), into))
}

// create makes a machine and returns its pointer.
func (o operator) create(name, config string, flags ...string) string {
	o.t.Helper()
	return o.kindling(append([]string{"machine", "create", name, "--config", tempFile(o.t, config)}, flags...)...).exits(o.t, 0).stdout
}

// expect fails the test unless the machine is in the state.
func (o operator) expect(name string, state api.State) (m api.Machine) {
	o.t.Helper()
	o.json(&m, "machine", "show", name)
	equal(o.t, "the state of "+name, m.State, state)
	return m
}

func countEvents(m api.Machine, kind api.EventType) (n int) {
	for _, e := range m.Timeline {
		if e.Type == kind {
			n++
		}
	}
	return n
}

// stack is one deployment, for one test. When the test ends, it must have leaked no secret
// and made no call that the template's roles would refuse.
type stack struct {
	t testing.TB
	*storage
	operator
	gateway   *gateway
	aws       *recorder
	functions map[string]*emulatedLambda
}

const operatorARN = "arn:aws:sts::" + account + ":assumed-role/operator/test"

// newStack deploys. env is more variables for the functions, as NAME=VALUE; $STACK is its name.
func newStack(t testing.TB, env ...string) *stack {
	t.Helper()
	s := &stack{t: t, storage: newStorage(t), aws: &recorder{}, functions: map[string]*emulatedLambda{}}
	t.Cleanup(s.audit) // first, so that it runs when the logs are complete
	s.gateway = newGateway(t, func(function string, event []byte) ([]byte, error) { return s.functions[function].invoke(event) })
	for _, function := range []string{"register", "admin", "purge"} {
		endpoint := s.aws.endpoint(t, function)
		variables := []string{
			"AWS_REGION=" + region, "AWS_ACCESS_KEY_ID=" + peerKey, "AWS_SECRET_ACCESS_KEY=" + peerKey,
			"AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_ENDPOINT_URL_DYNAMODB=" + endpoint, "AWS_ENDPOINT_URL_SECRETS_MANAGER=" + endpoint,
			"KINDLING_STACK=" + s.name, "KINDLING_TABLE=" + s.name, "KINDLING_BUCKET=" + s.name, "KINDLING_KEY_RING=" + s.name,
			"KINDLING_ENDPOINT=" + s.gateway.url,
		}
		for _, v := range env {
			variables = append(variables, strings.ReplaceAll(v, "$STACK", s.name))
		}
		s.functions[function] = startLambda(t, function, variables)
	}
	t.Cleanup(s.gateway.close) // before the functions stop
	_, err := cloudformation.NewFromConfig(peerConfig(motoURL)).CreateStack(t.Context(), &cloudformation.CreateStackInput{
		StackName: &s.name, TemplateBody: aws.String(fmt.Sprintf(`{"Resources":{},"Outputs":{"Endpoint":{"Value":%q}}}`, s.gateway.url)),
	})
	check(t, err)
	s.operator = s.as(s.gateway.admit(operatorARN))
	return s
}

// as is the CLI with other credentials.
func (s *stack) as(p principal) operator {
	return operator{s.t, append(p.env(), "KINDLING_STACK="+s.name, "AWS_REGION="+region, "AWS_ENDPOINT_URL="+motoURL)}
}

// trigger is invokeSample for purge.
func (s *stack) trigger(sample string, replacements ...string) string {
	s.t.Helper()
	return s.invokeSample("purge", sample, replacements...)
}

// invokeSample sends a function a file from events/, for this stack's bucket and with more
// replacements in pairs, and returns its answer.
func (s *stack) invokeSample(function, sample string, replacements ...string) string {
	s.t.Helper()
	event := strings.NewReplacer(append(replacements, "kindling-local", s.name)...).Replace(readFile(s.t, "../../events/"+sample))
	reply, err := s.functions[function].invoke([]byte(event))
	check(s.t, err)
	return strings.TrimSpace(string(reply))
}

// bundles counts the objects of one machine.
func (s *stack) bundles(name string) int {
	s.t.Helper()
	return len(s.objects(machine.BundlePrefix + name + "/"))
}

// expectPurged is expect for a machine whose bundle must be gone, by the record and by the bucket.
func (s *stack) expectPurged(name string, state api.State) api.Machine {
	s.t.Helper()
	m := s.expect(name, state)
	equal(s.t, name+" has purgedAt", m.PurgedAt != nil, true)
	equal(s.t, "objects of "+name, s.bundles(name), 0)
	return m
}

func (s *stack) audit() {
	s.auditRoles()
	noSecrets(s.t, "the table", s.dump())
	for name, f := range s.functions {
		noSecrets(s.t, "the log of "+name, f.log())
		if s.t.Failed() {
			for line := range strings.Lines(f.log()) {
				if strings.HasPrefix(line, "{") || strings.Contains(line, "panic") {
					s.t.Logf("%s: %s", name, line)
				}
			}
		}
	}
}

func noSecrets(t testing.TB, what, text string, more ...string) {
	t.Helper()
	for _, secret := range append(more, "kdl1.", "X-Amz-Signature", marker) {
		if strings.Contains(text, secret) {
			t.Errorf("%s holds %q", what, secret)
		}
	}
}

// emulatedLambda is a function under the Runtime Interface Emulator.
type emulatedLambda struct {
	*daemon
	address string
	busy    sync.Mutex // the emulator serves one invocation at a time
}

func startLambda(t testing.TB, function string, env []string) *emulatedLambda {
	t.Helper()
	address := newAddress()
	d, err := launch(address, program(env, peer("bin/aws-lambda-rie"),
		"--runtime-interface-emulator-address", address, "--runtime-api-address", newAddress(), binDir+"/"+function))
	check(t, err)
	t.Cleanup(d.stop)
	return &emulatedLambda{daemon: d, address: address}
}

func (l *emulatedLambda) invoke(event []byte) ([]byte, error) {
	l.busy.Lock()
	defer l.busy.Unlock()
	client := http.Client{Timeout: patience}
	resp, err := client.Post("http://"+l.address+"/2015-03-31/functions/function/invocations", "application/json", bytes.NewReader(event))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	var failure struct{ ErrorType string }
	if resp.StatusCode != http.StatusOK || json.Unmarshal(reply, &failure) == nil && failure.ErrorType != "" {
		return nil, fmt.Errorf("the invocation failed: %s: %s", resp.Status, reply)
	}
	return reply, err
}
