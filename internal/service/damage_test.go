package service_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/machine"
	"kindling/internal/store"
	. "kindling/internal/testkit"
)

// objectDamage has the ways in which a stored config goes bad.
var objectDamage = map[string]func(w *World, prefix string){
	"cut short": func(w *World, prefix string) { w.EditObject(prefix, CutInHalf) },
	"one byte short": func(w *World, prefix string) {
		w.EditObject(prefix, func(data []byte) []byte { return data[:len(data)-1] })
	},
	"emptied": func(w *World, prefix string) { w.EditObject(prefix, func([]byte) []byte { return nil }) },
	"a bit flipped": func(w *World, prefix string) {
		w.EditObject(prefix, func(data []byte) []byte {
			data[len(data)-10] ^= 1
			return data
		})
	},
	"lost": func(w *World, prefix string) {
		Check(w.T, w.Folder.Objects.Delete(w.T.Context(), w.Objects(prefix)[0]))
	},
}

func forEachObjectDamage(t *testing.T, test func(t *testing.T, damage func(w *World, prefix string))) {
	t.Parallel()
	for name, damage := range objectDamage {
		t.Run(name, func(t *testing.T) { test(t, damage) })
	}
}

func finding(w *World, check string) api.Finding {
	w.T.Helper()
	req := api.DiagnoseRequest{EventTimeout: api.Duration(time.Millisecond)}
	findings := Must(w.Admin.Diagnose(w.T.Context(), req))(w.T).Findings
	i := slices.IndexFunc(findings, func(f api.Finding) bool { return f.Check == check })
	if i < 0 {
		w.T.Fatalf("%s is not among %+v", check, findings)
	}
	return findings[i]
}

// wantFinding expects the check to pass if there are no words, and otherwise to fail with them.
func wantFinding(w *World, check string, words ...string) {
	w.T.Helper()
	f := finding(w, check)
	if hasFailed := f.Verdict == api.VerdictFailed; hasFailed != (len(words) > 0) {
		w.T.Fatalf("got %+v", f)
	}
	Contains(w.T, f.Detail+" "+f.Fix, words...)
}

func TestADamagedRevisionIsNeverServedAndAnApplyRepairsIt(t *testing.T) {
	forEachObjectDamage(t, func(t *testing.T, damage func(*World, string)) {
		w := New(t)
		applied := w.Apply("f", api.ApplyFleetRequest{})
		m := ticketed(w, applied.Pointer, "")
		damage(w, "fleets/")
		wantUnavailable(t, m.Fetch(t.Context()))
		if used := activity(w).LimitUsed; used != 0 {
			t.Errorf("the refused boot took %d places", used)
		}
		wantFinding(w, "stored configs", "fleet f", "apply")

		repaired := w.Apply("f", api.ApplyFleetRequest{})
		if repaired.Pointer != applied.Pointer || repaired.Fleet.Revision != 1 {
			t.Errorf("the repair changed the fleet to %+v", repaired.Fleet)
		}
		wantFinding(w, "stored configs")
		w.Boot(m)
		Contains(t, string(m.Contents.Config), Marker)
	})
}

func TestADamagedSealedConfigIsNeverReleased(t *testing.T) {
	forEachObjectDamage(t, func(t *testing.T, damage func(*World, string)) {
		w := newTrustWorld(t)
		req := sealedEdition(1, withTrust)
		m := fetched(w.World, w.Apply("f", req).Pointer, w.credentials("ours", "one"))
		damage(w.World, "fleets/")
		wantUnavailable(t, Err(m.ReadSealed(t.Context())))
		w.Apply("f", req)
		wantSealed(t, m, req.Config)
	})
}

func TestADamagedBundleIsNeverServedAndTheSameCreateRepairsIt(t *testing.T) {
	forEachObjectDamage(t, func(t *testing.T, damage func(*World, string)) {
		w := New(t)
		m := w.Create("a", plain)
		damage(w, "machines/")
		wantFinding(w, "stored configs", "machine a")
		wantUnavailable(t, m.Fetch(t.Context()))
		w.Create("a", plain)
		wantFinding(w, "stored configs")
		w.Boot(m)
	})
}

func TestTheDamagedBundleOfAFleetsMachineIsMadeAgain(t *testing.T) {
	forEachObjectDamage(t, func(t *testing.T, damage func(*World, string)) {
		w := New(t)
		m := ticketed(w, w.Apply("f", api.ApplyFleetRequest{}).Pointer, "")
		Must(m.Hop(t.Context()))(t)
		damage(w, "machines/")
		wantUnavailable(t, Err(m.Download(t.Context())))
		w.Boot(m)
		Contains(t, string(m.Contents.Config), Marker)
	})
}

