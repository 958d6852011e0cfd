package storetest

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/validate"
)

// serviceCases race the real service on the stores.
var serviceCases = []contractCase{
	{"racing creates give one pointer", racingCreates},
	{"the first of racing machine keys wins", racingCheckins},
	{"racing rotations all keep their keys", racingRotations},
	{"64 uses of one ticket make one record", racingTicket},
	{"200 racing machines never pass a limit of 50", racingLimit},
	{"a revoke among fetches and sweeps leaves no bundle", racingRevoke},
}

var (
	caller  = service.Caller{Identity: "contract", Endpoint: "https://kindling.example.com"}
	request = service.CreateRequest{Name: "a", Config: []byte("#cloud-config\nhostname: contract\n")}
)

func newService(s Stores) *service.Service {
	now := time.Now() // stopped, so that no case straddles two hours of a limit
	return service.New(service.Config{
		Records: s.Records, Objects: s.Objects, Ring: s.Ring, Validate: validate.Validate,
		Now: func() time.Time { return now }, Random: rand.Reader, Workers: 4, Log: slog.New(slog.DiscardHandler),
	})
}

func refused(reason refusal.Reason) func(error) bool {
	return func(err error) bool { return refusal.ReasonOf(err) == reason }
}

func bootRequest(t *testing.T, pointer string) service.BootRequest {
	return service.BootRequest{Token: must(provisioner.ParsePointer([]byte(pointer)))(t).Token}
}

func bundles(t *testing.T, s Stores) []string {
	return pages(t, store.Query{Prefix: machine.BundlePrefix, Limit: 200}, func(q store.Query) ([]string, string, error) {
		return s.Objects.List(t.Context(), q)
	})
}

func create(t *testing.T, svc *service.Service) service.BootRequest {
	created, err := svc.Machines.Create(t.Context(), caller, request)
	check(t, err)
	return bootRequest(t, created.Pointer)
}

func racingCreates(t *testing.T, s Stores) {
	svc := newService(s)
	var mu sync.Mutex
	pointers, made := map[string]bool{}, 0
	race(t, 12, nil, func(int) error {
		created, err := svc.Machines.Create(t.Context(), caller, request)
		mu.Lock()
		defer mu.Unlock()
		pointers[created.Pointer] = true
		if created.IsNew {
			made++
		}
		return err
	})
	if stored := bundles(t, s); len(pointers) != 1 || made != 1 || len(stored) != 1 {
		t.Errorf("%d pointers, %d answers of new, bundles %v", len(pointers), made, stored)
	}
}

func racingCheckins(t *testing.T, s Stores) {
	svc := newService(s)
	_, body := download(t.Context(), t, must(svc.Boots.Boot(t.Context(), create(t, svc)))(t).Location)
	secret := must(provisioner.For(machine.CloudInit).OpenBundle([]byte(body)))(t).Files.Secret()
	wins := race(t, 16, refused(refusal.Conflict), func(i int) error {
		_, err := svc.Checkins.CheckIn(t.Context(), caller, service.CheckinRequest{Secret: secret, Key: strings.Repeat(fmt.Sprintf("%x", i/2), 64)})
		return err
	})
	if m := must(svc.Machines.Get(t.Context(), "a"))(t); wins != 2 || m.State != machine.Registered || !m.IsPurged() || len(bundles(t, s)) != 0 {
		t.Errorf("%d check-ins succeeded, want the two with one key: %+v", wins, m)
	}
}

func racingRevoke(t *testing.T, s Stores) {
	svc := newService(s)
	boot := create(t, svc)
	race(t, 12, refused(refusal.Revoked), func(i int) (err error) {
		switch {
		case i == 6:
			_, err = svc.Machines.Revoke(t.Context(), caller, "a")
		case i%4 == 0:
			_, err = svc.Purger.Sweep(t.Context())
		default:
			_, err = svc.Boots.Boot(t.Context(), boot)
		}
		return err
	})
	_, err := svc.Boots.Boot(t.Context(), boot)
	if m := must(svc.Machines.Get(t.Context(), "a"))(t); !refused(refusal.Revoked)(err) || !m.IsPurged() || len(bundles(t, s)) != 0 {
		t.Errorf("a fetch got %v from %+v", err, m)
	}
}

func racingRotations(t *testing.T, s Stores) {
	boot := create(t, newService(s))
	race(t, 4, nil, func(int) error {
		_, err := newService(s).Keys.Rotate(t.Context())
		return err
	})
	if ring := must(newService(s).Keys.List(t.Context()))(t); len(ring) != 5 {
		t.Errorf("the ring is %+v", ring)
	}
	must(newService(s).Boots.Boot(t.Context(), boot))(t)
}

func tickets(t *testing.T, svc *service.Service, limit, n int) (all []service.BootRequest) {
	applied, err := svc.Fleets.Apply(t.Context(), caller, service.ApplyRequest{Name: "f", Config: request.Config, Limit: limit})
	check(t, err)
	for range n {
		all = append(all, bootRequest(t, must(svc.Boots.Boot(t.Context(), bootRequest(t, applied.Pointer)))(t).Pointer))
	}
	return all
}

func expectMembers(t *testing.T, s Stores, svc *service.Service, n int) {
	t.Helper()
	_, got, err := svc.Fleets.Get(t.Context(), "f")
	check(t, err)
	if got.Machines[machine.Booting] != n || len(bundles(t, s)) != n {
		t.Errorf("%d bundles and %+v, want %d machines", len(bundles(t, s)), got, n)
	}
}

func racingTicket(t *testing.T, s Stores) {
	svc := newService(s)
	ticket := tickets(t, svc, 100, 1)[0]
	race(t, 64, nil, func(int) error {
		answer, err := svc.Boots.Boot(t.Context(), ticket)
		if err != nil {
			return err
		}
		_, body := download(t.Context(), t, answer.Location)
		_, err = provisioner.For(machine.CloudInit).OpenBundle([]byte(body))
		return err
	})
	expectMembers(t, s, svc, 1)
}

func racingLimit(t *testing.T, s Stores) {
	svc := newService(s)
	all := tickets(t, svc, 50, 200)
	if wins := race(t, len(all), refused(refusal.OverLimit), func(i int) error {
		_, err := svc.Boots.Boot(t.Context(), all[i])
		return err
	}); wins != 50 {
		t.Errorf("%d machines were served", wins)
	}
	expectMembers(t, s, svc, 50)
}
