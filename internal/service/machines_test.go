package service_test

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
)

var plain = api.CreateMachineRequest{Config: []byte(Ignition)}

func raw(config []byte) api.CreateMachineRequest {
	return api.CreateMachineRequest{Config: config, Options: api.Options{Format: api.FormatRaw}}
}

func TestRevokeAndDelete(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	for range 2 {
		Must(w.Admin.RevokeMachine(t.Context(), "a"))(t)
	}
	Refused(t, Err(m.CheckIn(t.Context())), 410, api.ReasonRevoked)
	Refused(t, m.Fetch(t.Context()), 410, api.ReasonRevoked)
	w.Expect("a", api.StateRevoked, "created fetched revoked purged replay-refused")

	another := api.DeleteMachineRequest{ID: "other"}
	Refused(t, Err(w.Admin.DeleteMachine(t.Context(), "a", another)), 404, api.ReasonNotFound)
	Must(w.Admin.DeleteMachine(t.Context(), "a", api.DeleteMachineRequest{}))(t)
	Refused(t, Err(w.Admin.Machine(t.Context(), "a")), 404, api.ReasonNotFound)
	Refused(t, m.Fetch(t.Context()), 410, api.ReasonDeleted)

	w.Create("a", plain)
	Refused(t, m.Fetch(t.Context()), 410, api.ReasonDeleted)
	w.Expect("a", api.StatePending, "created")
}

func TestRepeatedCreate(t *testing.T) {
	t.Parallel()
	w := New(t)
	create := func(req api.CreateMachineRequest) (api.CreateMachineResponse, error) {
		return w.Admin.CreateMachine(t.Context(), "a", req)
	}
	first := Must(create(plain))(t)
	w.Advance(time.Hour)
	w.Restart()
	const byteOrderMark = "\xef\xbb\xbf"
	withDefaults := api.CreateMachineRequest{
		Config: []byte(byteOrderMark + Ignition),
		TTL:    api.Duration(machine.DefaultTTL),
	}
	again := Must(create(withDefaults))(t)
	if again.Pointer != first.Pointer {
		t.Fatal("the same input gave another pointer")
	}
	otherConfig := api.CreateMachineRequest{Config: []byte(CloudInit)}
	Refused(t, Err(create(otherConfig)), 409, api.ReasonExists, "`replace`")
	otherTTL := api.CreateMachineRequest{Config: plain.Config, TTL: api.Duration(time.Hour)}
	Refused(t, Err(create(otherTTL)), 409, api.ReasonExists)
	badReplacement := api.CreateMachineRequest{Config: []byte("{}"), Replace: true}
	Refused(t, Err(create(badReplacement)), 400, api.ReasonInvalidConfig)

	w.Boot(w.Machine(first.Pointer))
	spent := Must(create(plain))(t)
	if spent.Pointer != first.Pointer || spent.Machine.PointerWorks() {
		t.Fatalf("after check-in: %+v", spent.Machine)
	}
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")

	w.Boot(w.Create("a", api.CreateMachineRequest{Replace: true}))
	Refused(t, w.Machine(first.Pointer).Fetch(t.Context()), 410, api.ReasonDeleted)
}

func TestSizeLimit(t *testing.T) {
	t.Parallel()
	w := New(t)
	config := make([]byte, provisioner.MaxConfig+1)
	Must(rand.Read(config))(t)
	m := w.Create("a", raw(config[1:]))
	w.Boot(m)
	if !bytes.Equal(m.Contents.Config, config[1:]) {
		t.Error("the config at the limit came back changed")
	}
	for _, over := range [][]byte{config, slices.Repeat(config, 10)} {
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "b", raw(over))), 413, api.ReasonTooLarge, "4 MiB")
	}
}
