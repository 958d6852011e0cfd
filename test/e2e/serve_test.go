//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
)

// serveProcess is `kindling serve` on a folder.
type serveProcess struct {
	operator
	*daemon
	address, data string
	admin         *client.Client
}

func startServe(t testing.TB, data string) *serveProcess {
	t.Helper()
	s := &serveProcess{address: newAddress(), data: data}
	s.t = t
	s.start()
	t.Cleanup(func() { s.stop() })
	// The server listens before it writes the token, so wait for an answer before reading it.
	run(t, program(nil, "curl", "--silent", "http://"+s.address+"/v1/boot")).exits(t, 0)
	token := strings.TrimSpace(readFile(t, data+"/admin-token"))
	s.env = []string{"KINDLING_ENDPOINT=http://" + s.address, "KINDLING_ADMIN_TOKEN=" + token}
	admin, err := client.New(client.Config{Endpoint: "http://" + s.address, Token: token})
	check(s.t, err)
	s.admin = admin
	return s
}

func (s *serveProcess) start() {
	s.t.Helper()
	cmd := program(nil, binDir+"/kindling", "serve", "--data", s.data, "--listen", s.address)
	d, err := startServer(s.address, cmd)
	check(s.t, err)
	s.daemon = d
}

// trackedMachine is one machine, and the last state that the service acknowledged for it.
type trackedMachine struct {
	name    string // A fleet's machine has none until it has checked in.
	client  *bootclient.Machine
	reached api.State
}

// advance takes the machine to the target state, or as far as the first error. It never retries, so
// each state that it records was acknowledged exactly once, and no repeat can have repaired it.
func (m *trackedMachine) advance(ctx context.Context, s *serveProcess, pointer string, target api.State) error {
	if m.name != "" {
		request := api.CreateMachineRequest{Config: []byte(ignitionConfig("3.3.0"))}
		created, err := s.admin.CreateMachine(ctx, m.name, request)
		if err != nil {
			return err
		}
		pointer = created.Pointer
	}
	var err error
	m.client, err = bootclient.New([]byte(pointer), 0)
	if err != nil {
		return err
	}
	defer m.client.HTTP.CloseIdleConnections()
	m.reached = api.StatePending
	if m.reached == target {
		return nil
	}
	if err := m.client.Fetch(ctx); err != nil {
		return err
	}
	m.reached = api.StateBooting
	if m.reached == target {
		return nil
	}
	answer, err := m.client.CheckIn(ctx)
	if err != nil {
		return err
	}
	m.name = answer.Name
	m.reached = api.StateRegistered
	return nil
}

// verifyAndCheckIn checks that a fetch agrees with what the service acknowledged, and then checks in.
func (m *trackedMachine) verifyAndCheckIn(ctx context.Context) error {
	defer m.client.HTTP.CloseIdleConnections()
	err := m.client.Fetch(ctx)
	spent := api.ReasonOf(err) == "spent"
	if m.reached == api.StateRegistered && !spent {
		return fmt.Errorf("its check-in was acknowledged, and a fetch gets %w", err)
	}
	// A booting machine's token may be spent too, if its check-in was stored and never acknowledged.
	mayBeSpent := m.reached != api.StatePending
	if err != nil && (!spent || !mayBeSpent) {
		return err
	}
	_, err = m.client.CheckIn(ctx)
	return err
}

// bootLoad boots machines from several goroutines, and keeps what the service acknowledged.
type bootLoad struct {
	server       *serveProcess
	fleetPointer string

	mu          sync.Mutex
	machines    []*trackedMachine
	interrupted int
}

// work boots machines until the first error. Even workers create their own machines, and odd ones
// use the fleet. It signals readyToKill after a check-in or an error.
func (l *bootLoad) work(t *testing.T, round, worker int, readyToKill chan<- struct{}) {
	targets := []api.State{api.StateRegistered, api.StateBooting, api.StatePending}
	for i := range 50 {
		m := &trackedMachine{}
		if worker%2 == 0 {
			m.name = fmt.Sprintf("m-%d-%d-%d", round, worker, i)
		}
		err := m.advance(t.Context(), l.server, l.fleetPointer, targets[(worker+i)%len(targets)])
		l.record(m, err)
		if m.reached == api.StateRegistered || err != nil {
			select {
			case readyToKill <- struct{}{}:
			default:
			}
		}
		if err != nil {
			if !client.IsTransient(err) {
				t.Errorf("a final error under load: %v", err)
			}
			return
		}
	}
}

