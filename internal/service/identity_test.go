package service_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
	"kindling/internal/service"
	. "kindling/internal/testkit"
)

const (
	role     = "arn:aws:iam::123456789012:role/some/path/Node"
	instance = "i-0123456789abcdef0"
	node     = "arn:aws:sts::123456789012:assumed-role/Node/" + instance
)

var (
	joinToken = []byte(Marker + "\x00\xff\n")
	owing     = api.Options{SecretFiles: []api.SecretFile{{Path: "/etc/join token", Secret: "join-token"}}}
)

func setSecret(w *World, value []byte) {
	Check(w.T, os.WriteFile(filepath.Join(w.Dir, "secrets", "join-token"), value, 0o600))
}

// guarded makes a fleet with a secret file and a required role, and returns a way to fetch its bundles.
func guarded(w *World) (fetch func() *bootclient.Machine) {
	setSecret(w, joinToken)
	options := owing
	options.RequireRole = role
	pointer := w.Apply("f", api.ApplyFleetRequest{FleetOptions: api.FleetOptions{Options: options}}).Pointer
	return func() *bootclient.Machine {
		m := w.Machine(pointer)
		Check(w.T, m.Fetch(w.T.Context()))
		return m
	}
}

// signed checks in as API Gateway would pass it on, having verified the caller's signature.
func signed(w *World, m *bootclient.Machine, caller string) (api.CheckinResponse, error) {
	return w.ClientAs(service.Caller{Identity: caller}).CheckIn(w.T.Context(), api.CheckinRequest{Secret: m.Secret(), Key: m.Key})
}

func wantFile(t *testing.T, answer api.CheckinResponse, contents []byte) {
	t.Helper()
	if len(answer.Files) != 1 || answer.Files[0].Path != "/etc/join token" || !bytes.Equal(answer.Files[0].Contents, contents) {
		t.Fatalf("got %+v", answer)
	}
}

func wantNoFile(t *testing.T, answer api.CheckinResponse, state api.FileState) {
	t.Helper()
	if len(answer.Files) > 0 || answer.FileState != state {
		t.Fatalf("got %+v, want %s", answer, state)
	}
}

func wantRefusal(t *testing.T, reason api.Reason) func(api.CheckinResponse, error) {
	return func(answer api.CheckinResponse, err error) {
		t.Helper()
		if api.ReasonOf(err) != reason || len(answer.Files) > 0 {
			t.Fatalf("got %+v and %v, want %s", answer, err, reason)
		}
	}
}

func TestRule7RetriesObeyTheStoredDecision(t *testing.T) {
	w := New(t)
	m := w.Create("a", api.CreateMachineRequest{Options: owing})
	Check(t, m.Fetch(t.Context()))
	w.Advance(machine.DefaultWindow - time.Second)
	for range 2 {
		unavailable(t, Err(m.CheckIn(t.Context())))
		w.Advance(time.Minute) // and the window ends
	}
	setSecret(w, joinToken)
	wantFile(t, Must(m.CheckIn(t.Context()))(t), joinToken)
	setSecret(w, nil)
	wantFile(t, Must(m.CheckIn(t.Context()))(t), nil)

	Check(t, report(m, "a", api.StatusRequest{FilesWritten: true}))
	wantNoFile(t, Must(m.CheckIn(t.Context()))(t), api.FilesDelivered)
	record := w.Expect("a", api.StateRegistered, "created fetched checked-in files-released purged files-delayed files-delivered")
	Contains(t, record.Timeline[5].Detail, "join-token does not exist")
}

func TestAReleaseEndsUnconfirmed(t *testing.T) {
	w := New(t)
	setSecret(w, joinToken)
	m := w.Create("a", api.CreateMachineRequest{Options: owing})
	wantFile(t, w.Boot(m), joinToken)
	Must(w.Admin.RotateKey(t.Context()))(t)
	w.Advance(time.Minute)
	Refused(t, Err(w.Admin.RetireKey(t.Context(), w.Show("a").KeyID)), 409, api.ReasonInUse)
	w.Advance(machine.ReleaseTime)
	wantNoFile(t, Must(m.CheckIn(t.Context()))(t), api.FilesWithheld)
}

