package service_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
	"kindling/internal/store"
	. "kindling/internal/testkit"
)

// settled is long enough for the notice of a change to end.
const settled = time.Minute + time.Second

// cluster is prod, with the members a, b and c, and with held waiting for approval. It is read by a.
type cluster struct {
	*World
	machines map[string]*bootclient.Machine
}

func newCluster(t *testing.T) cluster {
	startOfAnHour := time.Now().Truncate(time.Hour)
	c := cluster{Open(t, t.TempDir(), startOfAnHour), map[string]*bootclient.Machine{}}
	for _, name := range []string{"a", "b", "c", "held"} {
		options := api.Options{Cluster: "prod", Approve: name == "held"}
		c.machines[name] = c.Create(name, api.CreateMachineRequest{Options: options})
		c.Boot(c.machines[name])
	}
	c.Advance(settled)
	return c
}

func (c cluster) renew(held api.Directory) api.Directory {
	c.T.Helper()
	return Must(c.Admin.RenewOwnDirectory(c.T.Context(), c.machines["a"].Credential("a"), held))(c.T)
}

func (c cluster) read() api.Directory { return c.renew(api.Directory{}) }

func (c cluster) report(name string, status api.Status) error {
	return report(c.machines[name], name, api.StatusRequest{Status: status})
}

func (c cluster) revoke(name string) error { return Err(c.Admin.RevokeMachine(c.T.Context(), name)) }

