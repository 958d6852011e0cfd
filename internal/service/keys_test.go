package service_test

import (
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	"kindling/internal/fleet"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
	. "kindling/internal/testkit"
)

func TestTwoRotationsBehindAWarmFunction(t *testing.T) {
	t.Parallel()
	w := New(t)
	pointers := []string{Must(w.Admin.CreateMachine(t.Context(), "a", plain))(t).Pointer}
	Check(t, w.Machine(pointers[0]).Fetch(t.Context()))
	elsewhere := service.New(w.Config())
	for _, name := range []string{"b", "c"} {
		w.Advance(3 * time.Second)
		Must(elsewhere.Keys.Rotate(t.Context()))(t)
		pointers = append(pointers, Must(w.Admin.CreateMachine(t.Context(), name, plain))(t).Pointer)
	}
	again := Must(w.Admin.CreateMachine(t.Context(), "a", plain))(t)
	if again.Pointer != pointers[0] {
		t.Error("a rotation changed a pointer")
	}
	for _, pointer := range pointers {
		w.Boot(w.Machine(pointer))
	}
}

func TestARotationWhoseReplyIsLostAddsOneKey(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Once("swap-ring", "", func(do func() error) error {
		Check(t, do())
		return store.ErrConflict
	})
	ring := Must(w.Admin.RotateKey(t.Context()))(t)
	if len(ring.Keys) != 2 || !ring.Keys[1].Current {
		t.Errorf("got %+v", ring)
	}
}

func TestRetireAKey(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	w.Create("brief", api.CreateMachineRequest{TTL: api.Duration(time.Second)})
	old := w.Show("a").KeyID
	retire := func() error { return Err(w.Admin.RetireKey(t.Context(), old)) }
	Refused(t, retire(), 409, api.ReasonInUse, "key rotate")
	Must(w.Admin.RotateKey(t.Context()))(t)
	w.Advance(6 * time.Second)
	Refused(t, retire(), 409, api.ReasonInUse, "machine a:")
	w.Boot(m)
	Refused(t, retire(), 409, api.ReasonTooSoon)
	w.Advance(time.Minute)
	Check(t, retire())
	Refused(t, retire(), 404, api.ReasonNotFound)

	w.Advance(time.Minute)
	Refused(t, m.Fetch(t.Context()), 401, api.ReasonUnauthorized)
	Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", plain)), 409, api.ReasonExists, "retired")
	w.Boot(w.Create("a", api.CreateMachineRequest{Replace: true}))
}

func TestRetireWaitsForAFetchThatWasJustInTime(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*World) *bootclient.Machine{
		"machine": func(w *World) *bootclient.Machine {
			m := w.Create("a", api.CreateMachineRequest{TTL: api.Duration(time.Hour)})
			Must(w.Admin.RotateKey(w.T.Context()))(w.T)
			w.Advance(time.Hour - time.Second)
			return m
		},
		"fleet": func(w *World) *bootclient.Machine {
			old := w.Apply("f", edition(1))
			Must(w.Admin.RotateKey(w.T.Context()))(w.T)
			Must(w.Admin.RotateFleet(w.T.Context(), "f", withGrace(time.Second)))(w.T)
			w.Advance(time.Second - time.Millisecond)
			m := ticketed(w, old.Pointer, "")
			w.Advance(fleet.TicketLife - time.Second)
			return m
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := New(t)
			old := Must(w.Admin.Keys(t.Context()))(t).Keys[0].ID
			m := start(w)
			var err error
			w.Before("write", "machine/", func() {
				w.Advance(2 * time.Second)
				err = Err(w.Admin.RetireKey(t.Context(), old))
			})
			w.Boot(m)
			Refused(t, err, 409, api.ReasonInUse)
		})
	}
}

func TestARetirementWaitsForARingThatMayBeReadStale(t *testing.T) {
	t.Parallel()
	w := New(t)
	config := w.Config()
	config.RingLag = time.Minute
	keys := service.New(config).Keys
	oldKey := Must(keys.Rotate(t.Context()))(t)[0].ID
	w.Advance(time.Minute)
	if err := Err(keys.Retire(t.Context(), oldKey)); refusal.ReasonOf(err) != refusal.TooSoon {
		t.Errorf("got %v", err)
	}
	w.Advance(12 * time.Second)
	Must(keys.Retire(t.Context(), oldKey))(t)
}
