package service_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
)

type backup []api.BackupPage

func backUp(w *World) backup {
	w.T.Helper()
	w.Advance(time.Second)
	defer w.Advance(time.Second)
	return Must(client.Collect(w.Admin.Backup(w.T.Context())))(w.T)
}

func (b backup) restoreTo(w *World) (restored int, closed api.FinishRestoreResponse) {
	w.T.Helper()
	for _, page := range b {
		restored += Must(w.Admin.Restore(w.T.Context(), api.RestoreRequest{Records: page.Records}))(w.T).Restored
	}
	return restored, Must(w.Admin.FinishRestore(w.T.Context(), api.FinishRestoreRequest{Since: b[0].ReadAt}))(w.T)
}

// restoreAfterLoss returns the service that has taken the place of one whose records are lost.
func (b backup) restoreAfterLoss(lost *World, machines ...*bootclient.Machine) *World {
	lost.T.Helper()
	w := lost.AfterLoss()
	b.restoreTo(w)
	for _, m := range machines {
		m.Pointer.Endpoint = w.Admin.Endpoint()
		if m.Ticket != nil {
			m.Ticket.Endpoint = w.Admin.Endpoint()
		}
	}
	return w
}

func approve(w *World, name string) error {
	return Err(w.Admin.ApproveMachine(w.T.Context(), name, api.ApproveMachineRequest{}))
}

func TestABackupHoldsNothingSecret(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := fetchedWithSecretFile(w)
	Must(m.CheckIn(t.Context()))(t)
	w.Apply("f", api.ApplyFleetRequest{})
	token := Must(w.Admin.CreateToken(t.Context(), "deployer", api.CreateTokenRequest{Role: api.RoleViewer}))(t).Token
	text := string(Must(json.Marshal(backUp(w)))(t))
	Contains(t, text, `"kind":"machine","name":"a"`, `"kind":"fleet","name":"f"`)
	for _, secret := range []string{Marker, string(joinToken), m.Key, m.Secret(), m.Pointer.Token, token, "deployer"} {
		if strings.Contains(text, secret) {
			t.Errorf("the backup has %q", secret)
		}
	}
}

func TestARestoreRevivesNoSpentPointerAndReleasesNothingAgain(t *testing.T) {
	t.Parallel()
	lost := New(t)
	booting := fetchedWithSecretFile(lost)
	pending := lost.Create("b", plain)
	saved := backUp(lost)
	wantFile(t, Must(booting.CheckIn(t.Context()))(t), joinToken)
	lost.Boot(pending)

	w := saved.restoreAfterLoss(lost, booting, pending)
	Refused(t, pending.Fetch(t.Context()), 410, api.ReasonRevoked)
	wantRefusal(t, api.ReasonRevoked)(booting.CheckIn(t.Context()))
	booting.Key = strings.Repeat("ab", 32) // as a pod that has read the bundle
	wantRefusal(t, api.ReasonRevoked)(booting.CheckIn(t.Context()))
	if w.Sweep() > 0 {
		t.Error("a purge is overdue")
	}
	wantFinding(w, "stored configs")
}

func TestARestoredKeyCountsOnlyAfterAnApprovalThatReleasesNothing(t *testing.T) {
	t.Parallel()
	lost := New(t)
	m := fetchedWithSecretFile(lost)
	wantFile(t, Must(m.CheckIn(t.Context()))(t), joinToken)

	w := backUp(lost).restoreAfterLoss(lost, m)
	Refused(t, reportStatus(m, api.Status{}), 401, api.ReasonUnauthorized, "restored", "approves")
	if answer, _ := m.CheckIn(t.Context()); len(answer.Files) > 0 {
		t.Error("the file was released before the approval")
	}
	w.Advance(40 * 24 * time.Hour)
	w.Sweep()
	Check(t, approve(w, "a"))
	Check(t, reportStatus(m, api.Status{}))
	if answer, _ := m.CheckIn(t.Context()); len(answer.Files) > 0 {
		t.Error("the file was released again")
	}
}

