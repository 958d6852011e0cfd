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
	"kindling/internal/store"
	. "kindling/internal/testkit"
)

func unavailable(t *testing.T, err error) {
	t.Helper()
	Refused(t, err, 503, api.ReasonUnavailable)
}

// Each call of each step is failed both ways, and the step is then repeated as a client would.
func TestEveryCallFailedAndLost(t *testing.T) {
	for step, ops := range map[string][]string{
		"create": {"load-ring", "get", "write", "put"}, "fetch": {"load-ring", "get", "write"}, "checkin": {"get", "write", "delete"},
	} {
		for _, op := range ops {
			for fault, inject := range map[string]func(*World, string, string){"failed": (*World).Fail, "lost": (*World).Lose} {
				t.Run(step+"/"+op+"/"+fault, func(t *testing.T) {
					w := New(t)
					try := func(name string, do func() error) {
						if name == step {
							inject(w, op, "")
							if err := do(); op != "delete" {
								unavailable(t, err)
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
	unavailable(t, m.Fetch(t.Context()))
}

func TestDeleteDeniedForOneOfTwo(t *testing.T) {
	w := New(t)
	w.Fail("delete", "machines/denied/")
	for _, name := range []string{"denied", "fine"} {
		m := w.Create(name, plain)
		w.Boot(m)
		Refused(t, m.Fetch(t.Context()), 410, api.ReasonSpent)
	}
	w.Create("idle", api.CreateMachineRequest{TTL: api.Duration(time.Second)})
	w.Advance(time.Minute)
	if overdue := w.Sweep(); overdue != 1 {
		t.Errorf("%d overdue", overdue)
	}
	Contains(t, w.Output(), `"OverduePurges":1`)
	w.Expect("denied", api.StateRegistered, "created fetched checked-in replay-refused")
	w.Expect("fine", api.StateRegistered, "created fetched checked-in purged replay-refused")
	w.Expect("idle", api.StateExpired, "created expired purged")

	w.Heal()
	w.Sweep()
	w.Expect("denied", api.StateRegistered, "created fetched checked-in replay-refused purged")
	if calls := w.Calls(func() { w.Sweep() }); slices.Contains(calls, "delete") || slices.Contains(calls, "write") {
		t.Errorf("with nothing due a sweep calls %v", calls)
	}
}

// rewrite edits a stored record, as another release would have written it.
func rewrite(w *World, name string, edit func([]byte) []byte) {
	item := Must(w.Folder.Records.Get(w.T.Context(), "machine", name))(w.T)
	item.Version, item.Data = item.Version+1, edit(item.Data)
	Check(w.T, w.Folder.Records.Write(w.T.Context(), item))
}

func TestRule1ARepeatAfterAnUpgradeKeepsTheBundle(t *testing.T) {
	w := New(t)
	w.Create("a", plain)
	otherHash := "sha512-" + strings.Repeat("0", 128)
	rewrite(w, "a", func(data []byte) []byte { return regexp.MustCompile(`sha512-\w+`).ReplaceAll(data, []byte(otherHash)) })
	if calls := w.Calls(func() {
		if m := w.Create("a", plain); m.Pointer.Hash != otherHash {
			t.Errorf("the pointer pins %s", m.Pointer.Hash)
		}
	}); slices.Contains(calls, "put") {
		t.Error("the repeat wrote a bundle that the pointer does not pin")
	}
	Check(t, w.Folder.Objects.Delete(t.Context(), w.Objects("machines/")[0]))
	Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", plain)), 409, api.ReasonExists, "`replace`")
}

func TestRule2AnAttemptThatWasStoredAndDeletedStaysDead(t *testing.T) {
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
	w := New(t)
	w.Create("a", plain)
	w.Fail("delete", "")
	unavailable(t, Err(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachineRequest{})))
	unavailable(t, Err(w.Admin.CreateMachine(t.Context(), "a", api.CreateMachineRequest{Config: plain.Config, Replace: true})))
	w.Expect("a", api.StateRevoked, "created revoked")
}

func TestRule5TheSweepLosesToAFetchThatWasInTime(t *testing.T) {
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
	w := New(t)
	event := func(key string) bool { return Must(w.Service().Purger.DeleteIfUnwanted(t.Context(), key))(t) }
	w.Before("put", "", func() { Must(w.Admin.RevokeMachine(t.Context(), "a"))(t) })
	w.Create("a", plain)
	late := w.Objects("machines/")[0]
	for range 2 {
		if !event(late) {
			t.Error("the event spared the object")
		}
	}
	w.Expect("a", api.StateRevoked, "created revoked purged")

	m := w.Create("a", api.CreateMachineRequest{Replace: true})
	if !event(late) || event(w.Objects("machines/")[0]) || event("machines/not-ours.txt") || !event("machines/gone/"+strings.Repeat("0", 32)) {
		t.Error("an event judged wrongly")
	}
	if w.Boot(m); !bytes.Equal(m.Contents.Config, plain.Config) || strings.Contains(w.Output(), `"ERROR"`) {
		t.Error(w.Output())
	}
}
