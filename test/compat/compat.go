// Package compat keeps the promise that what a release stored and printed works in every later one.
// It has two kinds of test data, one for reading and one for writing.
//
// A recording shows that today's code reads what a release wrote. It is a folder in testdata that holds
// the release's data folder, and in release.json the requests that filled it and their answers. A
// recording is never edited. To add one when a stored format changes:
//
//	go test ./test/compat -run Record -record NAME
//
// The golden files, in testdata/golden, show that today's code still writes the same bytes. stored.txt
// has the items and the fleets' revisions as they are stored, and each other stored-*.txt has those that come
// with a later feature. digests.txt has the digests by which the service recognizes a repeated create or
// apply. If one of their lines changes, mend the code and not the file. To add the lines of a new case:
//
//	go test ./test/compat -run Frozen -extend
package compat

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	"kindling/internal/testkit"
)

// Address is where the recorded pointers and bundles look for the service.
const Address = "127.0.0.1:18750"

// Release is a recording's release.json: what a release was asked, and what it answered, while it filled
// its data folder. All its keys were made for the test. The fields are decoded by name from files that
// are never edited, so none can be renamed.
type Release struct {
	Now      time.Time                           // when the recording ended
	Creates  map[string]api.CreateMachineRequest // by name, of the machines that are still pending
	Applies  map[string]api.ApplyFleetRequest    // by name, the last of each fleet
	Pointers map[string]string                   // of those machines and fleets by name, and others that still work
	Dead     map[string]string                   // pointers to refuse; the last word of a key is the reason
	Checkins map[string]api.CheckinRequest       // by the machine's name
	Machines []api.Machine
	Fleets   []api.Fleet
	Items    []json.RawMessage // as the SDK would put them into DynamoDB

	// A release from before trusts and sealing has none of these.
	Trusts  []api.Trust
	Latches []api.Latch
	Sealed  map[string]SealedFleet // by name

	// A release from before raw fleets has neither of these.
	RawFleet *RawFleet
	Receipts map[string]api.Receipt // by name, of the machines that replaced another

	// A release from before the audit trail has none of these.
	Refresh *api.RefreshRequest // of a machine that has the current version of its secret
	Token   string              // a viewer's
	Audit   []api.AuditEntry

	// A release from before backups has none of these.
	Backup    string // a file of `kindling backup`
	HeldKey   string // of the machine named restored, which waits for an approval
	Journaled string // the name of an item that is only in the journal

	tree map[string]any
}

// SealedFleet is a fleet with a trust and a seal. It was applied twice, and its machines have the first revision.
type SealedFleet struct {
	Apply   api.ApplyFleetRequest // the second
	Pointer string
	// Owed has fetched its bundle. Released has also checked in, and has not confirmed what it got.
	Owed, Released SealedMachine
}

// RawFleet is the fleet named raw-fleet.
type RawFleet struct {
	Apply   api.ApplyFleetRequest
	Pointer string
	Ticket  string // has made the record of a machine with a hwid, which is still booting
}

// SealedMachine is a machine of a SealedFleet.
type SealedMachine struct {
	Secret, Key string
	Subject     string // of the tokens with which it proves its instance
	Digest      string // of the sealed config, if it has been released
}

// JSON returns the recording as it stands in its file, with any field that today's types have lost.
func (r Release) JSON() map[string]any { return r.tree }

// Each runs a test for every recording, with today's service on a copy of its data folder.
func Each(t *testing.T, test func(*testing.T, *testkit.World, Release)) {
	paths := testkit.Must(filepath.Glob(testkit.Path("test/compat/testdata/*/release.json")))(t)
	if len(paths) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, path := range paths {
		recording := filepath.Dir(path)
		t.Run(filepath.Base(recording), func(t *testing.T) {
			var release Release
			data := testkit.Must(os.ReadFile(path))(t)
			testkit.Check(t, json.Unmarshal(data, &release))
			testkit.Check(t, json.Unmarshal(data, &release.tree))
			dir := t.TempDir()
			testkit.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(recording, "data"))))
			test(t, testkit.Open(t, dir, release.Now), release)
		})
	}
}

// Machine makes a machine whose connections all go to the world, since nothing listens at Address.
func Machine(w *testkit.World, pointer string) *bootclient.Machine {
	dialWorld := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(w.Admin.Endpoint(), "http://"))
	}
	m := w.Machine(pointer)
	m.HTTP.Transport = &http.Transport{DialContext: dialWorld}
	return m
}