func TestARestoreRepeatsWhatTheTrailShowsToHaveEnded(t *testing.T) {
	t.Parallel()
	lost, ctx := newTrustWorld(t), t.Context()
	lost.setTrust("unchanged", lost.tenantRule("ours"))
	machines := map[string]*bootclient.Machine{}
	for _, name := range []string{"revoked", "deleted", "replaced", "kept"} {
		machines[name] = lost.Create(name, plain)
		lost.Boot(machines[name])
	}
	fetch := guardedFleet(lost.World)
	saved := backUp(lost.World)
	Must(lost.Admin.RevokeMachine(ctx, "revoked"))(t)
	Must(lost.Admin.DeleteMachine(ctx, "deleted", api.DeleteMachineRequest{}))(t)
	lost.Create("replaced", api.CreateMachineRequest{Config: []byte(CloudInit), Replace: true})
	lost.setTrust("nodes", lost.tenantRule("narrower"))
	Must(signedCheckIn(lost.World, fetch(), node))(t)

	w := lost.AfterLoss()
	_, closed := saved.restoreTo(w)
	if closed != (api.FinishRestoreResponse{Revoked: 3, Latched: 1, TrustsDeleted: 1}) {
		t.Errorf("got %+v", closed)
	}
	for name := range machines {
		if err := approve(w, name); (err == nil) != (name == "kept") {
			t.Errorf("approving %s: %v", name, err)
		}
	}
	Refused(t, Err(w.Admin.Trust(ctx, "nodes")), 404, api.ReasonNotFound)
	Must(w.Admin.Trust(ctx, "unchanged"))(t)
	wantRefusal(t, api.ReasonConflict)(signedCheckIn(w, guardedFleet(w)(), node))

	restored, closed := saved.restoreTo(w)
	if restored > 0 || closed != (api.FinishRestoreResponse{}) || w.Show("kept").State != api.StateRegistered {
		t.Errorf("a second restore stored %d records and closed %+v", restored, closed)
	}
}

func TestNoPointerOfARestoredFleetWorksAgain(t *testing.T) {
	t.Parallel()
	lost, ctx := New(t), t.Context()
	first := lost.Apply("f", api.ApplyFleetRequest{}).Pointer
	saved := backUp(lost)
	second := Must(lost.Admin.RotateFleet(ctx, "f", withGrace(0)))(t).Pointer
	holders := []*bootclient.Machine{lost.Machine(first), lost.Machine(second), ticketed(lost, second, "")}
	Must(lost.Admin.RevokeFleet(ctx, "f"))(t)

	w := saved.restoreAfterLoss(lost, holders...)
	if state := w.Fleets()[0].State; state != api.FleetIncomplete {
		t.Errorf("the fleet is %s", state)
	}
	wantFinding(w, "stored configs", "fleet f was restored", "apply fleet f again")
	w.Boot(w.Machine(w.Apply("f", api.ApplyFleetRequest{}).Pointer))
	wantFinding(w, "stored configs")
	Must(w.Admin.RotateFleet(ctx, "f", withGrace(time.Hour)))(t)
	for i, m := range holders {
		if err := m.Fetch(ctx); err == nil || client.IsTransient(err) {
			t.Errorf("holder %d got %v", i, err)
		}
	}
}

func TestARestoreOverLiveRecordsChangesOnlyTheDamagedOnes(t *testing.T) {
	t.Parallel()
	w := New(t)
	registered(w)
	pending := w.Create("pending", plain)
	w.Create("deleted", plain)
	saved := backUp(w)
	Must(w.Admin.DeleteMachine(t.Context(), "deleted", api.DeleteMachineRequest{}))(t)
	w.EditRecord("machine", "a", CutInHalf)

	if restored, _ := saved.restoreTo(w); restored != 1 || w.Show("a").State != api.StateUnapproved {
		t.Errorf("restored %d, and a is %s", restored, w.Show("a").State)
	}
	Refused(t, Err(w.Admin.Machine(t.Context(), "deleted")), 404, api.ReasonNotFound)
	w.Boot(pending)
}