func TestFilesWaitForTheApprovalAndNeverGoToALateCheckin(t *testing.T) {
	w := New(t)
	setSecret(w, joinToken)
	options := owing
	options.Approve = true
	timely, late := w.Create("timely", api.CreateMachineRequest{Options: options}), w.Create("late", api.CreateMachineRequest{Options: options})
	wantNoFile(t, w.Boot(timely), api.FilesOwed)
	Check(t, late.Fetch(t.Context()))
	w.Advance(48 * time.Hour)
	wantNoFile(t, Must(late.CheckIn(t.Context()))(t), api.FilesWithheld)
	for _, name := range []string{"timely", "late"} {
		Must(w.Admin.ApproveMachine(t.Context(), name, api.ApproveMachineRequest{}))(t)
	}
	wantFile(t, Must(timely.CheckIn(t.Context()))(t), joinToken)
	wantNoFile(t, Must(late.CheckIn(t.Context()))(t), api.FilesWithheld)
	Contains(t, w.Expect("late", api.StateRegistered, "created fetched expired checked-in files-withheld purged approved").Timeline[4].Detail, "after the window")
}

func TestOnlyTheRolesInstancesCheckIn(t *testing.T) {
	w := New(t)
	m := guarded(w)()
	Refused(t, Err(m.CheckIn(t.Context())), 403, api.ReasonForbidden, role)
	for _, caller := range []string{
		strings.Replace(node, "Node", "Other", 1), strings.Replace(node, "123456789012", "999999999999", 1),
		strings.Replace(node, instance, "alice", 1), "arn:aws:iam::123456789012:user/Node/" + instance, "admin-token",
	} {
		wantRefusal(t, api.ReasonForbidden)(signed(w, m, caller))
	}
	answer := Must(signed(w, m, node))(t)
	wantFile(t, answer, joinToken)
	// The machine key alone is not enough for a retry either.
	Refused(t, Err(m.CheckIn(t.Context())), 403, api.ReasonForbidden)
	wantRefusal(t, api.ReasonConflict)(signed(w, m, strings.Replace(node, "def0", "def1", 1)))
	if found := w.Machines(api.MachineFilter{InstanceID: instance}); len(found) != 1 || found[0].Name != answer.Name {
		t.Errorf("by instance: %+v", found)
	}
}

func TestAPodWithTheNodesCredentialsGetsAConflict(t *testing.T) {
	w := New(t)
	fetch := guarded(w)
	first := Must(signed(w, fetch(), node))(t).Name
	pod := fetch()
	wantRefusal(t, api.ReasonConflict)(signed(w, pod, node))
	for _, m := range w.Machines(api.MachineFilter{}) {
		if last := m.Timeline[len(m.Timeline)-1]; last.Type != api.EventConflict || last.By != node {
			t.Errorf("%s ends in %+v", m.Name, last)
		}
	}
	if released := Must(w.Admin.ReleaseInstances(t.Context(), first))(t); len(released.Instances) > 0 {
		t.Error("the latch of a machine that exists was opened")
	}
	Must(w.Admin.DeleteMachine(t.Context(), first, api.DeleteMachineRequest{}))(t)
	wantRefusal(t, api.ReasonConflict)(signed(w, pod, node))
	Must(w.Admin.ReleaseInstances(t.Context(), first))(t)
	wantFile(t, Must(signed(w, pod, node))(t), joinToken)
}

func TestRule8ARefusedCheckinStillUsesUpItsInstance(t *testing.T) {
	w := New(t)
	fetch := guarded(w)
	m := fetch()
	name := w.Machines(api.MachineFilter{})[0].Name
	Must(w.Admin.DeleteMachine(t.Context(), name, api.DeleteMachineRequest{}))(t)
	wantRefusal(t, api.ReasonDeleted)(signed(w, m, node))
	wantRefusal(t, api.ReasonConflict)(signed(w, fetch(), node))
}

func TestOnlyTheLatchedInstanceTerminatesAMachine(t *testing.T) {
	w := New(t)
	m := guarded(w)()
	name := Must(signed(w, m, node))(t).Name
	wantRefusal(t, api.ReasonConflict)(signed(w, m, strings.Replace(node, instance, "i-11111111", 1)))
	for _, other := range []string{"i-11111111", "i-22222222"} {
		Must(w.Service().Latches.InstanceTerminated(t.Context(), other))(t)
	}
	Check(t, report(m, name, api.StatusRequest{FilesWritten: true}))
	for range 2 {
		Must(w.Service().Latches.InstanceTerminated(t.Context(), instance))(t)
	}
	w.Expect(name, api.StateTerminated, "created fetched checked-in files-released purged conflict files-delivered terminated")
	Refused(t, report(m, name, api.StatusRequest{}), 410, api.ReasonSpent)
}

