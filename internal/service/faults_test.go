package service_test

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/store"
	. "kindling/internal/testkit"
)

func wantUnavailable(t *testing.T, err error) {
	t.Helper()
	Refused(t, err, 503, api.ReasonUnavailable)
}

// faults holds the two ways in which a call of a store goes wrong: it is not made, or its reply is lost.
var faults = map[string]func(w *World, op, prefix string){"failed": (*World).Fail, "lost": (*World).Lose}

// Each call of each step is failed both ways, and the step is then repeated as a client would.
func TestEveryCallFailedAndLost(t *testing.T) {
	t.Parallel()
	for step, ops := range map[string][]string{
		"create":  {"load-ring", "get", "write", "put"},
		"fetch":   {"load-ring", "get", "write"},
		"checkin": {"get", "write", "delete"},
	} {
		for _, op := range ops {
			for fault, inject := range faults {
				t.Run(step+"/"+op+"/"+fault, func(t *testing.T) {
					t.Parallel()
					w := New(t)
					try := func(name string, do func() error) {
						if name == step {
							inject(w, op, "")
							err := do()
							if op != "delete" { // a purge that fails is left to the sweep
								wantUnavailable(t, err)
							}
							w.Heal()
						}
						Check(t, do())
					}
					var created api.CreateMachineResponse
					try("create", func() (err error) {
						created, err = w.Admin.CreateMachine(t.Context(), "a", plain)
						return err
					})
					m := w.Machine(created.Pointer)
					try("fetch", func() error { return m.Fetch(t.Context()) })
					try("checkin", func() error { return Err(m.CheckIn(t.Context())) })
					w.Expect("a", api.StateRegistered, "created fetched checked-in purged")
				})
			}
		}
	}
}

func TestAStoreThatHangsGivesA503(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	w.Intercept("get", "", func(ctx context.Context, _ Call, _ func() error) error {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) >= 5*time.Second || deadline.IsZero() {
			t.Error("the call may outlast cloud-init's timeout")
			return ErrFault
		}
		<-ctx.Done()
		return ctx.Err()
	})
	wantUnavailable(t, m.Fetch(t.Context()))
}

func TestDeleteDeniedForOneOfTwo(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Fail("delete", "machines/denied/")
	for _, name := range []string{"denied", "fine"} {
		m := w.Create(name, plain)
		w.Boot(m)
		Refused(t, m.Fetch(t.Context()), 410, api.ReasonSpent)
	}
	w.Create("idle", api.CreateMachineRequest{TTL: api.Duration(time.Second)})
	w.Advance(time.Minute)
	overdue := w.Sweep()
	if overdue != 1 {
		t.Errorf("%d overdue", overdue)
	}
	Contains(t, w.Output(), `"OverduePurges":1`)
	w.Expect("denied", api.StateRegistered, "created fetched checked-in replay-refused")
	w.Expect("fine", api.StateRegistered, "created fetched checked-in purged replay-refused")
	w.Expect("idle", api.StateExpired, "created expired purged")

	w.Heal()
	w.Sweep()
	w.Expect("denied", api.StateRegistered, "created fetched checked-in replay-refused purged")
	calls := w.Calls(func() { w.Sweep() })
	if slices.Contains(calls, "delete") || slices.Contains(calls, "write") {
		t.Errorf("with nothing due a sweep calls %v", calls)
	}
}

func TestRule1ARepeatAfterAnUpgradeKeepsTheBundle(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Create("a", plain)
	key, otherBundle := w.Objects("machines/")[0], []byte("the bundle of another release")
	Check(t, w.Folder.Objects.Delete(t.Context(), key))
	Check(t, w.Folder.Objects.Put(t.Context(), key, otherBundle))
	otherHash := provisioner.Hash(otherBundle)
	anyHash := regexp.MustCompile(`sha512-\w+`)
	w.EditRecord("machine", "a", func(data []byte) []byte { return anyHash.ReplaceAll(data, []byte(otherHash)) })
	calls := w.Calls(func() {
		m := w.Create("a", plain)
		if m.Pointer.Hash != otherHash {
			t.Errorf("the pointer pins %s", m.Pointer.Hash)
		}
	})
	if slices.Contains(calls, "put") {
		t.Error("the repeat wrote a bundle that the pointer does not pin")
	}
	Check(t, w.Folder.Objects.Delete(t.Context(), key))
	Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", plain)), 409, api.ReasonExists, "`replace`")
}

func TestRule2AnAttemptThatWasStoredAndDeletedStaysDead(t *testing.T) {
	t.Parallel()
	w := New(t)
	var ghost api.CreateMachineResponse
	w.Once("write", "", func(do func() error) error {
		Check(t, do())
		ghost = Must(w.Admin.CreateMachine(t.Context(), "a", plain))(t)
		Must(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachineRequest{}))(t)
		return store.ErrConflict // as the SDK's second copy of the write is told
	})
	m := w.Create("a", plain)
	Refused(t, w.Machine(ghost.Pointer).Fetch(t.Context()), 410, api.ReasonDeleted)
	w.Boot(m)
}

func TestRule3ASlowWriterCannotOverwriteASuccessor(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	w.Before("write", "", func() {
		Must(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachineRequest{}))(t)
		w.Create("a", plain)
	})
	Refused(t, m.Fetch(t.Context()), 410, api.ReasonDeleted)
	w.Expect("a", api.StatePending, "created")
}

func TestRule4NoRecordGoesBeforeItsBundle(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Create("a", plain)
	w.Fail("delete", "")
	wantUnavailable(t, Err(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachineRequest{})))
	replace := api.CreateMachineRequest{Config: plain.Config, Replace: true}
	wantUnavailable(t, Err(w.Admin.CreateMachine(t.Context(), "a", replace)))
	w.Expect("a", api.StateRevoked, "created revoked")
}

func TestRule5TheSweepLosesToAFetchThatWasInTime(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	w.Advance(machine.DefaultTTL)
	w.Before("write", "", func() {
		w.Advance(-time.Second) // a function whose clock is behind
		Check(t, m.Fetch(t.Context()))
		w.Advance(time.Second)
	})
	w.Sweep()
	w.Expect("a", api.StateBooting, "created fetched")
}

func TestRule6AWriteThatLandsAfterThePurge(t *testing.T) {
	t.Parallel()
	w := New(t)
	expectEvent := func(key string, wantDeleted bool) {
		t.Helper()
		deleted := Must(w.Service().Purger.DeleteIfUnwanted(t.Context(), key))(t)
		if deleted != wantDeleted {
			t.Errorf("after the event for %s, deleted is %t", key, deleted)
		}
	}
	w.Before("put", "", func() { Must(w.Admin.RevokeMachine(t.Context(), "a"))(t) })
	w.Create("a", plain)
	late := w.Objects("machines/")[0]
	for range 2 {
		expectEvent(late, true)
	}
	w.Expect("a", api.StateRevoked, "created revoked purged")

	m := w.Create("a", api.CreateMachineRequest{Replace: true})
	expectEvent(late, true)
	expectEvent(w.Objects("machines/")[0], false)
	expectEvent("machines/not-ours.txt", false)
	expectEvent("machines/gone/"+strings.Repeat("0", 32), true)
	w.Boot(m)
	if !bytes.Equal(m.Contents.Config, plain.Config) || strings.Contains(w.Output(), `"ERROR"`) {
		t.Error(w.Output())
	}
}
