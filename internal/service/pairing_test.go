package service_test

import (
	"errors"
	"testing"

	"kindling/api"
	"kindling/internal/refusal"
	"kindling/internal/service"
	. "kindling/internal/testkit"
)

// withTableOf returns a service like the stack's, with the bucket and the keys of one world and the table of another.
func withTableOf(w, other *World) *service.Service {
	config := w.Config()
	config.Records, config.TableIsApart = other.Folder.Records, true
	return service.New(config)
}

func TestAnEmptyTableOverAFullBucketDeletesNothingUntilARestore(t *testing.T) {
	t.Parallel()
	w, ctx := New(t), t.Context()
	m := w.Create("a", plain)
	w.Apply("f", api.ApplyFleetRequest{})
	s, caller := withTableOf(w, New(t)), service.Caller{Identity: "operator", Endpoint: w.Admin.Endpoint()}

	_, _, reconcileErr := s.Purger.Reconcile(ctx)
	for step, err := range map[string]error{
		"reconcile":      reconcileErr,
		"sweep":          Err(s.Purger.Sweep(ctx)),
		"object's event": Err(s.Purger.DeleteIfUnwanted(ctx, w.Objects("machines/")[0])),
		"create":         Err(s.Machines.Create(ctx, caller, service.CreateRequest{Name: "b", Config: plain.Config})),
		"backup":         Err(s.Backups.Read(ctx, "")),
	} {
		if !errors.Is(err, service.ErrRecordsLost) {
			t.Errorf("%s: %v", step, err)
		}
	}
	if err := bootWith(ctx, s, m.Pointer.Token); err == nil || refusal.Is(err) {
		t.Errorf("the machine is not told to wait: %v", err)
	}
	wantMetricCount(w, "OverduePurges", 1)
	w.Boot(m) // The right table is back.

	Must(s.Backups.CatchUp(ctx, caller, w.Now()))(t)
	deleted, _, err := s.Purger.Reconcile(ctx)
	if err != nil || deleted != 1 {
		t.Errorf("after the restore, a reconcile deleted %d: %v", deleted, err)
	}
}

func TestAnEmptyTableOverAnEmptyBucketIsANewStack(t *testing.T) {
	t.Parallel()
	w := New(t)
	s, caller := withTableOf(w, w), service.Caller{Identity: "operator", Endpoint: w.Admin.Endpoint()}
	for _, name := range []string{"a", "b"} {
		Must(s.Machines.Create(t.Context(), caller, service.CreateRequest{Name: name, Config: plain.Config}))(t)
	}
	Must(s.Purger.Sweep(t.Context()))(t)
	w.Expect("a", api.StatePending, "created")
}
