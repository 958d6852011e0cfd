//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
)

var shellBlock = regexp.MustCompile("(?s)\n```sh\n(.*?)```")

// reader follows a page in an empty folder, with the real CLI. What would reach AWS or build the
// project is a stand-in that succeeds; the SAM tests and CI run those for real.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

func newReader(t *testing.T, o operator) reader {
	r := reader{t: t, dir: t.TempDir()}
	for name, script := range map[string]string{
		"sam": "", "make": "", "go": "", "butane": "cat node.ign",
		"aws": `[ "$1" != ec2 ] || { cp user-data launching && mv launching launched; }`,
	} {
		writeFile(t, r.dir+"/bin/"+name, "#!/bin/sh\n"+script+"\n", 0o755)
	}
	// The pages call the stack kindling, and this one has a name of its own.
	writeFile(t, r.dir+"/bin/kindling", `#!/bin/bash
args=()
for arg; do
	[[ ${last-} != --stack ]] || arg=$STACK
	args+=("${arg/kindling\/kindling\//kindling/$STACK/}") last=$arg
done
KINDLING_STACK=${KINDLING_STACK:+$STACK} exec `+binDir+`/kindling "${args[@]}"
`, 0o755)
	for _, name := range []string{"node.ign", "config.ign", "controlplane.yaml", "worker.yaml"} {
		writeFile(t, r.dir+"/"+name, ignitionConfig("3.3.0"), 0o600)
	}
	writeFile(t, r.dir+"/web.yaml", "#cloud-config\n{}\n", 0o600)
	r.env = append(o.env, "PATH="+r.dir+"/bin:/usr/bin:/bin")
	return r
}

// script joins a page's shell blocks. It leaves out each block that holds one of the words in except.
func (r reader) script(page string, except ...string) string {
	var blocks []string
	for _, match := range shellBlock.FindAllStringSubmatch(readFile(r.t, repoPath(page)), -1) {
		block := match[1]
		inBlock := func(word string) bool { return strings.Contains(block, word) }
		if !slices.ContainsFunc(except, inBlock) {
			blocks = append(blocks, block)
		}
	}
	equal(r.t, page+" has commands", len(blocks) > 0, true)
	return strings.Join(blocks, "")
}

func (r reader) run(script string) result {
	cmd := program(r.env, "bash", "-euxo", "pipefail", "-c", script)
	cmd.Dir = r.dir
	cmd.Stdin = strings.NewReader("y\n")
	return run(r.t, cmd)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func stackReader(t *testing.T) (*stack, reader) {
	s := newStack(t)
	r := newReader(t, s.operator)
	r.env = append(r.env, "STACK="+s.name)
	return s, r
}

func TestTheReadmeTakesAReaderToABootedInstance(t *testing.T) {
	t.Parallel()
	s, r := stackReader(t)
	// The doctor needs a stack's events and schedule, and has tests of its own.
	script := strings.Replace(r.script("README.md"), "kindling doctor\n", "", 1)
	done := make(chan result, 1)
	go func() {
		defer close(done)
		done <- r.run(script)
	}()
	for !exists(r.dir + "/launched") {
		select {
		case ended := <-done:
			t.Fatalf("no instance was launched:\n%s", ended.output())
		case <-time.After(50 * time.Millisecond):
		}
	}
	h := newHost(t)
	h.cloudInit(readFile(t, r.dir+"/launched")).exits(t, 0)
	ended := <-done
	contains(t, "the receipt", ended.exits(t, 0).stdout, "absent, in every version")
	equal(t, "the secret", h.read("/etc/secret"), "hunter2")
	s.expectPurged("web-1", api.StateRegistered)
}

func TestTheManualsCommandsRunOnAStack(t *testing.T) {
	t.Parallel()
	for page, except := range map[string][]string{
		"docs/fleets.md":    nil,
		"docs/identity.md":  nil,
		"docs/secrets.md":   nil,
		"docs/refresh.md":   nil,
		"docs/directory.md": nil,
		"docs/operating.md": nil,
		"docs/runbook.md":   nil,
		"docs/deploying.md": {"kindling doctor"},
		"infra/README.md":   nil,
	} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			s, r := stackReader(t)
			if page == "docs/runbook.md" {
				s.create("web-1", ignitionConfig("3.3.0"))
			}
			r.run(r.script(page, except...)).exits(t, 0)
		})
	}
}

func TestTheManualsCommandsRunOnServe(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	r := newReader(t, s.operator)
	r.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=ca -keyout ca.key -out ca.pem").exits(t, 0)
	r.run(r.script("docs/access.md")).exits(t, 0)
	r.run(r.script("docs/api.md")).exits(t, 0)
	s.expectState("web-2", api.StatePending)

	r.run(r.script("docs/booting.md", "$TOKEN")).exits(t, 0)
	r.run(`url=$(kindling machine create talos-1 --config controlplane.yaml --format raw --window 10m)
curl --fail --location "$url"
ENDPOINT=$KINDLING_ENDPOINT TOKEN=${url#*token=}
`+r.script("docs/booting.md", "kindling")).exits(t, 0)
	s.expectState("talos-1", api.StateRegistered)
}
