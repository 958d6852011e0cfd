//go:build vm

package vm

import (
	"encoding/base64"
	"strings"
	"testing"
)

// marker stands for a secret that is in the config, and in no file that the config writes.
const marker = "MARKER-0f-a-secret-c0ffee"

// markedConfig has the marker several times, so that base64's line breaks cannot split them all. It ends with a
// sync, so that the copies reach the disk as they would in a longer boot.
var markedConfig = config{afterJob: ": " + strings.Repeat(marker, 4) + "; sync"}

// markerForms returns the marker as it is, and as base64 shows it at each of the three places in a group of bytes.
func markerForms() []string {
	forms := []string{marker}
	for skipped := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(marker[skipped:skipped+21])))
	}
	return forms
}

func TestScrubLeavesNoCopyOnTheDisk(t *testing.T) {
	forEach(t, choose(setup{cloudInit12, oneMachine}), func(t *testing.T, s setup) {
		tr := newTrial(t, s, markedConfig, "--scrub=filesystem")
		tr.powerOn()
		tr.awaitIdle()
		tr.await("the scrub's report", seldom, func() bool { return tr.machine().Scrub["filesystem"] == "done" })
		tr.expectProvisioned()
		tr.shutDown()
		if places := tr.disk.search(markerForms()); len(places) > 0 {
			t.Errorf("the scrub left:\n%s", strings.Join(places, "\n"))
		}

		fetches := tr.gateway.count(fetch)
		tr.powerOn()
		tr.expectProvisioned()
		equal(t, "fetches", tr.gateway.count(fetch), fetches)
	})
}

// This is the control: it shows that the search finds both forms of the marker where they are.
func TestWithoutAScrubTheDiskHasCopies(t *testing.T) {
	forEach(t, []setup{{cloudInit13, oneMachine}}, func(t *testing.T, s setup) {
		tr := newTrial(t, s, markedConfig)
		tr.powerOn()
		tr.expectProvisioned()
		tr.shutDown()
		forms := markerForms()
		places := strings.Join(tr.disk.search(forms[:1]), "\n")
		contains(t, "the places of the plain marker", places, "/cloud-config.txt")
		contains(t, "the places of its base64", strings.Join(tr.disk.search(forms[1:]), "\n"), "/urlcache/")
	})
}