func TestARestoreRefusesWhatItCannotTrust(t *testing.T) {
	t.Parallel()
	w := New(t)
	restore := func(records ...api.SavedRecord) (api.RestoreResponse, error) {
		return w.Admin.Restore(t.Context(), api.RestoreRequest{Records: records})
	}
	empty := json.RawMessage(`{"record":{}}`)
	answer := Must(restore(
		api.SavedRecord{Kind: "machine", Name: "a", Format: 1, Data: empty},
		api.SavedRecord{Kind: "trust", Name: "../a", Format: 1, Data: empty},
		api.SavedRecord{Kind: "token", Name: "ci", Format: 1, Data: empty}))(t)
	if answer.Restored != 0 || answer.Skipped != 1 || len(answer.Damaged) != 2 {
		t.Errorf("got %+v", answer)
	}
	later := api.SavedRecord{Kind: "machine", Name: "a", Format: 99, Data: empty}
	Refused(t, Err(restore(later)), 400, api.ReasonInvalidRequest, "later release")
	Refused(t, Err(restore(make([]api.SavedRecord, 201)...)), 413, api.ReasonTooLarge, "200")
}

func TestTheDoctorAsksForNoApplyOfAFleetThatHasNoPointerInUse(t *testing.T) {
	t.Parallel()
	lost := New(t)
	lost.Apply("revoked", api.ApplyFleetRequest{})
	Must(lost.Admin.RevokeFleet(t.Context(), "revoked"))(t)
	lost.Fail("put", "fleets/")
	wantUnavailable(t, Err(lost.Admin.ApplyFleet(t.Context(), "unfinished", edition(1))))
	lost.Heal()
	wantFinding(backUp(lost).restoreAfterLoss(lost), "stored configs")
}

func TestARestoreRevivesNoTrustWhoseChangeLostItsReply(t *testing.T) {
	t.Parallel()
	lost := newTrustWorld(t)
	saved := backUp(lost.World)
	lost.Lose("write", "trust/")
	wantUnavailable(t, Err(lost.trySetTrust("nodes", lost.tenantRule("narrower"))))
	lost.setTrust("nodes", lost.tenantRule("narrower")) // which changes nothing

	if _, closed := saved.restoreTo(lost.World); closed.TrustsDeleted > 0 {
		t.Error("the changed trust was deleted")
	}
	w := saved.restoreAfterLoss(lost.World)
	Refused(t, Err(w.Admin.Trust(t.Context(), "nodes")), 404, api.ReasonNotFound)
}

func TestARestoreRevokesForAFailedCreateOnlyIfThatEndedTheMachine(t *testing.T) {
	t.Parallel()
	lost, ctx := New(t), t.Context()
	lost.Boot(lost.Create("replaced", plain))
	lost.Boot(lost.Create("damaged", plain))
	saved := backUp(lost)
	lost.EditRecord("machine", "damaged", CutInHalf)
	wantUnavailable(t, Err(lost.Admin.CreateMachine(ctx, "damaged", plain)))
	lost.Once("write", "machine/replaced", func(revoke func() error) error {
		lost.Fail("write", "machine/replaced")
		return revoke()
	})
	replace := api.CreateMachineRequest{Config: plain.Config, Replace: true}
	wantUnavailable(t, Err(lost.Admin.CreateMachine(ctx, "replaced", replace)))

	w := saved.restoreAfterLoss(lost)
	Check(t, approve(w, "damaged"))
	Refused(t, approve(w, "replaced"), 409, api.ReasonWrongState, "revoked")
}

func TestARestoreRepeatsARevokeThatWasUnderWayDuringTheBackup(t *testing.T) {
	t.Parallel()
	lost := New(t)
	registered(lost)
	var saved backup
	lost.Before("write", "machine/a", func() { saved = backUp(lost) })
	Must(lost.Admin.RevokeMachine(t.Context(), "a"))(t)
	Refused(t, approve(saved.restoreAfterLoss(lost), "a"), 409, api.ReasonWrongState, "revoked")
}

