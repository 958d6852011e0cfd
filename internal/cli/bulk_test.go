package cli_test

import (
	"testing"
	"time"

	"kindling/api"
	. "kindling/internal/testkit"
)

func TestPrune(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	w.Advance(-48 * time.Hour)
	w.Create("old", api.CreateMachineRequest{})
	w.Boot(w.Create("running", api.CreateMachineRequest{}))
	late := w.Create("late", api.CreateMachineRequest{})
	Check(t, late.Fetch(t.Context()))
	w.Advance(48 * time.Hour)
	w.Create("young", api.CreateMachineRequest{})
	s.run(0, "machine revoke young")

	Contains(t, s.run(0, "machine prune --dry-run").stderr, "3 machines (2 expired, 1 revoked)")
	Contains(t, s.run(1, "machine prune").stderr, "[y/N]", "--yes")
	s.pipe("no\n").run(1, "machine prune")
	s.run(2, "machine prune --yes --state=")
	// This machine checks in between the listing and the delete.
	w.Before("get", "machine/late", func() { Must(late.CheckIn(t.Context()))(t) })
	Contains(t, s.pipe("y\n").run(0, "machine prune --older-than 1d").stdout, "deleted 1 machine")
	deleted := runJSON[[]api.Machine](s, "machine prune --yes")
	if len(deleted) != 1 || deleted[0].Name != "young" {
		t.Errorf("deleted %+v", deleted)
	}
	if left := runJSON[[]api.Machine](s, "machine list --state registered"); len(left) != 2 || len(w.Objects("")) > 0 {
		t.Errorf("left %+v", left)
	}
}

func TestDrain(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	w.Create("waiting", api.CreateMachineRequest{})
	w.Boot(w.Create("running", api.CreateMachineRequest{}))
	Check(t, w.Folder.Objects.Put(t.Context(), orphanKey, []byte("x")))
	Contains(t, s.run(1, "drain").stderr, "1 pending, 1 registered")
	w.Expect("waiting", api.StatePending, "created")

	Contains(t, s.run(0, "drain --yes").stdout, "2 machines", "no config is left")
	w.Expect("waiting", api.StateRevoked, "created revoked purged")
	if left := w.Objects(""); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	Check(t, w.Folder.Objects.Put(t.Context(), "machines/notes.txt", []byte("x")))
	Contains(t, s.run(1, "drain --yes").stderr, "still holds 1 object")
}