// expectMembers checks what a reader gets with a copy and without one, and what an operator gets. A member is its
// name, then "=" and its addresses if it has any, then "+key" if it has one.
func (c cluster) expectMembers(held api.Directory, want string) {
	c.T.Helper()
	for reader, d := range map[string]api.Directory{
		"with a copy": c.renew(held), "with none": c.read(),
		"as an operator": Must(c.Admin.Directory(c.T.Context(), "prod"))(c.T),
	} {
		var got []string
		for _, m := range d.Members {
			text := strings.Join(append([]string{m.Name}, m.Addresses...), "=")
			if m.PublicKey != "" {
				text += "+key"
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != want {
			c.T.Errorf("%s, the members are %v, want %s", reader, got, want)
		}
	}
}

func TestAnUnchangedDirectoryTakesThreeReads(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	held := c.read()
	threeReads := []string{"get", "get", "get"}
	var again api.Directory
	calls := c.Calls(func() { again = c.read() })
	if !slices.Equal(calls, threeReads) || !reflect.DeepEqual(again, held) {
		t.Errorf("with no tag, %v gave %+v", calls, again)
	}

	// None of this changes a member's entry, apart from its lastSeenAt.
	Check(t, c.report("b", api.Status{Hostname: "renamed", Failed: "disk full"}))
	Check(t, c.revoke("held"))
	c.Boot(c.Create("outsider", api.CreateMachineRequest{Options: api.Options{Cluster: "other"}}))
	Must(c.Admin.SetCluster(t.Context(), "prod", api.SetClusterRequest{CAFingerprint: new("sha256:1f0c55d1")}))(t)

	c.Restart()
	calls = c.Calls(func() { again = c.renew(held) })
	if !slices.Equal(calls, threeReads) || !again.Unchanged || !reflect.DeepEqual(again.Members, held.Members) {
		t.Errorf("in a new process, %v gave %+v", calls, again)
	}
	if again.CAFingerprint != "sha256:1f0c55d1" {
		t.Errorf("the fingerprint is %q", again.CAFingerprint)
	}
}

var directoryChanges = map[string]struct {
	apply func(cluster) error
	want  string
}{
	"a join": {func(c cluster) error {
		m := c.machines["new"]
		return Err(m.CheckIn(c.T.Context()))
	}, "a b c new"},
	"an approval": {func(c cluster) error {
		return Err(c.Admin.ApproveMachine(c.T.Context(), "held", api.ApproveMachineRequest{}))
	}, "a b c held"},
	"a revocation": {func(c cluster) error { return c.revoke("b") }, "a c"},
	"a delete": {func(c cluster) error {
		return Err(c.Admin.DeleteMachine(c.T.Context(), "b", api.DeleteMachineRequest{}))
	}, "a c"},
	"a replace": {func(c cluster) error {
		req := api.CreateMachineRequest{Config: []byte(Ignition), Replace: true}
		return Err(c.Admin.CreateMachine(c.T.Context(), "b", req))
	}, "a c"},
	"an address": {func(c cluster) error {
		return c.report("b", api.Status{Addresses: []string{"192.0.2.2"}})
	}, "a b=192.0.2.2 c"},
	"a host key": {func(c cluster) error { return c.report("b", api.Status{SSHHostKey: hostKey}) }, "a b+key c"},
}

func TestNoCopyHidesAChange(t *testing.T) {
	t.Parallel()
	for name, change := range directoryChanges {
		// run also gets a copy to check, from before the change.
		test := func(fault string, run func(c cluster, held api.Directory)) {
			t.Run(name+fault, func(t *testing.T) {
				t.Parallel()
				c := newCluster(t)
				c.machines["new"] = c.Create("new", inProd)
				Check(t, c.machines["new"].Fetch(t.Context()))
				held := c.read()
				run(c, held)
				c.expectMembers(held, change.want)
				c.Advance(settled)
				c.expectMembers(held, change.want)
			})
		}
		test("", func(c cluster, _ api.Directory) { Check(c.T, change.apply(c)) })
		test(" whose writer dies once it is stored", func(c cluster, _ api.Directory) {
			isDead := false
			c.Intercept("write", "", func(_ context.Context, call Call, do func() error) error {
				if isDead {
					return ErrFault
				}
				err := do()
				if isDead = strings.HasPrefix(call.Key, "machine/"); isDead {
					return ErrFault
				}
				return err
			})
			Refused(c.T, change.apply(c), 503, api.ReasonUnavailable)
		})
		test(" whose notice cannot be stored at first", func(c cluster, held api.Directory) {
			c.Fail("write", "notice/")
			Refused(c.T, change.apply(c), 503, api.ReasonUnavailable)
			c.Heal()
			c.Restart()
			c.expectMembers(held, "a b c")
			Check(c.T, change.apply(c))
		})
		test(" that takes longer than its notice", func(c cluster, _ api.Directory) {
			c.Before("write", "machine/", func() {
				c.Advance(settled)
				c.read()
			})
			Check(c.T, change.apply(c))
		})
	}
}

func TestWhatALaggingIndexGaveIsNotKept(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Boot(c.Create("new", inProd))
	c.Advance(10 * time.Second)
	c.Once("group", "", func(func() error) error { return nil })
	short := c.read()
	if len(short.Members) != 1 {
		t.Fatalf("the index did not lag: %+v", short)
	}
	c.expectMembers(short, "a b c new")
	c.Advance(settled)
	c.expectMembers(short, "a b c new")
}

func TestAChangeBetweenTwoPagesEndsTheTag(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	paging := &http.Client{Transport: inPagesOfTwo{c.machines["a"].HTTP.Transport}}
	service := Must(client.New(client.Config{Endpoint: c.Admin.Endpoint(), HTTPClient: paging}))(t)
	c.Once("get", "machine/b", func(do func() error) error {
		err := do()
		Check(t, c.revoke("b"))
		c.Advance(settled)
		return err
	})
	torn := Must(service.OwnDirectory(t.Context(), c.machines["a"].Credential("a")))(t)
	if len(torn.Members) != 3 || torn.Tag == "" {
		t.Fatalf("got %+v", torn)
	}
	c.expectMembers(torn, "a c")
}

// records reaches the machines as an earlier release does, which stores no notice.
func (c cluster) records() store.Table[machine.Machine] {
	index := func(m *machine.Machine) (time.Time, string) { return m.DueAt(), m.DirectoryCluster() }
	return store.Table[machine.Machine]{Records: c.Folder.Records, Kind: "machine", Index: index}
}

func (c cluster) changeWithNoNotice(name string, change func(*machine.Machine)) {
	Must(c.records().Update(c.T.Context(), name, func(slot *store.Slot[machine.Machine]) error {
		change(slot.Record)
		return nil
	}))(c.T)
}

func TestNoCopyOutlastsItsHour(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	held := c.read()
	c.changeWithNoNotice("b", func(m *machine.Machine) { m.State = machine.Revoked })
	Check(t, c.report("c", api.Status{Hostname: "c"}))
	seen := c.Now()

	c.Advance(time.Hour - settled)
	c.expectMembers(held, "a c")
	if got := c.renew(held).Members[1].LastSeenAt; !got.Equal(seen) {
		t.Errorf("c was last seen at %v, want %v", got, seen)
	}
}

func TestAMemberFindsItselfThoughNoNoticeToldOfIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.read()
	c.changeWithNoNotice("held", func(m *machine.Machine) { m.State = machine.Registered })
	if d := Must(c.Admin.OwnDirectory(t.Context(), c.machines["held"].Credential("held")))(t); len(d.Members) != 4 {
		t.Errorf("got %+v", d)
	}
}

func TestATagIsGoodOnlyForAMemberOfItsCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	outsider := c.Create("outsider", api.CreateMachineRequest{Options: api.Options{Cluster: "other"}})
	c.Boot(outsider)
	c.Advance(settled)
	held := c.read()
	d := Must(c.Admin.RenewOwnDirectory(t.Context(), outsider.Credential("outsider"), held))(t)
	if len(d.Members) != 1 {
		t.Errorf("got %+v", d)
	}
	c.changeWithNoNotice("a", func(m *machine.Machine) { m.State = machine.Revoked })
	_, err := c.Admin.RenewOwnDirectory(t.Context(), c.machines["a"].Credential("a"), held)
	Refused(t, err, 410, api.ReasonRevoked)
}

