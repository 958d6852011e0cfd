// Package compat keeps the promise that what a release stored and printed works in every later one.
//
// Each folder in testdata was recorded by one release and is never edited. To add one:
//
//	go test ./test/compat -run Record -record NAME
package compat

import (
	"context"
	"encoding/json"
	"errors"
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

// Release is what a release said while it filled its data folder. All its keys are made for the test.
type Release struct {
	Now      time.Time
	Creates  map[string]api.CreateMachineRequest // of the machines that are still pending
	Applies  map[string]api.ApplyFleetRequest
	Pointers map[string]string // of those, by name, and other pointers that still work
	Dead     map[string]string // pointers that must stay dead, with the reason as the name's last word
	Checkins map[string]api.CheckinRequest
	Machines []api.Machine
	Fleets   []api.Fleet
	Items    []json.RawMessage // as the SDK would put them into DynamoDB

	tree map[string]any
}

// JSON is the recording as it stands in its file, with any field that today's types have lost.
func (r Release) JSON() map[string]any { return r.tree }

// Each runs a test for every release, with today's service on a copy of its folder.
func Each(t *testing.T, test func(*testing.T, *testkit.World, Release)) {
	folders := testkit.Must(filepath.Glob(testkit.Path("test/compat/testdata/*/release.json")))(t)
	if len(folders) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, path := range folders {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			var release Release
			data := testkit.Must(os.ReadFile(path))(t)
			testkit.Check(t, errors.Join(json.Unmarshal(data, &release), json.Unmarshal(data, &release.tree)))
			dir := t.TempDir()
			testkit.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(filepath.Dir(path), "data"))))
			test(t, testkit.Open(t, dir, release.Now), release)
		})
	}
}

// Machine makes a machine that finds the world at Address.
func Machine(w *testkit.World, pointer string) *bootclient.Machine {
	m := w.Machine(pointer)
	m.HTTP.Transport = &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(w.Admin.Endpoint(), "http://"))
	}}
	return m
}
