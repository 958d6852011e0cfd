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

// served is `kindling serve` on a folder.
type served struct {
	operator
	*daemon
	address, data string
	admin         *client.Client
}

func startServe(t testing.TB, data string) *served {
	t.Helper()
	s := &served{address: newAddress(), data: data}
	s.t = t
	s.start()
	t.Cleanup(func() { s.stop() })
	// It listens before it writes the token, and answers after.
	run(t, program(nil, "curl", "--silent", "http://"+s.address+"/v1/boot")).exits(t, 0)
	token := strings.TrimSpace(readFile(t, data+"/admin-token"))
	s.env = []string{"KINDLING_ENDPOINT=http://" + s.address, "KINDLING_ADMIN_TOKEN=" + token}
	admin, err := client.New(client.Config{Endpoint: "http://" + s.address, Token: token})
	check(s.t, err)
	s.admin = admin
	return s
}

func (s *served) start() {
	s.t.Helper()
	var err error
	s.daemon, err = launch(s.address, program(nil, binDir+"/kindling", "serve", "--data", s.data, "--listen", s.address))
	check(s.t, err)
}

// life is one machine, and the last thing that the service acknowledged of it.
type life struct {
	name    string // empty for a fleet's, until it has checked in
	machine *bootclient.Machine
	reached api.State
}

// live goes as far as it is told to, or until the first error. It never retries, so whatever it
// notes was acknowledged exactly once, and cannot have been mended by a repeat.
func (l *life) live(ctx context.Context, s *served, pointer string, until api.State) error {
	if l.name != "" {
		created, err := s.admin.CreateMachine(ctx, l.name, api.CreateMachineRequest{Config: []byte(ignitionConfig("3.3.0"))})
		if err != nil {
			return err
		}
		pointer = created.Pointer
	}
	var err error
	if l.machine, err = bootclient.New([]byte(pointer), 0); err != nil {
		return err
	}
	defer l.machine.HTTP.CloseIdleConnections()
	if l.reached = api.StatePending; until == l.reached {
		return nil
	}
	if err := l.machine.Fetch(ctx); err != nil {
		return err
	}
	if l.reached = api.StateBooting; until == l.reached {
		return nil
	}
	answer, err := l.machine.CheckIn(ctx)
	if err == nil {
		l.name, l.reached = answer.Name, api.StateRegistered
	}
	return err
}

// finish holds the service to what it acknowledged, and takes the machine to its end.
func (l *life) finish(ctx context.Context) error {
	defer l.machine.HTTP.CloseIdleConnections()
	err := l.machine.Fetch(ctx)
	switch spent := api.ReasonOf(err) == "spent"; {
	case l.reached == api.StateRegistered && !spent:
		return fmt.Errorf("its check-in was acknowledged, and a fetch gets %w", err)
	case err != nil && (!spent || l.reached == api.StatePending): // a check-in may have been stored unacknowledged
		return err
	}
	_, err = l.machine.CheckIn(ctx)
	return err
}

func TestServeKilledAHundredTimesUnderLoad(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	fleet, err := s.admin.ApplyFleet(t.Context(), "f", api.ApplyFleetRequest{Config: []byte(ignitionConfig("3.3.0")), Limit: 1_000_000})
	check(t, err)

	var mu sync.Mutex
	var lives []*life
	interrupted := 0
	for round := range 100 {
		var workers sync.WaitGroup
		warm := make(chan struct{}, 1)
		for worker := range 6 {
			workers.Go(func() {
				for i := range 50 {
					l := &life{}
					if worker%2 == 0 {
						l.name = fmt.Sprintf("m-%d-%d-%d", round, worker, i)
					}
					err := l.live(t.Context(), s, fleet.Pointer, []api.State{api.StateRegistered, api.StateBooting, api.StatePending}[(worker+i)%3])
					mu.Lock()
					if l.reached != "" {
						lives = append(lives, l)
					}
					if err != nil {
						interrupted++
					}
					mu.Unlock()
					if l.reached == api.StateRegistered || err != nil {
						select {
						case warm <- struct{}{}:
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
			})
		}
		<-warm
		time.Sleep(rand.N(20 * time.Millisecond))
		kill(s.cmd)
		<-s.done
		workers.Wait()
		noSecrets(t, "the log", s.log())
		s.start()
	}

	for _, l := range lives {
		if l.name != "" { // what was acknowledged stands before anything is repeated
			m, err := s.admin.Machine(t.Context(), l.name)
			check(t, err)
			if l.reached == api.StateRegistered && m.State != l.reached || l.reached == api.StateBooting && m.FetchedAt == nil {
				t.Errorf("%s had reached %s and is %s", l.name, l.reached, m.State)
			}
		}
		if err := l.finish(t.Context()); err != nil {
			t.Errorf("%s, which had reached %s: %v", l.name, l.reached, err)
		}
	}
	t.Logf("%d machines, %d requests cut off", len(lives), interrupted)
	equal(t, "the kills met requests", interrupted >= 100, true)
	s.kindling("drain", "--yes").exits(t, 0) // creates that were never acknowledged
	left, _ := filepath.Glob(s.data + "/objects/*/*/*")
	scraps, _ := filepath.Glob(s.data + "/.kindling-tmp/*")
	equal(t, "files left", fmt.Sprint(left, scraps), "[] []")
}

func TestServeOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	check(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=8m"))
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	s := startServe(t, disk+"/data")
	var lives []*life
	attempt := func(name string) error {
		l := &life{name: name}
		err := l.live(t.Context(), s, "", api.StateBooting)
		if l.reached != "" {
			lives = append(lives, l)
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

	// Room for the record, and not for its bundle.
	check(t, os.WriteFile(disk+"/filler", make([]byte, 6<<20), 0o600))
	large := api.CreateMachineRequest{Config: make([]byte, 4<<20), Options: api.Options{Format: "raw"}}
	_, err := s.admin.CreateMachine(t.Context(), "large", large)
	unavailable(err, "storing machines/large/")

	if err := os.WriteFile(disk+"/filler", make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	for i := range 50 {
		unavailable(attempt(fmt.Sprint("during-", i)), "no space left")
	}
	_, err = lives[0].machine.CheckIn(t.Context())
	unavailable(err, "try again")

	check(t, os.Remove(disk+"/filler"))
	for _, name := range []string{"during-0", "during-49", "after"} {
		check(t, attempt(name))
	}
	for _, l := range lives {
		check(t, l.finish(t.Context()))
	}
	created, err := s.admin.CreateMachine(t.Context(), "large", large)
	check(t, err)
	equal(t, "the size of the large config", len(s.kindling("fetch", tempFile(t, created.Pointer)).exits(t, 0).stdout), len(large.Config))
	s.kindling("doctor").exits(t, 0)
}
