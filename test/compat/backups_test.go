package compat

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"kindling/api"
	"kindling/client"
	"kindling/internal/backup"
	. "kindling/internal/testkit"
)

// addBackupAndRestoredMachine restores a copy of a registered machine under a name of its own.
func (r *recorder) addBackupAndRestoredMachine() {
	t, ctx := r.T, r.T.Context()
	original := Machine(r.World, r.createIgnition("backed-up", api.Options{}))
	r.Boot(original)
	r.release.HeldKey = original.Key

	var file strings.Builder
	w := backup.NewWriter(&file)
	for _, page := range collect(t, r.Admin.Backup(ctx)) {
		Check(t, w.WritePage(page))
		for _, saved := range page.Records {
			if saved.Name == "backed-up" {
				saved.Name = "restored"
				saved.Data = bytes.ReplaceAll(saved.Data, []byte("backed-up"), []byte("restored"))
				Must(r.Admin.Restore(ctx, api.RestoreRequest{Records: []api.SavedRecord{saved}}))(t)
			}
		}
	}
	Must(w.End())(t)
	r.release.Backup = file.String()
}

// restoreToNewService returns the number of machines that it then has.
func restoreToNewService(t *testing.T, read func(*backup.Reader) error) int {
	w := New(t)
	reader := &backup.Reader{Visit: func(saved api.SavedRecord) error {
		answer, err := w.Admin.Restore(t.Context(), api.RestoreRequest{Records: []api.SavedRecord{saved}})
		if len(answer.Damaged) > 0 {
			t.Errorf("%v is taken for damaged", answer.Damaged)
		}
		return err
	}}
	Check(t, read(reader))
	return len(w.Machines(api.MachineFilter{}))
}

func TestTheTableAndTheBackupOfEveryReleaseCanBeRestored(t *testing.T) {
	Each(t, func(t *testing.T, _ *World, r Release) {
		scan := Must(json.Marshal(map[string]any{"Items": r.Items}))(t)
		got := restoreToNewService(t, func(b *backup.Reader) error { return b.ReadJSON(bytes.NewReader(scan)) })
		if got != len(r.Machines) {
			t.Errorf("the scan gave %d of %d machines", got, len(r.Machines))
		}
		if r.Backup == "" {
			return
		}
		got = restoreToNewService(t, func(b *backup.Reader) error { return b.ReadJSON(strings.NewReader(r.Backup)) })
		if want := strings.Count(r.Backup, `{"kind":"machine"`); got != want || got == 0 {
			t.Errorf("the backup gave %d of %d machines", got, want)
		}
	})
}

func TestAJournalIsStillReadAndARestoredKeyStillHeld(t *testing.T) {
	Each(t, func(t *testing.T, w *World, r Release) {
		if r.HeldKey == "" {
			return
		}
		Must(w.Folder.Records.Get(t.Context(), "probe", r.Journaled))(t)
		report := func() error {
			credential := client.MachineCredential{Name: "restored", Key: r.HeldKey}
			return Err(w.Admin.ReportStatus(t.Context(), credential, api.StatusRequest{}))
		}
		Refused(t, report(), 401, api.ReasonUnauthorized, "restored")
		Must(w.Admin.ApproveMachine(t.Context(), "restored", api.ApproveMachineRequest{}))(t)
		Check(t, report())
	})
}
