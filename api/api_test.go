package api_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"kindling/api"
)

func TestReasonOf(t *testing.T) {
	ours := &api.Problem{Type: api.ProblemPrefix + "spent"}
	for want, errs := range map[api.Reason][]error{
		api.ReasonSpent: {ours, fmt.Errorf("wrapped: %w", ours)},
		"":              {nil, errors.New("spent"), &api.Problem{Type: "about:blank"}, &api.Problem{Type: "spent"}},
	} {
		for _, err := range errs {
			if got := api.ReasonOf(err); got != want {
				t.Errorf("%#v: got %q, want %q", err, got, want)
			}
		}
	}
}

func TestOnlyAFaultOfTheServiceNamesItsRequest(t *testing.T) {
	for status, want := range map[int]string{404: "why", 503: "why (status 503, request R1)"} {
		if got := (&api.Problem{Status: status, Detail: "why", RequestID: "R1"}).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestHostsFiles(t *testing.T) {
	directory := api.Directory{Members: []api.Member{
		{Name: "a", Addresses: []string{"10.0.0.1", "fd00::1"}, PublicKey: "ssh-ed25519 AAAA"},
		{Name: "silent"},
	}}
	if got := directory.HostsLines(); !slices.Equal(got, []string{"10.0.0.1 a", "fd00::1 a"}) {
		t.Errorf("hosts: %q", got)
	}
	if got := directory.KnownHostsLines(); !slices.Equal(got, []string{"a ssh-ed25519 AAAA"}) {
		t.Errorf("known_hosts: %q", got)
	}
}
