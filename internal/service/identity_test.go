package service_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/machine"
	"kindling/internal/refusal"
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
	owing     = api.Options{SecretFiles: []machine.SecretFile{{Path: "/etc/join token", Secret: "join-token"}}}
)

func setSecret(w *World, value []byte) {
	Check(w.T, os.WriteFile(filepath.Join(w.Dir, "secrets", "join-token"), value, 0o600))
}

// guarded makes a fleet with a secret file and a required role, and returns a way to fetch its bundles.
func guarded(w *World) (fetch func() *client.Machine) {
	setSecret(w, joinToken)
	options := owing
	options.RequireRole = role
	pointer := w.Apply("f", api.ApplyFleet{FleetOptions: api.FleetOptions{Options: options}}).Pointer
	return func() *client.Machine {
		m := w.Machine(pointer)
		Check(w.T, m.Fetch(w.T.Context()))
		return m
	}
}

// signed checks in as API Gateway would pass it on, having verified the caller's signature.
func signed(w *World, m *client.Machine, caller string) (api.CheckedIn, error) {
	return w.Service().CheckIn(w.T.Context(), service.Caller{Identity: caller}, api.Checkin{Secret: m.Secret(), Key: m.Key})
}

func wantFile(t *testing.T, answer api.CheckedIn, contents []byte) {
	t.Helper()
	if len(answer.Files) != 1 || answer.Files[0].Path != "/etc/join token" || !bytes.Equal(answer.Files[0].Contents, contents) {
		t.Fatalf("got %+v", answer)
	}
}

func wantNoFile(t *testing.T, answer api.CheckedIn, state machine.FileState) {
	t.Helper()
	if len(answer.Files) > 0 || answer.FileState != state {
		t.Fatalf("got %+v, want %s", answer, state)
	}
}

func wantRefusal(t *testing.T, reason refusal.Reason) func(api.CheckedIn, error) {
	return func(answer api.CheckedIn, err error) {
		t.Helper()
		if refusal.ReasonOf(err) != reason || len(answer.Files) > 0 {
			t.Fatalf("got %+v and %v, want %s", answer, err, reason)
		}
	}
}

func TestRule7RetriesObeyTheStoredDecision(t *testing.T) {
	w := New(t)
	m := w.Create("a", api.CreateMachine{Options: owing})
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

	Check(t, report(m, "a", machine.Report{FilesWritten: true}))
	wantNoFile(t, Must(m.CheckIn(t.Context()))(t), machine.FilesDelivered)
	record := w.Expect("a", machine.Registered, "created fetched checked-in files-released purged files-delayed files-delivered")
	Contains(t, record.Timeline[5].Detail, "join-token does not exist")
}

func TestAReleaseEndsUnconfirmed(t *testing.T) {
	w := New(t)
	setSecret(w, joinToken)
	m := w.Create("a", api.CreateMachine{Options: owing})
	wantFile(t, w.Boot(m), joinToken)
	Must(w.Admin.RotateKey(t.Context()))(t)
	w.Advance(time.Minute)
	Refused(t, Err(w.Admin.RetireKey(t.Context(), w.Show("a").KeyID)), 409, refusal.InUse)
	w.Advance(machine.ReleaseTime)
	wantNoFile(t, Must(m.CheckIn(t.Context()))(t), machine.FilesWithheld)
}

func TestFilesWaitForTheApprovalAndNeverGoToALateCheckin(t *testing.T) {
	w := New(t)
	setSecret(w, joinToken)
	options := owing
	options.Approve = true
	timely, late := w.Create("timely", api.CreateMachine{Options: options}), w.Create("late", api.CreateMachine{Options: options})
	wantNoFile(t, w.Boot(timely), machine.FilesOwed)
	Check(t, late.Fetch(t.Context()))
	w.Advance(48 * time.Hour)
	wantNoFile(t, Must(late.CheckIn(t.Context()))(t), machine.FilesWithheld)
	for _, name := range []string{"timely", "late"} {
		Must(w.Admin.ApproveMachine(t.Context(), name, api.Approve{}))(t)
	}
	wantFile(t, Must(timely.CheckIn(t.Context()))(t), joinToken)
	wantNoFile(t, Must(late.CheckIn(t.Context()))(t), machine.FilesWithheld)
	Contains(t, w.Expect("late", machine.Registered, "created fetched expired checked-in files-withheld purged approved").Timeline[4].Detail, "after the window")
}