func TestARepeatedRestoreRevokesAMachineThatWasApprovedBeforeItsEnd(t *testing.T) {
	t.Parallel()
	lost := New(t)
	m := registered(lost)
	saved := backUp(lost)
	Must(lost.Admin.RevokeMachine(t.Context(), "a"))(t)
	lost.Advance(time.Second)

	w := lost.AfterLoss()
	for _, page := range saved {
		Must(w.Admin.Restore(t.Context(), api.RestoreRequest{Records: page.Records}))(t)
	}
	Check(t, approve(w, "a"))
	saved.restoreTo(w)
	m.Pointer.Endpoint = w.Admin.Endpoint()
	Refused(t, reportStatus(m, api.Status{}), 410, api.ReasonRevoked)
}

// loseFleetAfterSecondRevision returns a backup from before that revision, and a machine that waits for it.
func loseFleetAfterSecondRevision(w trustWorld) (saved backup, waiting *bootclient.Machine) {
	w.Apply("f", sealedEdition(1, withTrust))
	saved = backUp(w.World)
	waiting = fetched(w.World, w.Apply("f", sealedEdition(2, withTrust)).Pointer, w.credentials("ours", "one"))
	w.EditRecord("fleet", "f", CutInHalf)
	return saved, waiting
}

func TestARestoredFleetGivesNoRevisionTheNumberOfAnother(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	saved, waiting := loseFleetAfterSecondRevision(w)

	saved.restoreTo(w.World)
	w.setTrust("others", w.tenantRule("theirs"))
	w.Apply("f", sealedEdition(3, api.Options{Trust: "others"}))
	wantNotReleased(t, waiting)
}

func TestADamagedLatchStaysShutThroughABackupAndARestore(t *testing.T) {
	t.Parallel()
	lost := New(t)
	latchedMachine(lost)
	lost.EditRecord("latch", instance, CutInHalf)
	lost.Advance(time.Hour)

	w := backUp(lost).restoreAfterLoss(lost)
	wantRefusal(t, api.ReasonUnavailable)(signedCheckIn(w, guardedFleet(w)(), node))
	wantFinding(w, "records", "kindling discard latch "+instance)
}

func TestARestoredFleetKeepsNoCursorOfAnotherStore(t *testing.T) {
	t.Parallel()
	lost := New(t)
	lost.Apply("f", api.ApplyFleetRequest{})
	lost.EditRecord("fleet", "f", func(data []byte) []byte {
		const search = `"owedSearch":{"began":"2026-01-01T00:00:00Z","cursor":"machine 3:f-a"},"limit"`
		return []byte(strings.Replace(string(data), `"limit"`, search, 1))
	})
	w := backUp(lost).restoreAfterLoss(lost)
	if item := Must(w.Folder.Records.Get(t.Context(), "fleet", "f"))(t); strings.Contains(string(item.Data), "cursor") {
		t.Errorf("the sweep would go on from %s", item.Data)
	}
}

func TestAMachineGetsNoSealedConfigThatIsNewerThanItselfWhateverItsNumber(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	saved, waiting := loseFleetAfterSecondRevision(w)
	w.Advance(2 * time.Minute)

	// With no finish, the restore has not read the trail.
	for _, page := range saved {
		Must(w.Admin.Restore(t.Context(), api.RestoreRequest{Records: page.Records}))(t)
	}
	w.setTrust("others", w.tenantRule("theirs"))
	w.Apply("f", sealedEdition(3, api.Options{Trust: "others"}))
	wantNotReleased(t, waiting)
}

func TestARestoreRevokesNoMachineForAFailedRepeatOfItsCreate(t *testing.T) {
	t.Parallel()
	lost := New(t)
	lost.Fail("put", "machines/")
	for range 2 {
		wantUnavailable(t, Err(lost.Admin.CreateMachine(t.Context(), "a", plain)))
		lost.Advance(time.Second)
	}
	lost.Heal()
	lost.Boot(lost.Create("a", plain))
	Check(t, approve(backUp(lost).restoreAfterLoss(lost), "a"))
}

func TestARestoreDeletesNoTrustThatWasNeverLost(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	saved := backUp(w.World)
	w.Fail("write", "trust/")
	wantUnavailable(t, Err(w.trySetTrust("nodes", w.tenantRule("narrower"))))
	w.Heal()
	saved.restoreTo(w.World)
	Must(w.Admin.Trust(t.Context(), "nodes"))(t)
}
