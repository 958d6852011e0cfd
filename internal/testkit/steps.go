package testkit

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
)

// Marker stands for the secret in a config.
const Marker = "MARKER-hunter2-c0ffee"

// Configs that hold the marker.
const (
	Ignition  = `{"ignition":{"version":"3.3.0"},"storage":{"files":[{"path":"/etc/secret","contents":{"source":"data:,` + Marker + `"}}]}}`
	CloudInit = "#cloud-config\nwrite_files:\n- path: /etc/secret\n  content: " + Marker + "\n"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is Check for a call with a result: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Err drops a call's result.
func Err[T any](_ T, err error) error { return err }

// Refused ends the test unless err is an answer with the status and reason, whose detail has the words.
func Refused(t testing.TB, err error, status int, reason api.Reason, words ...string) {
	t.Helper()
	answer, ok := errors.AsType[*api.Problem](err)
	if !ok || answer.Status != status || api.ReasonOf(err) != reason {
		t.Fatalf("got %#v, want %d %s", err, status, reason)
	}
	Contains(t, answer.Detail, words...)
}

// Contains fails the test unless text has all the words.
func Contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

// Create creates a machine, with the Ignition config unless the request has another.
func (w *World) Create(name string, req api.CreateMachineRequest) *bootclient.Machine {
	w.T.Helper()
	if req.Config == nil {
		req.Config = []byte(Ignition)
	}
	return w.Machine(Must(w.Admin.CreateMachine(w.T.Context(), name, req))(w.T).Pointer)
}

// Apply applies a fleet, with the Ignition config unless the request has another.
func (w *World) Apply(name string, req api.ApplyFleetRequest) api.FleetPointer {
	w.T.Helper()
	if req.Config == nil {
		req.Config = []byte(Ignition)
	}
	return Must(w.Admin.ApplyFleet(w.T.Context(), name, req))(w.T)
}

// Machine makes a machine that holds the pointer and never retries by itself.
func (w *World) Machine(pointer string) *bootclient.Machine {
	w.T.Helper()
	m := Must(bootclient.New([]byte(pointer), 0))(w.T)
	w.Secret(m.Key)
	w.T.Cleanup(m.HTTP.CloseIdleConnections)
	return m
}

// Boot fetches and checks in.
func (w *World) Boot(m *bootclient.Machine) api.CheckinResponse {
	w.T.Helper()
	Check(w.T, m.Fetch(w.T.Context()))
	return Must(m.CheckIn(w.T.Context()))(w.T)
}

// Machines lists the machines that match, in the order of their names.
func (w *World) Machines(filter api.MachineFilter) []api.Machine {
	w.T.Helper()
	machines := Must(client.Collect(w.Admin.Machines(w.T.Context(), filter)))(w.T)
	slices.SortFunc(machines, func(a, b api.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return machines
}

// Fleets lists every fleet, in the order of their names.
func (w *World) Fleets() []api.Fleet {
	w.T.Helper()
	fleets := Must(client.Collect(w.Admin.Fleets(w.T.Context())))(w.T)
	slices.SortFunc(fleets, func(a, b api.Fleet) int { return cmp.Compare(a.Name, b.Name) })
	return fleets
}

// Show reads a machine's record.
func (w *World) Show(name string) api.Machine {
	w.T.Helper()
	return Must(w.Admin.Machine(w.T.Context(), name))(w.T)
}

// Expect ends the test unless the machine is in the state, with exactly these events. It also
// checks that the bundle is stored or not as purgedAt says.
func (w *World) Expect(name string, state api.State, events string) api.Machine {
	w.T.Helper()
	m := w.Show(name)
	var got []string
	for _, e := range m.Timeline {
		got = append(got, string(e.Type))
	}
	stored := w.Objects(machine.BundlePrefix + name + "/")
	if m.State != state || strings.Join(got, " ") != events || (m.PurgedAt == nil) != (len(stored) == 1) {
		w.T.Fatalf("%s is %s after %v with objects %v, want %s after [%s]", name, m.State, got, stored, state, events)
	}
	return m
}

// Sweep does what the schedule does, and returns how many purges are overdue.
func (w *World) Sweep() int {
	w.T.Helper()
	return Must(w.Service().Purger.Sweep(w.T.Context()))(w.T).Overdue
}

// Answer is an HTTP response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes one bare request, with headers as pairs of name and value.
func (w *World) Send(method, path, body string, headers ...string) Answer {
	w.T.Helper()
	req := Must(http.NewRequestWithContext(w.T.Context(), method, w.Admin.Endpoint()+path, strings.NewReader(body)))(w.T)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := w.http.Transport.RoundTrip(req)
	Check(w.T, err)
	defer resp.Body.Close()
	return Answer{resp.StatusCode, resp.Header, string(Must(io.ReadAll(resp.Body))(w.T))}
}
