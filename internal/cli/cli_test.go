package cli_test

import (
	"testing"

	. "kindling/internal/testkit"
)

func TestMistakesNameTheFix(t *testing.T) {
	t.Parallel()
	s := shellFor(New(t))
	for _, c := range []struct {
		code       int
		line, want string
	}{
		{2, "machin list", `did you mean "machine"`},
		{2, "machine lst", `did you mean "list"`},
		{2, "machine show", "NAME is missing"},
		{2, "machine create a", `"config" not set`},
		{2, "machine create a --config - --ttl 0s", "--ttl is empty or zero"},
		{2, "machine create a --config - --ttl soon", "like 90s"},
		{2, "machine create a --config - --ca-file -", "only one"},
		{2, "machine list --since 01/02/2030", "2030-01-31"},
		{2, "machine list --endpoint localhost:8080", "must be a URL"},
		{2, "machine create a --config - --require-role=", "--require-role is empty"},
		{2, "machine approve a --fingerprint=", "--fingerprint is empty"},
		{2, "machine prune --yes --fleet=", "--fleet is empty"},
		{2, "drain --yes --stack=", "--stack is empty"},
		{2, "drain --yes --profile staging", "add --stack"},
		{2, "serve --data x --tls-cert y", "tls-key"},
		{2, "machine list --state done", "pending booting"},
		{2, "machine show ..", "lower-case"},
		{2, "machine create a --config - --ttl 31d", "from 1s to 30d"},
		{2, "check - --format yaml", "--format is"},
		{2, "doctor --event-timeout 60s", "at most 20s"},
		{2, "completion zhs", `did you mean "zsh"`},
		{1, "fetch http://127.0.0.1/v1/boot?token=kdl1.a", "not its contents"},
		{1, "machine create a --config no-such-file", "no-such-file"},
		{1, "machine create a --config -", "empty"},
		{1, "check " + Ignition, "not its contents"},
		{1, "fetch -", "not a Kindling pointer: it is empty"},
	} {
		got := s.run(c.code, c.line)
		Contains(t, got.stderr, c.want)
		if got.stdout != "" {
			t.Errorf("%s printed %q", c.line, got.stdout)
		}
	}
	const privateKey = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
	keyAsCA := s.pipe(privateKey).run(2, "machine create a --ca-file - --config", tempFile(t, Ignition))
	Contains(t, keyAsCA.stderr, "private key")
	created := s.pipe(Ignition).run(0, "machine create a --config - --json").stdout
	for input, want := range map[string]string{created: "--json", "Bearer kdl1.boot": "cut off", Ignition: "no token"} {
		Contains(t, s.pipe(input).run(1, "fetch -").stderr, want)
	}
	Contains(t, (&shell{t: t}).run(2, "machine list").stderr, "--stack", "KINDLING_ENDPOINT")
}

func TestCommandsThatNeedNoService(t *testing.T) {
	t.Parallel()
	s := &shell{t: t}
	Contains(t, s.run(0, "version").stdout, "kindling ")
	Contains(t, s.run(0, "completion bash").stdout, "__start_kindling")
	Contains(t, s.run(0, "").stdout, "machine", "demo")
	Contains(t, s.pipe(CloudInit).run(0, "check -").stdout, "valid: cloud-init")
	if got := runJSON[map[string]any](s.pipe(Ignition), "check -"); got["spec"] != "3.3.0" {
		t.Errorf("got %v", got)
	}
}
