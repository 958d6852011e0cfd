package compat

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/service"
	"kindling/internal/store"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/awstest"
)

// The recordings show that today's code reads what a release wrote. The golden files show the other
// direction: that today's code still writes the same bytes. Requests are written as JSON here, so
// that no change to a Go type can move both sides of a comparison.

var extend = flag.Bool("extend", false, "add new lines to the golden files; no line is ever changed")

// goldenOptions has each option alone, and then all that go together.
var goldenOptions = []struct{ name, json string }{
	{"defaults", ``},
	{"format", `"format": "ignition"`},
	{"window-seconds", `"window": "90s"`},
	{"window-hours", `"window": "2h"`},
	{"window-mixed", `"window": "90m"`},
	{"window-day", `"window": "24h"`},
	{"window-fraction", `"window": "1500ms"`},
	{"proxy", `"proxy": "http://proxy.example:3128", "noProxy": [".internal"]`},
	{"ca", `"ca": CA`},
	{"approve", `"approve": true`},
	{"cluster", `"cluster": "prod"`},
	{"role", `"requireRole": "` + role + `"`},
	{"files", `"approve": true, "secretFiles": [{"path": "/b", "secret": "token"}, {"path": "/a", "secret": "token"}]`},
	{"tpm", `"tpm": true`},
	{"scrub", `"scrub": ["guestinfo", "filesystem"]`},
	{"all", `"window": "1h", "proxy": "http://proxy.example:3128", "noProxy": ["a", "b"], "ca": CA, "approve": true,
		"cluster": "prod", "requireRole": "` + role + `", "secretFiles": [{"path": "/a", "secret": "token"}],
		"tpm": true, "scrub": ["filesystem"]`},
}

const hostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJcNScUVyK0VvYtYfUyCdo0XwoHdCuN7l02xpgMNNibF"

// goldenWorld is a service whose clock, key and IDs are the same in every run.
type goldenWorld struct{ *World }

func newGoldenWorld(t *testing.T) goldenWorld {
	dir := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(dir, "keyring.json"), []byte(awstest.Ring), 0o600))
	w := Open(t, dir, time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
	Check(t, os.WriteFile(filepath.Join(dir, "secrets", "token"), []byte(Marker), 0o600))
	w.Random = rand.NewChaCha8([32]byte{})
	w.Restart()
	return goldenWorld{w}
}

// call makes a request that must succeed, and returns the pointer in its answer, if there is one.
func (w goldenWorld) call(method, path, credential, body string) (pointer string) {
	w.T.Helper()
	answer := w.Send(method, path, body, "Authorization", "Bearer "+credential)
	if answer.Status >= 300 {
		w.T.Fatalf("%s %s: %s", method, path, answer.Body)
	}
	var fields struct{ Pointer string }
	Check(w.T, json.Unmarshal([]byte(answer.Body), &fields))
	return fields.Pointer
}

func (w goldenWorld) admin(method, path, body string) (pointer string) {
	w.T.Helper()
	return w.call(method, "/v1/admin/"+path, w.Folder.AdminToken, body)
}

// put creates a machine or applies a fleet.
func (w goldenWorld) put(path, config, options string) (pointer string) {
	w.T.Helper()
	body := `{"config": "` + base64.StdEncoding.EncodeToString([]byte(config)) + `"`
	if options != "" {
		ca := Must(os.ReadFile("testdata/golden/ca.pem"))(w.T)
		body += ", " + strings.Replace(options, ": CA", fmt.Sprintf(": %q", ca), 1)
	}
	return w.admin("PUT", path, body+"}")
}

// A digest decides whether a repeated create or apply has the same input. If one changed, running
// an old script again would be refused, or would give a fleet a new revision.
func TestDigestsAreFrozen(t *testing.T) {
	digest := regexp.MustCompile(`"input":"(\w+)"`)
	var lines []string
	add := func(kind, name, config, options string) {
		w := newGoldenWorld(t)
		w.put(kind+"s/a", config, options)
		item := Must(w.Folder.Records.Get(t.Context(), store.Kind(kind), "a"))(t)
		lines = append(lines, fmt.Sprintf("%s %s %s", kind, name, digest.FindSubmatch(item.Data)[1]))
	}
	for _, options := range goldenOptions {
		add("machine", options.name, Ignition, options.json)
		add("fleet", options.name, Ignition, options.json)
	}
	add("machine", "ttl", Ignition, `"ttl": "7d"`)
	add("machine", "raw", Marker, `"format": "raw"`)
	add("machine", "cloud-init", CloudInit, ``)
	add("fleet", "limit", Ignition, `"limit": 5`)
	add("fleet", "template", CloudInit+"# @@machine.id@@\n", `"template": true`)
	compareGolden(t, "digests.txt", lines)
}

