//go:build vm

package vm

import (
	"testing"

	"kindling/api"
)

// The service has released the config, and the guest loses its power before it hears of it.
func TestSealedCloudInitAfterAPowerCut(t *testing.T) {
	forEach(t, []setup{{cloudInit13, fleet}}, func(t *testing.T, s setup) {
		tr := newTrial(t, s, config{}, "--seal=all", secretFileFlag)
		tr.kernelArguments = []string{keepWritesInMemory}
		tr.powerOn()
		tr.awaitConsole("is unapproved; key fingerprint")

		// The gateway holds one check-in for the approval, and its reply until the power is off.
		arrivedNow, approved := make(chan struct{}, 1), make(chan struct{})
		answeredNow, cut := make(chan struct{}, 1), make(chan struct{})
		tr.gateway.at(moment{checkin, arrived}, func() {
			tr.gateway.at(moment{checkin, answered}, func() { hold(t, answeredNow, cut) })
			hold(t, arrivedNow, approved)
		})
		tr.await("a check-in", often, func() bool { return len(arrivedNow) > 0 })
		tr.approve()
		close(approved)
		tr.await("the release", often, func() bool { return len(answeredNow) > 0 })
		tr.cutPower()
		close(cut)
		equal(t, "the release at the cut", tr.machine().Sealed.State, api.FilesReleased)
		equal(t, "the config ran before the cut", tr.everPrinted(bootcmdRan), false)

		fetches := tr.gateway.count(fetch)
		tr.powerOn()
		tr.expectProvisioned()
		equal(t, "fetches", tr.gateway.count(fetch), fetches)
		equal(t, "the secret file", tr.read(secretPath), secretValue)
		equal(t, "the release", tr.machine().Sealed.State, api.FilesDelivered)

		// The service now gives the config no more, so a second cut must find it on the disk.
		checkins := tr.gateway.count(checkin)
		tr.cutPower()
		tr.powerOn()
		tr.awaitConsole(bootcmdRan)
		equal(t, "check-ins in the third boot", tr.gateway.count(checkin), checkins)
		equal(t, "the copy", tr.read("/etc/kindling/state/*/sealed-config"), config{}.render(s.system))
	})
}

// hold says that a request has come, and keeps it waiting until it is released or the test ends.
func hold(t *testing.T, came chan<- struct{}, released <-chan struct{}) {
	came <- struct{}{}
	select {
	case <-released:
	case <-t.Context().Done():
	}
}
