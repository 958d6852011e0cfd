package cli_test

import (
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/service"
	"kindling/internal/store"
	. "kindling/internal/testkit"
)

const day = 24 * time.Hour

// latchDeleted latches each instance of my-project to a machine that is then deleted.
func (c cloud) latchDeleted(ids ...string) {
	for _, id := range ids {
		c.Boot(c.createOn("m"+id, id))
		c.run(0, "machine delete m"+id)
	}
}

// storeLatchWithNoTime stores a latch as releases without trusts did.
func (c cloud) storeLatchWithNoTime(instance string) {
	table := store.Table[service.Latch]{Records: c.Folder.Records, Kind: "latch"}
	Must(table.Update(c.T.Context(), instance, func(slot *store.Slot[service.Latch]) error {
		slot.Record = &service.Latch{Instance: instance, Machine: "earlier", MachineID: strings.Repeat("0", 32)}
		return nil
	}))(c.T)
}

// expectInstances fails the test unless the command's result is the latches of exactly these instances.
func expectInstances(s *shell, line, want string) {
	s.t.Helper()
	var instances []string
	for _, l := range runJSON[[]api.Latch](s, line) {
		instances = append(instances, strings.TrimPrefix(l.Instance, "gcp:my-project:"))
	}
	if got := strings.Join(instances, " "); got != want {
		s.t.Errorf("%s gave %q, want %q", line, got, want)
	}
}

func TestOpeningALatchWarnsFirstAndLetsTheInstanceCheckInAgain(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.Boot(c.createOn("first", "1"))
	Contains(t, c.run(0, "latch list").stdout, "gcp:my-project:1  first    exists")
	Contains(t, c.run(1, "latch open gcp:my-project:1 --yes").stderr, "machine delete first")
	c.run(0, "machine delete first")

	Contains(t, c.pipe("n\n").run(1, "latch open gcp:my-project:1").stderr, "a pod on it", "[y/N]", "--yes")
	second := c.createOn("second", "1")
	Check(t, second.Fetch(t.Context()))
	Refused(t, Err(second.CheckIn(t.Context())), 409, api.ReasonConflict)
	Contains(t, c.pipe("y\n").run(0, "latch open gcp:my-project:1").stdout, "is open; it held first")
	Must(second.CheckIn(t.Context()))(t)

	Contains(t, c.run(1, "latch open gcp:my-project:2 --yes").stderr, "no such latch")
	Contains(t, c.run(2, "latch open second --yes").stderr, "an instance's ID")
}

func TestTheLatchListNotesAnUnknownAgeAndATermination(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.storeLatchWithNoTime("i-01234567")
	Must(c.Service().Latches.InstanceTerminated(t.Context(), "i-01234567"))(t)
	Contains(t, c.run(0, "latch list").stdout, "deleted  unknown  terminated, so the latch goes after")
}

func TestLatchPruneOpensOnlyWhatIsOldDeletedAndNotKept(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.Advance(-10 * day)
	c.latchDeleted("1", "2", "3")
	c.Boot(c.createOn("running", "4"))
	c.Advance(10 * day)
	c.latchDeleted("5")
	c.storeLatchWithNoTime("i-01234567")
	keep := tempFile(t, "\ufeff# live\r\ngcp:my-project:2\ti-0123456789abcdef0\r\n")
	prune := "latch prune --older-than 7d --keep " + keep

	Contains(t, c.run(0, prune+" --dry-run").stderr, "would open 2 latches", "1 latch listed in --keep",
		"1 latch whose machine still has a record", "1 latch of unknown age", "1 latch not old enough")
	Contains(t, c.run(1, prune).stderr, "a pod on it", "Open 2 latches", "--yes")
	expectInstances(c.shell, "latch list", "1 2 3 4 5 i-01234567")
	expectInstances(c.pipe("y\n"), prune, "1 3")
	expectInstances(c.shell, "latch list", "2 4 5 i-01234567")
	Contains(t, c.run(0, prune).stdout, "opened 0 latches")
}

func TestLatchPruneSparesALatchThatWasTakenAgain(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.Advance(-10 * day)
	c.latchDeleted("1")
	c.Advance(10 * day)
	c.Before("get", "latch/", func() {
		c.run(0, "latch open gcp:my-project:1 --yes")
		c.latchDeleted("1")
	})
	expectInstances(c.shell, "latch prune --older-than 7d --yes", "")
	expectInstances(c.shell, "latch list", "1")
}

func TestLatchPruneReportsAFailureAndGoesOn(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.Advance(-10 * day)
	c.latchDeleted("1", "2")
	c.Fail("write", "latch/gcp:my-project:1")
	got := c.run(1, "latch prune --older-than 7d --yes")
	Contains(t, got.stderr, "gcp:my-project:1: ", "1 latch failed")
	Contains(t, got.stdout, "opened 1 latch")
}

// A list that is misread as a shorter one would open the latches of running instances.
func TestLatchPruneRefusesAKeepListThatItCouldMisread(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.Advance(-10 * day)
	c.latchDeleted("1")
	const prune = "latch prune --older-than 7d --keep - --yes"
	for list, want := range map[string]string{
		"":                                  "is empty",
		"# none\n":                          "is empty",
		"i-01234567\n1\n":                   "line 2",
		"i-01234567\r\r" + Marker:           "line 3",
		`["gcp:my-project:1"]`:              "line 1",
		"gcp:my-project:1,gcp:my-project:2": "line 1",
		"gcp:my-project:1;":                 "line 1",
		"GCP:my-project:1":                  "line 1",
		"i-0123456789ABCDEF0":               "line 1",
		"oidc:node-1":                       "line 1",
		"tpm:abcd":                          "line 1",
	} {
		Contains(t, c.pipe(list).run(2, prune).stderr, "--keep", want)
	}
	Contains(t, c.run(2, "latch prune --yes").stderr, "older-than")
	Contains(t, c.run(2, "latch prune --older-than 7d --keep= --yes").stderr, "--keep is empty")
	Contains(t, c.run(2, "latch prune --older-than 7d --keep -").stderr, "add --yes")
	unrelated := c.pipe("i-01234567").run(0, "latch prune --older-than 7d --keep - --dry-run")
	Contains(t, unrelated.stderr, "warning: no instance in --keep has a latch")
	expectInstances(c.shell, "latch list", "1")
}

func TestAKeepListWithCommasKeepsEveryOIDCInstanceThatItCouldMean(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	const issuer = "oidc:0123456789ab:"
	for _, name := range []string{"a", "b", "cn=c,o=d", "e"} {
		c.storeLatchWithNoTime(issuer + name)
	}
	c.Advance(-10 * day)
	c.Sweep() // This gives them a time.
	c.Sweep()
	list := issuer + "a," + issuer + "b,\n" + issuer + "cn=c,o=d\n"
	expectInstances(c.pipe(list), "latch prune --older-than 7d --keep - --yes", issuer+"e")
}