func TestStoredBytesAreFrozen(t *testing.T) {
	w := newGoldenWorld(t)
	all := goldenOptions[len(goldenOptions)-1].json
	w.put("machines/all-options", Ignition, all)
	w.put("machines/deleted", Ignition, ``)
	w.admin("DELETE", "machines/deleted", "")
	w.admin("PUT", "clusters/prod", `{"caFingerprint": "sha256:ab"}`)
	w.registerMachine()
	w.fillFleets(all)
	w.Advance(time.Minute)
	w.Sweep()

	var lines []string
	for _, item := range items(w.World) {
		lines = append(lines, fmt.Sprintf("item %s/%s version=%d due=%s group=%s expires=%s %s",
			item.Kind, item.Name, item.Version, clock(item.Due), item.Group, clock(item.Expires), item.Data))
	}
	for _, key := range w.Objects("fleets/") {
		object := Must(w.Folder.Objects.Get(t.Context(), key))(t)
		lines = append(lines, fmt.Sprintf("object %s %s", key, strings.ReplaceAll(string(object), "\n", "⏎")))
	}
	// The address differs in each run, a machine key too, and a bundle's hash with each change of the agent.
	variable := regexp.MustCompile(`"(endpoint|keyHash|bundleHash)":"[^"]*"`)
	for i, line := range lines {
		lines[i] = variable.ReplaceAllString(line, `"$1":"*"`)
	}
	compareGolden(t, "stored.txt", lines)
}

// registerMachine takes a machine through every step that adds a field to its record.
func (w goldenWorld) registerMachine() {
	t := w.T
	m := w.Machine(w.put("machines/registered", Ignition, `"cluster": "prod", "requireRole": "`+role+`",
		"secretFiles": [{"path": "/a", "secret": "token"}], "scrub": ["filesystem", "guestinfo"]`))
	Check(t, m.Fetch(t.Context()))
	w.call("PUT", "/v1/attestation-key", "", fmt.Sprintf(`{"secret": %q, "public": %q}`,
		m.Secret(), base64.StdEncoding.EncodeToString(sampleAttestationKey(t))))
	checkin := api.CheckinRequest{Secret: m.Secret(), Key: m.Key, Status: &api.Status{Hostname: "early"}}
	Must(w.ClientAs(service.Caller{Identity: node}).CheckIn(t.Context(), checkin))(t)
	w.call("PUT", "/v1/status", "registered/"+m.Key, `{"hostname": "host", "addresses": ["192.0.2.1"], "os": "Linux",
		"sshHostKey": "`+hostKey+`", "failed": "a unit", "scrubbed": {"filesystem": "done"}}`)

	revoked := w.Machine(w.put("machines/revoked", Ignition, `"secretFiles": [{"path": "/a", "secret": "token"}]`))
	Check(t, revoked.Fetch(t.Context()))
	w.admin("POST", "machines/revoked/revoke", "")
}

// fillFleets leaves a fleet with every option, one with an old revision and an old pointer, and a revoked one.
func (w goldenWorld) fillFleets(allOptions string) {
	w.put("fleets/all-options", strings.Replace(Ignition, Marker, "@@machine.id@@", 1), allOptions+`, "template": true`)

	mime := "Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n" +
		"--b\nContent-Type: text/cloud-config\n\n" + CloudInit + "\n--b--\n"
	w.Boot(w.Machine(w.put("fleets/rotated", mime, `"limit": 5`)))
	w.put("fleets/rotated", CloudInit, `"limit": 5`)
	w.admin("POST", "fleets/rotated/rotate", `{"grace": "1h"}`)

	w.put("fleets/revoked", Ignition, ``)
	w.Fail("delete", "fleets/revoked/") // so that the revision stays in the record
	if answer := w.Send("POST", "/v1/admin/fleets/revoked/revoke", "", "Authorization", "Bearer "+w.Folder.AdminToken); answer.Status != 503 {
		w.T.Fatalf("the revoke got %+v", answer)
	}
}

func clock(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// compareGolden fails unless the file has exactly these lines. With -extend it adds the new ones.
func compareGolden(t *testing.T, name string, lines []string) {
	t.Helper()
	path := filepath.Join("testdata", "golden", name)
	written := map[string]bool{}
	for _, line := range lines {
		written[line] = true
	}
	for line := range strings.Lines(string(Must(os.ReadFile(path))(t))) {
		line = strings.TrimSuffix(line, "\n")
		if !written[line] {
			t.Errorf("%s has a line that this build no longer writes:\n%s", path, line)
		}
		delete(written, line)
	}
	if *extend && !t.Failed() {
		Check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
		return
	}
	for line := range written {
		t.Errorf("this build writes a line that %s lacks (if it is for a new case, run with -extend):\n%s", path, line)
	}
}