func (l *bootLoad) record(m *trackedMachine, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m.reached != "" {
		l.machines = append(l.machines, m)
	}
	if err != nil {
		l.interrupted++
	}
}

func TestServeKilledAHundredTimesUnderLoad(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	request := api.ApplyFleetRequest{Config: []byte(ignitionConfig("3.3.0")), Limit: 1_000_000}
	fleet, err := s.admin.ApplyFleet(t.Context(), "f", request)
	check(t, err)

	load := &bootLoad{server: s, fleetPointer: fleet.Pointer}
	for round := range 100 {
		var workers sync.WaitGroup
		readyToKill := make(chan struct{}, 1)
		for worker := range 6 {
			workers.Go(func() { load.work(t, round, worker, readyToKill) })
		}
		<-readyToKill
		time.Sleep(rand.N(20 * time.Millisecond))
		kill(s.cmd)
		<-s.done
		workers.Wait()
		noSecrets(t, "the log", s.log())
		s.start()
	}

	for _, m := range load.machines {
		// Read the record first, because a repeated request could repair a lost write.
		if m.name != "" {
			stored, err := s.admin.Machine(t.Context(), m.name)
			check(t, err)
			lostCheckin := m.reached == api.StateRegistered && stored.State != m.reached
			lostFetch := m.reached == api.StateBooting && stored.FetchedAt == nil
			if lostCheckin || lostFetch {
				t.Errorf("%s had reached %s and is %s", m.name, m.reached, stored.State)
			}
		}
		if err := m.verifyAndCheckIn(t.Context()); err != nil {
			t.Errorf("%s, which had reached %s: %v", m.name, m.reached, err)
		}
	}
	t.Logf("%d machines, %d requests cut off", len(load.machines), load.interrupted)
	equal(t, "the kills met requests", load.interrupted >= 100, true)
	// The drain purges the machines whose creation was never acknowledged.
	s.kindling("drain", "--yes").exits(t, 0)
	left, _ := filepath.Glob(s.data + "/objects/*/*/*")
	scraps, _ := filepath.Glob(s.data + "/.kindling-tmp/*")
	equal(t, "files left", fmt.Sprint(left, scraps), "[] []")
	equal(t, "bytes left in slots", strings.Trim(readFile(t, s.data+"/objects/slots"), "\x00"), "")
}

func TestServeOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	check(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=10m"))
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	s := startServe(t, disk+"/data")
	var machines []*trackedMachine
	attempt := func(name string) error {
		m := &trackedMachine{name: name}
		err := m.advance(t.Context(), s, "", api.StateBooting)
		if m.reached != "" {
			machines = append(machines, m)
		}
		return err
	}
	check(t, attempt("before"))

	unavailable := func(err error, cause string) {
		t.Helper()
		answer, ok := errors.AsType[*api.Problem](err)
		if !ok || answer.Status != http.StatusServiceUnavailable {
			t.Fatalf("on a full disk: %v", err)
		}
		contains(t, "the cause", answer.Detail, cause)
	}

	// This leaves room for the record, but not for its bundle.
	check(t, os.WriteFile(disk+"/filler", make([]byte, 6<<20), 0o600))
	large := api.CreateMachineRequest{Config: make([]byte, 4<<20), Options: api.Options{Format: "raw"}}
	_, err := s.admin.CreateMachine(t.Context(), "large", large)
	unavailable(err, "storing machines/large/")

	err = os.WriteFile(disk+"/filler", make([]byte, 8<<20), 0o600)
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	for i := range 50 {
		unavailable(attempt(fmt.Sprint("during-", i)), "no space left")
	}
	// The journal has its room already, so a boot that is under way can end.
	_, err = machines[0].client.CheckIn(t.Context())
	check(t, err)
	machines[0].reached = api.StateRegistered

	check(t, os.Remove(disk+"/filler"))
	for _, name := range []string{"during-0", "during-49", "after"} {
		check(t, attempt(name))
	}
	for _, m := range machines {
		check(t, m.verifyAndCheckIn(t.Context()))
	}
	created, err := s.admin.CreateMachine(t.Context(), "large", large)
	check(t, err)
	fetched := s.stdoutOf("fetch", tempFile(t, created.Pointer))
	equal(t, "the size of the large config", len(fetched), len(large.Config))
	s.kindling("doctor").exits(t, 0)
}
