//go:build e2e

package e2e

import (
	"testing"

	"kindling/api"
	"kindling/internal/bootclient"
)

// bootAndReport acts as a machine that checks in and then reports the status. It returns the machine's name.
func bootAndReport(t *testing.T, pointer string, status api.Status) string {
	t.Helper()
	m, err := bootclient.New([]byte(pointer), 0)
	check(t, err)
	check(t, m.Fetch(t.Context()))
	answer, err := m.CheckIn(t.Context())
	check(t, err)
	service, err := m.Client()
	check(t, err)
	_, err = service.ReportStatus(t.Context(), m.Credential(answer.Name), api.StatusRequest{Status: status})
	check(t, err)
	return answer.Name
}

func TestAnOperatorSeesOutcomesOnBothHosts(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) operator{
		"stack": func(t *testing.T) operator { return newStack(t).operator },
		"serve": func(t *testing.T) operator { return startServe(t, t.TempDir()).operator },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := start(t)
			config := tempFile(t, "#cloud-config\nruncmd: [ # "+marker+"\n")
			pointer := o.stdoutOf("fleet", "apply", "workers", "--config", config, "--no-check")
			good := bootAndReport(t, pointer, api.Status{Outcome: api.OutcomeOK})
			failure := api.Status{Outcome: api.OutcomeFailed, FailedSteps: []string{"interrupted"}}
			bad := bootAndReport(t, pointer, failure)

			o.kindling("machine", "wait", good, "--provisioned").exits(t, 0)
			failedWait := o.kindling("machine", "wait", bad, "--provisioned").exits(t, 7)
			contains(t, "the failed wait", failedWait.stderr, "interrupted")
			var failed []api.Machine
			o.json(&failed, "machine", "list", "--outcome", "failed")
			equal(t, "only the failed machine is listed", len(failed) == 1 && failed[0].Name == bad, true)
			contains(t, "the fleet", o.stdoutOf("fleet", "show", "workers"), "1 ok, 1 failed, 0 not reported")
		})
	}
}