func TestBadIdentityOptions(t *testing.T) {
	w := New(t)
	file := func(path, secret string) api.Options {
		return api.Options{SecretFiles: []api.SecretFile{{Path: "/etc/a", Secret: "a"}, {Path: path, Secret: secret}}}
	}
	for _, c := range []struct {
		want    string
		options api.Options
	}{
		{"absolute path", file("etc/b", "b")},
		{"absolute path", file("/etc/../b", "b")},
		{"absolute path", file("/etc/b\nfile", "b")},
		{"agent's own", file("/etc/kindling/agent", "b")},
		{"collides", file("/etc/a/b", "b")},
		{"inside the secrets folder", file("/etc/b", "../keyring.json")},
		{"inside the secrets folder", file("/etc/b", filepath.Join(w.Dir, "keyring.json"))},
		{"role's ARN", api.Options{RequireRole: "arn:aws:iam::123456789012:instance-profile/node"}},
		{"`cluster`", api.Options{Cluster: "a b"}},
		{"`scrub`", api.Options{Scrub: []string{"disk"}}},
		{"no agent", api.Options{Format: "raw", Cluster: "a"}},
	} {
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", api.CreateMachineRequest{Config: plain.Config, Options: c.options})), 400, api.ReasonInvalidRequest, c.want)
	}
	open := api.ApplyFleetRequest{Config: plain.Config, FleetOptions: api.FleetOptions{Options: owing}}
	Refused(t, Err(w.Admin.ApplyFleet(t.Context(), "f", open)), 400, api.ReasonInvalidRequest, "`requireRole` or `approve`")
}

func TestARoleOfAnotherAccountIsRefused(t *testing.T) {
	w := New(t)
	options := api.Options{RequireRole: role}
	for caller, want := range map[string]api.Reason{
		"arn:aws:iam::123456789012:user/operator":             "",
		"arn:aws:sts::999999999999:assumed-role/operator/one": api.ReasonInvalidRequest,
	} {
		operator := w.ClientAs(service.Caller{Identity: caller})
		_, errMachine := operator.CreateMachine(t.Context(), "a", api.CreateMachineRequest{Config: plain.Config, Options: options})
		_, errFleet := operator.ApplyFleet(t.Context(), "f", api.ApplyFleetRequest{Config: plain.Config, FleetOptions: api.FleetOptions{Options: options}})
		for _, err := range []error{errMachine, errFleet} {
			if api.ReasonOf(err) != want || (err == nil) != (want == "") {
				t.Errorf("as %s: %v", caller, err)
			}
		}
	}
}

func TestALinkCannotLeadOutOfTheSecretsFolder(t *testing.T) {
	w := New(t)
	Check(t, os.Symlink("../keyring.json", filepath.Join(w.Dir, "secrets", "join-token")))
	m := w.Create("a", api.CreateMachineRequest{Options: owing})
	Check(t, m.Fetch(t.Context()))
	unavailable(t, Err(m.CheckIn(t.Context())))
}

func TestWarningsOfWhatAChangeDoesNotReach(t *testing.T) {
	w := New(t)
	options := api.Options{RequireRole: role}
	w.Apply("f", api.ApplyFleetRequest{})
	for _, want := range []int{1, 0} {
		if got := w.Apply("f", api.ApplyFleetRequest{FleetOptions: api.FleetOptions{Options: options}}).Warnings; len(got) != want {
			t.Errorf("on requiring a role: %q", got)
		}
	}

	m := w.Create("a", api.CreateMachineRequest{Options: options})
	Check(t, m.Fetch(t.Context()))
	Must(signed(w, m, node))(t)
	req := api.CreateMachineRequest{Config: plain.Config, Options: options, Replace: true}
	Contains(t, strings.Join(Must(w.Admin.CreateMachine(t.Context(), "a", req))(t).Warnings, ""), instance, "--release-instance")

	const newEndpoint = "https://boot.example.com"
	moved := w.ClientAs(service.Caller{Identity: "operator", Endpoint: newEndpoint})
	req.Replace = false
	created := Must(moved.CreateMachine(t.Context(), "a", req))(t)
	Contains(t, strings.Join(created.Warnings, ""), newEndpoint, "`replace`")
	Contains(t, strings.Join(Must(moved.FleetPointer(t.Context(), "f"))(t).Warnings, ""), newEndpoint, "fleet rotate")
	rotated := Must(moved.RotateFleet(t.Context(), "f", withGrace(0)))(t)
	Contains(t, rotated.Pointer, newEndpoint)
}
