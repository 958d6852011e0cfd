package service_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/store"
	. "kindling/internal/testkit"
)

func listLatches(w *World) []api.Latch {
	w.T.Helper()
	return Must(client.Collect(w.Admin.Latches(w.T.Context())))(w.T)
}

// latchedMachine returns the name of a machine that the instance has checked in as.
func latchedMachine(w *World) string {
	return Must(signedCheckIn(w, guardedFleet(w)(), node))(w.T).Name
}

// releaseInstances does what --release-instance does, and also reports whether that read all latches.
func releaseInstances(w *World, name string) (instances []string, scanned bool) {
	calls := w.Calls(func() { instances = Must(w.Admin.ReleaseInstances(w.T.Context(), name))(w.T).Instances })
	return instances, slices.Contains(calls, "list")
}

// writeOldItem stores an item as a release from before the latches' index did.
func writeOldItem(w *World, kind store.Kind, name, record string) {
	before, _ := w.Folder.Records.Get(w.T.Context(), kind, name)
	Check(w.T, w.Folder.Records.Write(w.T.Context(), store.Item{
		Kind: kind, Name: name, Format: store.FirstFormat, Version: before.Version + 1,
		Data: []byte(`{"record":` + record + `}`),
	}))
}

func writeOldLatch(w *World, n int) (instance string) {
	instance = fmt.Sprintf("i-%08x", n)
	writeOldItem(w, "latch", instance, fmt.Sprintf(`{"instance":%q,"machine":"old-%d","id":"1"}`, instance, n))
	return instance
}

func wantReleased(w *World, name, instance string, wantScan bool) {
	w.T.Helper()
	instances, scanned := releaseInstances(w, name)
	if !slices.Equal(instances, []string{instance}) || scanned != wantScan {
		w.T.Errorf("for %s: released %v, scanned %t", name, instances, scanned)
	}
}

func TestAMachinesLatchIsFoundByKey(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Sweep()
	name := latchedMachine(w)
	Must(w.Admin.DeleteMachine(t.Context(), name, api.DeleteMachineRequest{}))(t)
	wantReleased(w, name, instance, false)
}

func TestTheSweepIndexesTheLatchesOfEarlierReleases(t *testing.T) {
	t.Parallel()
	w := New(t)
	var instances []string
	for n := range store.ScanPage + 5 {
		instances = append(instances, writeOldLatch(w, n))
	}
	last := len(instances) - 1
	w.Sweep()
	wantReleased(w, fmt.Sprint("old-", last), instances[last], true)
	w.Sweep()
	wantReleased(w, "old-0", instances[0], false)
	wantReleased(w, fmt.Sprint("old-", last-1), instances[last-1], false)
	if slices.ContainsFunc(listLatches(w), func(l api.Latch) bool { return l.LatchedAt == nil }) {
		t.Error("a latch has no date")
	}
}

func TestLatchesAreIndexedAgainAfterARollback(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Sweep()
	first, second := writeOldLatch(w, 1), writeOldLatch(w, 2)
	writeOldItem(w, "heartbeat", "sweep", `{"at":"2030-01-01T00:00:00Z"}`)
	wantReleased(w, "old-1", first, true)

	w.Fail("write", "latch/")
	w.Sweep()
	w.Heal()
	w.Sweep()
	wantReleased(w, "old-2", second, false)
}

func TestTheLatchOfATerminatedInstanceOutlastsItsCredentials(t *testing.T) {
	t.Parallel()
	w := New(t)
	latchedMachine(w)
	const longestSession = 12 * time.Hour
	terminatedAt := w.Now()
	for range 2 { // the event may come twice
		Must(w.Service().Latches.InstanceTerminated(t.Context(), instance))(t)
		w.Advance(longestSession)
		Check(t, w.Folder.Records.DropExpired(w.Now()))
		wantRefusal(t, api.ReasonConflict)(signedCheckIn(w, guardedFleet(w)(), node))
	}
	dropAt := *listLatches(w)[0].DropAt
	if dropAt.Sub(terminatedAt) != 48*time.Hour {
		t.Errorf("it is dropped at %s", dropAt)
	}
	Check(t, w.Folder.Records.DropExpired(dropAt))
	if left := listLatches(w); len(left) > 0 {
		t.Errorf("left: %+v", left)
	}
}

func TestALatchOpensOnlyOnceItsMachineIsDeleted(t *testing.T) {
	t.Parallel()
	w := New(t)
	name := latchedMachine(w)
	open := func(instance, machineID string) error {
		return Err(w.Admin.OpenLatch(t.Context(), api.OpenLatchRequest{Instance: instance, MachineID: machineID}))
	}
	latch := listLatches(w)[0]
	if latch.Machine != name || !latch.MachineExists || !latch.LatchedAt.Equal(w.Now()) || latch.DropAt != nil {
		t.Errorf("listed as %+v", latch)
	}
	Refused(t, open(instance, ""), 409, api.ReasonInUse, name)

	Must(w.Admin.DeleteMachine(t.Context(), name, api.DeleteMachineRequest{}))(t)
	Refused(t, open("", ""), 400, api.ReasonInvalidRequest)
	Refused(t, open(instance, "another"), 404, api.ReasonNotFound)
	Check(t, open(instance, latch.MachineID))
	Refused(t, open(instance, ""), 404, api.ReasonNotFound)
	if again := latchedMachine(w); listLatches(w)[0].Machine != again {
		t.Errorf("after a new check-in: %+v", listLatches(w))
	}
}

func TestADeletedMachinesAgentDoesNotCloseTheOpenedLatch(t *testing.T) {
	t.Parallel()
	w := New(t)
	fetch := guardedFleet(w)
	old := fetch()
	name := Must(signedCheckIn(w, old, node))(t).Name
	Must(w.Admin.DeleteMachine(t.Context(), name, api.DeleteMachineRequest{}))(t)
	releaseInstances(w, name)
	wantRefusal(t, api.ReasonDeleted)(signedCheckIn(w, old, node))
	if latches := listLatches(w); len(latches) > 0 {
		t.Fatalf("latched again: %+v", latches)
	}

	// Rule 8 still holds for a machine that is deleted later.
	w.Advance(time.Minute)
	next := fetch()
	Must(w.Admin.DeleteMachine(t.Context(), onlyMachine(w).Name, api.DeleteMachineRequest{}))(t)
	wantRefusal(t, api.ReasonDeleted)(signedCheckIn(w, next, node))
	wantRefusal(t, api.ReasonConflict)(signedCheckIn(w, fetch(), node))
}

func TestAnOldLatchOfATerminatedInstanceIsDroppedToo(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Show(latchedMachine(w))
	Must(w.Service().Latches.InstanceTerminated(t.Context(), instance))(t)
	writeOldItem(w, "latch", instance, fmt.Sprintf(`{"instance":%q,"machine":%q,"id":%q}`, instance, m.Name, m.ID))
	running := writeOldLatch(w, 1)
	w.Sweep()
	Check(t, w.Folder.Records.DropExpired(w.Now().Add(48*time.Hour)))
	if left := listLatches(w); len(left) != 1 || left[0].Instance != running {
		t.Errorf("left: %+v", left)
	}
}
