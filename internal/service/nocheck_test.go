package service_test

import (
	"testing"

	"kindling/api"
	"kindling/internal/bootclient"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
)

func TestNoCheckDeliversAConfigThatTheChecksRefuse(t *testing.T) {
	t.Parallel()
	for config, format := range map[string]string{
		CloudInit + "runcmd: [\n": "",
		`{"ignition":{"version":"3.3.0"},"storage":{"files":[{"path":"relative"}]}}`: "",
		"not JSON at all": api.FormatIgnition,
		"no first line":   api.FormatCloudInit,
	} {
		w := New(t)
		create := api.CreateMachineRequest{Config: []byte(config), Options: api.Options{Format: format}}
		apply := api.ApplyFleetRequest{Config: create.Config, FleetOptions: api.FleetOptions{Options: create.Options}}
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", create)), 400, api.ReasonInvalidConfig)
		Refused(t, Err(w.Admin.ApplyFleet(t.Context(), "f", apply)), 400, api.ReasonInvalidConfig)

		create.NoCheck = true
		apply.NoCheck = true
		for _, m := range []*bootclient.Machine{w.Create("a", create), w.Machine(w.Apply("f", apply).Pointer)} {
			w.Boot(m)
			if string(m.Contents.Config) != config {
				t.Errorf("%q arrived as %q", config, m.Contents.Config)
			}
		}
	}
}

func TestNoCheckIsNoPartOfTheInput(t *testing.T) {
	t.Parallel()
	for _, config := range []string{Ignition, CloudInit} {
		w := New(t)
		checked := w.Create("a", api.CreateMachineRequest{Config: []byte(config)})
		unchecked := w.Create("a", api.CreateMachineRequest{Config: []byte(config), NoCheck: true})
		if checked.Pointer.Token != unchecked.Pointer.Token {
			t.Error("the machine got another pointer")
		}
		w.Apply("f", api.ApplyFleetRequest{Config: []byte(config), NoCheck: true})
		if got := w.Apply("f", api.ApplyFleetRequest{Config: []byte(config)}); got.Revision != 1 {
			t.Errorf("the fleet is at revision %d", got.Revision)
		}
	}
}

func TestNoCheckStillRefusesAPointerALargeConfigAndAWrongOption(t *testing.T) {
	t.Parallel()
	w := New(t)
	create := func(config []byte, options api.Options) error {
		request := api.CreateMachineRequest{Config: config, Options: options, NoCheck: true}
		return Err(w.Admin.CreateMachine(t.Context(), "a", request))
	}
	pointer := w.Apply("f", api.ApplyFleetRequest{}).Pointer
	Refused(t, create([]byte(pointer), api.Options{}), 400, api.ReasonInvalidConfig, "pointer")
	Refused(t, create(make([]byte, provisioner.MaxConfig+1), api.Options{}), 413, api.ReasonTooLarge)
	Refused(t, create([]byte(Ignition), api.Options{Scrub: []string{"nowhere"}}), 400, api.ReasonInvalidRequest)
}