func TestManyChangesShareOneNotice(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	notices := 0
	c.Intercept("write", "notice/", func(_ context.Context, _ Call, do func() error) error {
		notices++
		return do()
	})
	for i := range 12 {
		Check(t, c.report("b", api.Status{Addresses: []string{fmt.Sprint("192.0.2.", i)}}))
		c.Advance(5 * time.Second)
	}
	if notices != 2 {
		t.Errorf("a minute of changes stored %d notices", notices)
	}
}

func TestAPageOfTheLargestMembersFitsInLambdasAnswer(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	large := machine.Status{SSHHostKey: "ssh-rsa " + base64.StdEncoding.EncodeToString(make([]byte, 1119))}
	for i := range 16 {
		large.Addresses = append(large.Addresses, fmt.Sprintf("2001:0db8:1111:2222:3333:4444:5555:%04x", i))
	}
	const added = 700
	for i := range added {
		slot := Must(c.records().Get(t.Context(), fmt.Sprintf("m%062d", i)))(t)
		slot.Record = &machine.Machine{
			Name: slot.Name(), ID: fmt.Sprint(i), State: machine.Registered, Cluster: "prod", PurgedAt: c.Now(),
			Reported: &machine.ReportedStatus{Status: large, At: c.Now()},
		}
		Check(t, c.records().Save(t.Context(), slot))
	}
	req := Must(http.NewRequestWithContext(t.Context(), "GET", c.Admin.Endpoint()+"/v1/directory", nil))(t)
	req.Header.Set("Authorization", "Bearer a/"+c.machines["a"].Key)
	req.Header.Set("Accept", "text/plain")
	resp, err := c.machines["a"].HTTP.Do(req)
	Check(t, err)
	defer resp.Body.Close()
	lines := string(Must(io.ReadAll(resp.Body))(t))
	if len(lines) > 5_000_000 || !strings.Contains(lines, "\nnext m0") {
		t.Errorf("the first page has %d bytes, and begins %.100q", len(lines), lines)
	}
	if got := len(c.read().Members); got != added+3 {
		t.Errorf("the pages have %d members", got)
	}
}
