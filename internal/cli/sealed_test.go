package cli_test

import (
	"strings"
	"testing"
	"time"

	"kindling/api"
	. "kindling/internal/testkit"
)

const sealAll = "fleet apply f --config - --trust nodes --seal all"

// twoFiles is an Ignition config with the marker in /etc/secret.
const twoFiles = `{"ignition":{"version":"3.3.0"},"storage":{"files":[` +
	`{"path":"/etc/secret","contents":{"source":"data:,` + Marker + `"}},` +
	`{"path":"/etc/motd","contents":{"source":"data:,hello"}}]}}`

func TestApplyAndShowSayWhatTheUserDataGivesAway(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	for _, want := range []struct{ config, flags, exposure, options string }{
		{CloudInit, "", "can get the whole config", "--window"},
		{CloudInit, "--trust nodes --seal all", "none of the config", "--trust nodes --seal all"},
		{twoFiles, "--approve --seal /etc/sec*", "but the files that match /etc/sec*", "--seal '/etc/sec*'"},
	} {
		applied := c.pipe(want.config).run(0, "fleet apply f --config - "+want.flags)
		Contains(t, applied.stderr, want.exposure)
		if applied.stdout != c.run(0, "fleet pointer f").stdout {
			t.Errorf("apply printed more than the pointer: %s", applied.stdout)
		}
		Contains(t, c.run(0, "fleet show f").stdout, want.exposure, want.options)
		c.run(0, "fleet delete f")
	}
	applied := c.pipe(twoFiles).run(0, "fleet apply g --config - --approve --seal /etc/secret")
	_, readable, _ := strings.Cut(applied.stderr, "still readable: ")
	Contains(t, readable, "/etc/motd")
}

func TestARefusedProofShowsItsClaimAndDoesNotEndAWait(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	m := c.instance(c.pipe(CloudInit).run(0, sealAll).stdout, "other-project", "1")
	name := c.fetchedName(m)
	Refused(t, Err(m.ReadSealed(t.Context())), 403, api.ReasonForbidden)
	Contains(t, c.run(0, "fleet show f").stdout, "forbidden  1  failed check: project")
	Contains(t, c.run(0, "machine show", name).stdout, "checkin-refused", "other-project")
	Contains(t, c.run(3, "machine wait --timeout 1ms", name).stderr, "one was refused", "other-project")
}

func TestWaitEndsOnlyOnceTheSealedConfigIsConfirmed(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	m := c.instance(c.pipe(CloudInit).run(0, sealAll).stdout, "my-project", "1")
	name := c.fetchedName(m)
	Must(m.ReadSealed(t.Context()))(t)
	Contains(t, c.run(3, "machine wait --timeout 1ms", name).stderr, "to confirm its sealed config")
	Contains(t, c.run(0, "machine show", name).stdout, "nodes", "gcp:my-project:1", "released, and not yet confirmed")

	Check(t, m.ConfirmFiles(t.Context(), name))
	c.run(0, "machine wait --timeout 1ms", name)
	receipt := strings.Join(strings.Fields(c.run(0, "machine receipt", name).stdout), " ")
	Contains(t, receipt, "gcp:my-project:1, under the trust nodes", "Sealed config delivered")
}

func TestWaitExitsSixIfTheSealedConfigIsWithheld(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	m := c.instance(c.pipe(CloudInit).run(0, sealAll).stdout, "my-project", "1")
	name := c.fetchedName(m)
	Must(m.ReadSealed(t.Context()))(t)
	c.Advance(25 * time.Hour)
	Contains(t, c.run(6, "machine wait", name).stderr, "its sealed config was withheld: ")
	Contains(t, c.run(0, "machine list").stdout, "sealed config withheld")
	Contains(t, c.run(0, "machine show", name).stdout, "withheld: ")
}

func TestAMachineMakesANewProofAfterAStaleOne(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	m := c.createOn("a", "1")
	m.RetryFor = time.Minute
	prove, proofs := m.Prove, 0
	m.Prove = func(challenge api.Challenge) (string, error) {
		proof, err := prove(challenge)
		proofs++
		if proofs == 1 {
			c.Advance(15 * time.Minute)
		}
		return proof, err
	}
	if answer := c.Boot(m); answer.State != api.StateRegistered || proofs != 2 {
		t.Errorf("after %d proofs: %+v", proofs, answer)
	}
}

func TestFetchSaysWhatASealedFleetKeptBack(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	whole := c.pipe(c.pipe(CloudInit).run(0, sealAll).stdout)
	if got := whole.run(0, "fetch -"); got.stdout != "" || !strings.Contains(got.stderr, "whole config is sealed") {
		t.Errorf("got %+v", got)
	}
	Contains(t, whole.run(0, "fetch - --json").stdout, `"sealed": true`)
	Contains(t, whole.run(1, "fetch - --checkin").stderr, "makes no proof")

	pointer := c.pipe(twoFiles).run(0, "fleet apply g --config - --approve --seal /etc/secret").stdout
	part := c.pipe(pointer).run(0, "fetch - --checkin")
	Contains(t, part.stderr, "without its sealed files", "is unapproved")
	if strings.Contains(part.stdout, Marker) || !strings.Contains(part.stdout, "/etc/motd") {
		t.Errorf("got %s", part.stdout)
	}

	pointer = c.pipe(CloudInit).run(0, "fleet apply h --config - --trust nodes").stdout
	if got := c.pipe(pointer).run(0, "fetch -"); got.stdout != CloudInit || strings.Contains(got.stderr, "sealed") {
		t.Errorf("of a fleet that is not sealed: %+v", got)
	}
}
