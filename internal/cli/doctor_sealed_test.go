package cli_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kindling/internal/cli"
	"kindling/internal/store"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

func expectNothingLeft(w *World) {
	w.T.Helper()
	w.Heal()
	shellFor(w).expectNone("machine", "fleet", "trust", "latch")
	if left := w.Objects(""); len(left) > 0 {
		w.T.Errorf("the doctor left %v", left)
	}
}

// A world sends no bucket events, so that check fails in each of these tests.
func TestTheDoctorsSealedTrialNamesTheStepThatFailsAndCleansUp(t *testing.T) {
	t.Parallel()
	for check, breakIt := range map[string]func(*World){
		"trial: proof":       func(w *World) { w.Fail("write", "latch/") },
		"trial: secret file": func(w *World) { Check(w.T, os.Remove(filepath.Join(w.Dir, store.TrialSecret))) },
		"trial: sealed release": func(w *World) {
			w.Before("read-secret", "", func() {
				w.Fail("get-object", "fleets/")
				w.Restart() // This empties the cache of revisions.
			})
		},
		"trial: trust": func(w *World) { w.Fail("write", "trust/") },
		"trial: sealed fleet": func(w *World) {
			w.Before("write", "trust/", func() { w.Fail("put", "machines/") })
		},
	} {
		t.Run(check, func(t *testing.T) {
			t.Parallel()
			w := New(t)
			w.Sweep()
			breakIt(w)
			expectFailedChecks(shellFor(w), "", "events", check)
			expectNothingLeft(w)
		})
	}
}

func TestAnInterruptedDoctorCleansUp(t *testing.T) {
	t.Parallel()
	w := New(t)
	ctx, interrupt := context.WithCancel(t.Context())
	w.Once("write", "latch/", func(do func() error) error {
		defer interrupt()
		return do()
	})
	var stdout bytes.Buffer
	env := cli.Env{Stdout: &stdout, Stderr: io.Discard, Getenv: shellFor(w).getenv}
	cli.Run(ctx, []string{"doctor", "--event-timeout", "1ms"}, env)
	Contains(t, stdout.String(), "context canceled", "its latch and the trust are gone")
	expectNothingLeft(w)
}

func TestTheDoctorsFixRemovesWhatItCouldNot(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	w.Sweep()
	w.Before("write", "latch/", func() { w.Fail("write", "fleet/") })
	out := expectFailedChecks(s, "", "events", "trial: sealed delete")
	w.Heal()
	_, fix, _ := strings.Cut(out, "mend the cause")
	for _, part := range strings.Split(fix, "`") {
		// The doctor goes on after a delete that fails, so some of these find nothing.
		if command, ok := strings.CutPrefix(part, "kindling "); ok {
			env := cli.Env{Stdin: strings.NewReader("y\n"), Stdout: io.Discard, Stderr: io.Discard, Getenv: s.getenv}
			if code := cli.Run(t.Context(), strings.Fields(command), env); code > 1 {
				t.Errorf("%s exited %d", part, code)
			}
		}
	}
	expectNothingLeft(w)
}

func TestTheDoctorNamesATrustWhoseKeysCannotBeLoaded(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	pinned := issuertest.New(t, c.Now)
	pinned.SetDown(true)
	c.pipe(pinned.JWKS()).run(0, "trust set pinned --kind gcp --project p --jwks - --issuer", pinned.URL)
	c.run(0, "trust set metal --kind tpm --ek-hash", strings.Repeat("ab", 32))
	c.Sweep()
	Contains(t, expectFailedChecks(c.shell, "", "events"), "3 stored")

	c.issuer.SetDown(true)
	Contains(t, expectFailedChecks(c.shell, "", "trusts", "events"), "the keys of nodes cannot", "503", "--jwks")
}

func TestTheDoctorNamesAFleetWhoseTrustIsMissing(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	// The delete has found no fleet that needs the trust when this one is applied.
	c.Before("write", "trust/nodes", func() { c.pipe(CloudInit).run(0, sealAll) })
	c.run(0, "trust delete nodes")
	c.Sweep()
	Contains(t, expectFailedChecks(c.shell, "", "trusts", "events"), "fleet f needs the trust nodes")
}

func TestTheDoctorWritesNothingIntoAnOperatorsSecretsFolder(t *testing.T) {
	t.Parallel()
	secrets := t.TempDir()
	s, _ := startServe(t, t.TempDir(), "--secrets", secrets)
	waitForSweep(s)
	Contains(t, s.run(0, "doctor").stdout, "kindling-doctor came with the check-in")
	if written := Must(os.ReadDir(secrets))(t); len(written) > 0 {
		t.Errorf("it has %v", written)
	}
}