var recordDamage = map[string]func([]byte) []byte{
	"cut short":     CutInHalf,
	"zeroed":        func(data []byte) []byte { return make([]byte, len(data)) },
	"emptied":       func([]byte) []byte { return []byte("{}") },
	"unknown state": func(data []byte) []byte { return bytes.Replace(data, []byte("pending"), []byte("pendinf"), 1) },
}

func wantDamaged(t *testing.T, err error, kind, name string) {
	t.Helper()
	damage, ok := errors.AsType[*client.DamagedError](err)
	if !ok || !slices.Equal(damage.Records, []api.DiscardRequest{{Kind: kind, Name: name}}) {
		t.Fatalf("got %v, want %s %s to be named", err, kind, name)
	}
}

func TestADamagedRecordBlocksNoOtherAndKeepsItsBundleUntilItIsDiscarded(t *testing.T) {
	t.Parallel()
	for name, damage := range recordDamage {
		t.Run(name, func(t *testing.T) {
			w, ctx := New(t), t.Context()
			w.Create("a", plain)
			b := w.Create("b", plain)
			w.Create("c", plain)
			w.EditRecord("machine", "b", damage)

			var listed []string
			for m, err := range w.Admin.Machines(ctx, api.MachineFilter{}) {
				if err != nil {
					wantDamaged(t, err, "machine", "b")
				}
				listed = append(listed, m.Name)
			}
			if !slices.Equal(listed, []string{"a", "c", ""}) {
				t.Errorf("listed %q", listed)
			}
			wantUnavailable(t, b.Fetch(ctx))
			wantFinding(w, "records", "kindling discard machine b")

			w.Advance(machine.DefaultTTL)
			w.Sweep()
			Must(w.Admin.Reconcile(ctx))(t)
			if left := w.Objects("machines/"); len(left) != 1 || len(w.Objects("machines/b/")) != 1 {
				t.Errorf("the sweep left %v", left)
			}

			Refused(t, w.Admin.Discard(ctx, api.DiscardRequest{Kind: "machine", Name: "a"}), 404, api.ReasonNotFound)
			Check(t, w.Admin.Discard(ctx, api.DiscardRequest{Kind: "machine", Name: "b"}))
			Refused(t, b.Fetch(ctx), 410, api.ReasonDeleted)
			wantFinding(w, "records")
			if left := w.Objects("machines/"); len(left) > 0 || w.Sweep() > 0 {
				t.Errorf("the discard left %v, or an overdue purge", left)
			}
			w.Boot(w.Create("b", plain))
		})
	}
}

func TestEveryKindOfRecordCanBeNamedAndDiscarded(t *testing.T) {
	t.Parallel()
	w, ctx := newTrustWorld(t), t.Context()
	latchedMachine(w.World)
	Must(w.Admin.CreateToken(ctx, "ci", api.CreateTokenRequest{Role: api.RoleViewer}))(t)
	Must(w.Admin.SetCluster(ctx, "prod", api.SetClusterRequest{CAFingerprint: new("sha256:ab")}))(t)
	w.Sweep()
	for _, c := range []struct {
		kind, name string
		list       func() error
	}{
		{"fleet", "f", func() error { return Err(client.Collect(w.Admin.Fleets(ctx))) }},
		{"trust", "nodes", func() error { return Err(client.Collect(w.Admin.Trusts(ctx))) }},
		{"latch", instance, func() error { return Err(client.Collect(w.Admin.Latches(ctx))) }},
		{"token", "ci", func() error { return Err(client.Collect(w.Admin.Tokens(ctx))) }},
		{"cluster", "prod", nil},
		{"heartbeat", "sweep", nil},
	} {
		w.EditRecord(store.Kind(c.kind), c.name, CutInHalf)
		if c.list != nil {
			wantDamaged(t, c.list(), c.kind, c.name)
		}
		wantFinding(w.World, "records", c.kind+" "+c.name)
		Check(t, w.Admin.Discard(ctx, api.DiscardRequest{Kind: c.kind, Name: c.name}))
		wantFinding(w.World, "records")
	}
	if left := w.Objects("fleets/"); len(left) > 0 {
		t.Errorf("the discarded fleet left %v", left)
	}
	unknownKind := api.DiscardRequest{Kind: "host", Name: "a"}
	Refused(t, w.Admin.Discard(ctx, unknownKind), 400, api.ReasonInvalidRequest, "machine")
}

func TestADamagedLatchStaysShut(t *testing.T) {
	t.Parallel()
	w := New(t)
	fetch := guardedFleet(w)
	Must(signedCheckIn(w, fetch(), node))(t)
	w.EditRecord("latch", instance, CutInHalf)
	wantRefusal(t, api.ReasonUnavailable)(signedCheckIn(w, fetch(), node))
}
