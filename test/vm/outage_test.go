//go:build vm

package vm

import "testing"

// The service is out for the first two fetches, and then for the check-in until the test lets it through.
func TestOutage(t *testing.T) {
	forEach(t, choose(setup{cloudInit12, fleet}, setup{ignition, fleet}), func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{})
		tr.gateway.failNext(fetch, 2)
		tr.gateway.failNext(checkin, everyRequest)
		tr.powerOn()
		tr.await("two tries of the check-in", often, func() bool { return tr.gateway.count(checkin) >= 2 })
		if s.system.ignition {
			jobs := tr.run("systemctl list-jobs app.service | cat").stdout
			contains(t, "the job of the config's service", jobs, "waiting")
		} else {
			// The check-in in the init stage has given up by now, so a later one must succeed.
			tr.awaitConsole(bootcmdRan)
		}
		equal(t, "the config's job ran in the outage", tr.has(jobLogPath), false)

		tr.gateway.failNext(checkin, 0)
		tr.expectProvisioned()
	})
}