func TestOnlyTheRolesInstancesCheckIn(t *testing.T) {
	w := New(t)
	m := guarded(w)()
	Refused(t, Err(m.CheckIn(t.Context())), 403, refusal.Forbidden, role)
	for _, caller := range []string{
		strings.Replace(node, "Node", "Other", 1), strings.Replace(node, "123456789012", "999999999999", 1),
		strings.Replace(node, instance, "alice", 1), "arn:aws:iam::123456789012:user/Node/" + instance, "admin-token",
	} {
		wantRefusal(t, refusal.Forbidden)(signed(w, m, caller))
	}
	answer := Must(signed(w, m, node))(t)
	wantFile(t, answer, joinToken)
	// The machine key alone is not enough for a retry either.
	Refused(t, Err(m.CheckIn(t.Context())), 403, refusal.Forbidden)
	wantRefusal(t, refusal.Conflict)(signed(w, m, strings.Replace(node, "def0", "def1", 1)))
	if found := Must(w.Admin.Machines(t.Context(), api.MachineFilter{InstanceID: instance}))(t); len(found) != 1 || found[0].Name != answer.Name {
		t.Errorf("by instance: %+v", found)
	}
}

func TestAPodWithTheNodesCredentialsGetsAConflict(t *testing.T) {
	w := New(t)
	fetch := guarded(w)
	first := Must(signed(w, fetch(), node))(t).Name
	pod := fetch()
	wantRefusal(t, refusal.Conflict)(signed(w, pod, node))
	for _, m := range Must(w.Admin.Machines(t.Context(), api.MachineFilter{}))(t) {
		if last := m.Timeline[len(m.Timeline)-1]; last.Type != machine.EventConflict || last.By != node {
			t.Errorf("%s ends in %+v", m.Name, last)
		}
	}
	if released := Must(w.Admin.ReleaseInstances(t.Context(), first))(t); len(released.Instances) > 0 {
		t.Error("the latch of a machine that exists was opened")
	}
	Must(w.Admin.DeleteMachine(t.Context(), first, api.DeleteMachine{}))(t)
	wantRefusal(t, refusal.Conflict)(signed(w, pod, node))
	Must(w.Admin.ReleaseInstances(t.Context(), first))(t)
	wantFile(t, Must(signed(w, pod, node))(t), joinToken)
}

func TestRule8ARefusedCheckinStillUsesUpItsInstance(t *testing.T) {
	w := New(t)
	fetch := guarded(w)
	m := fetch()
	name := Must(w.Admin.Machines(t.Context(), api.MachineFilter{}))(t)[0].Name
	Must(w.Admin.DeleteMachine(t.Context(), name, api.DeleteMachine{}))(t)
	wantRefusal(t, refusal.Deleted)(signed(w, m, node))
	wantRefusal(t, refusal.Conflict)(signed(w, fetch(), node))
}

func TestOnlyTheLatchedInstanceTerminatesAMachine(t *testing.T) {
	w := New(t)
	m := guarded(w)()
	name := Must(signed(w, m, node))(t).Name
	wantRefusal(t, refusal.Conflict)(signed(w, m, strings.Replace(node, instance, "i-11111111", 1)))
	for _, other := range []string{"i-11111111", "i-22222222"} {
		Must(w.Service().InstanceTerminated(t.Context(), other))(t)
	}
	Check(t, report(m, name, machine.Report{FilesWritten: true}))
	for range 2 {
		Must(w.Service().InstanceTerminated(t.Context(), instance))(t)
	}
	w.Expect(name, machine.Terminated, "created fetched checked-in files-released purged conflict files-delivered terminated")
	Refused(t, report(m, name, machine.Report{}), 410, refusal.Spent)
}

