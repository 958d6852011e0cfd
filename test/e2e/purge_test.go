//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"kindling/api"
)

// sampleKey is the object in events/object-created.json.
const sampleKey = "machines/web-1/0123456789abcdef0123456789abcdef"

func TestTheSchedulePurgesWhatIsDue(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	config := ignitionConfig("3.3.0")
	s.create("waiting", config)
	pointer := s.create("never-boots", config, "--ttl", shortTTL.String())
	s.createAndIgnite("never-checks-in", "--window", "1s")
	time.Sleep(shortTTL)
	equal(t, "bundles before the sweep", len(s.objects("")), 3)

	sweep := s.invokePurge("schedule.json")
	contains(t, "the sweep", sweep, `"due":2,"overdue":0`)
	s.expectPurged("never-boots", api.StateExpired)
	s.expectPurged("never-checks-in", api.StateExpired)
	s.expectState("waiting", api.StatePending)
	equal(t, "bundles of the waiting machine", s.bundles("waiting"), 1)
	lateBoot := newHost(t).ignite(pointer).exits(t, 1).output()
	contains(t, "Ignition's log", lateBoot, "Gone")
	sweep = s.invokePurge("schedule.json")
	contains(t, "the second sweep", sweep, `"due":0,"overdue":0`)
}

func TestTheObjectEventPurgesALateWrite(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	pointer := s.create("node", ignitionConfig("3.3.0"))
	key := s.objects("")[0]
	s.invokePurge("object-created.json", sampleKey, key)
	equal(t, "bundles of a live machine", s.bundles("node"), 1)

	s.kindling("fetch", tempFile(t, pointer), "--checkin").exits(t, 0)
	// One object has a record that says purged, and the other has none.
	for _, late := range []string{key, sampleKey} {
		check(t, s.stores().Objects.Put(t.Context(), late, []byte(marker)))
		equal(t, "objects after the late write", len(s.objects("")), 1)
		for range 2 { // The second event finds nothing, and must not fail.
			s.invokePurge("object-created.json", sampleKey, late)
			equal(t, "objects after the event", len(s.objects("")), 0)
		}
	}
}

func TestADeniedDeleteIsRetriedAndBlocksNoOther(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.aws.inject(func(c call) *fault {
		if c.action == "s3:DeleteObject" && strings.Contains(c.resource, "/denied/") {
			return &fault{http.StatusForbidden, "AccessDenied"}
		}
		return nil
	})
	for _, name := range []string{"denied", "allowed"} {
		pointer := tempFile(t, s.create(name, ignitionConfig("3.3.0")))
		s.kindling("fetch", pointer, "--checkin").exits(t, 0)
		refusal := s.kindling("fetch", pointer).exits(t, 1).stderr
		contains(t, "the replay's error", refusal, "spent")
	}
	sweep := s.invokePurge("schedule.json")
	contains(t, "the sweep", sweep, `"due":1,"overdue":1`)
	s.expectPurged("allowed", api.StateRegistered)
	equal(t, "the denied machine has purgedAt", s.expectState("denied", api.StateRegistered).PurgedAt != nil, false)

	s.aws.inject(nil)
	sweep = s.invokePurge("schedule.json")
	contains(t, "the next sweep", sweep, `"due":1,"overdue":0`)
	s.expectPurged("denied", api.StateRegistered)
}

func TestAVersionedBucketKeepsNoCopy(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.keepVersions()
	h := s.createAndIgnite("node")
	h.startUnit(checkinUnit).exits(t, 0)
	s.expectPurged("node", api.StateRegistered)
}