func TestBadIdentityOptions(t *testing.T) {
	w := New(t)
	file := func(path, secret string) api.Options {
		return api.Options{SecretFiles: []machine.SecretFile{{Path: "/etc/a", Secret: "a"}, {Path: path, Secret: secret}}}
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
		{"--cluster", api.Options{Cluster: "a b"}},
		{"--scrub", api.Options{Scrub: []string{"disk"}}},
		{"no agent", api.Options{Format: "raw", Cluster: "a"}},
	} {
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", api.CreateMachine{Config: plain.Config, Options: c.options})), 400, refusal.InvalidRequest, c.want)
	}
	open := api.ApplyFleet{Config: plain.Config, FleetOptions: api.FleetOptions{Options: owing}}
	Refused(t, Err(w.Admin.ApplyFleet(t.Context(), "f", open)), 400, refusal.InvalidRequest, "--require-role or --approve")
}

func TestARoleOfAnotherAccountIsRefused(t *testing.T) {
	w := New(t)
	options := api.Options{RequireRole: role}
	for caller, want := range map[string]refusal.Reason{
		"arn:aws:iam::123456789012:user/operator":             "",
		"arn:aws:sts::999999999999:assumed-role/operator/one": refusal.InvalidRequest,
	} {
		c := service.Caller{Identity: caller, Endpoint: w.Admin.Endpoint}
		_, _, errMachine := w.Service().CreateMachine(t.Context(), c, "a", api.CreateMachine{Config: plain.Config, Options: options})
		_, _, errFleet := w.Service().ApplyFleet(t.Context(), c, "f", api.ApplyFleet{Config: plain.Config, FleetOptions: api.FleetOptions{Options: options}})
		for _, err := range []error{errMachine, errFleet} {
			if refusal.ReasonOf(err) != want || (err == nil) != (want == "") {
				t.Errorf("as %s: %v", caller, err)
			}
		}
	}
}

func TestALinkCannotLeadOutOfTheSecretsFolder(t *testing.T) {
	w := New(t)
	Check(t, os.Symlink("../keyring.json", filepath.Join(w.Dir, "secrets", "join-token")))
	m := w.Create("a", api.CreateMachine{Options: owing})
	Check(t, m.Fetch(t.Context()))
	unavailable(t, Err(m.CheckIn(t.Context())))
}

func TestWarningsOfWhatAChangeDoesNotReach(t *testing.T) {
	w := New(t)
	options := api.Options{RequireRole: role}
	w.Apply("f", api.ApplyFleet{})
	for _, want := range []int{1, 0} {
		if got := w.Apply("f", api.ApplyFleet{FleetOptions: api.FleetOptions{Options: options}}).Warnings; len(got) != want {
			t.Errorf("on requiring a role: %q", got)
		}
	}

	m := w.Create("a", api.CreateMachine{Options: options})
	Check(t, m.Fetch(t.Context()))
	Must(signed(w, m, node))(t)
	req := api.CreateMachine{Config: plain.Config, Options: options, Replace: true}
	Contains(t, strings.Join(Must(w.Admin.CreateMachine(t.Context(), "a", req))(t).Warnings, ""), instance, "--release-instance")

	moved := service.Caller{Endpoint: "https://boot.example.com"}
	req.Replace = false
	created, _, err := w.Service().CreateMachine(t.Context(), moved, "a", req)
	Check(t, err)
	Contains(t, strings.Join(created.Warnings, ""), moved.Endpoint, "--replace")
	Contains(t, strings.Join(Must(w.Service().FleetPointer(t.Context(), moved, "f"))(t).Warnings, ""), moved.Endpoint, "fleet rotate")
	rotated := Must(w.Service().RotateFleet(t.Context(), moved, "f", api.RotateFleet{Grace: new(api.Duration(0))}))(t)
	Contains(t, rotated.Pointer, moved.Endpoint)
}
