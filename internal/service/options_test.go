package service_test

import (
	"path/filepath"
	"testing"

	"kindling/api"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

func TestBadOptions(t *testing.T) {
	t.Parallel()
	w := New(t)
	for want, req := range map[string]api.CreateMachineRequest{
		"`ttl` must":    {TTL: api.Duration(machine.MaxTTL + 1)},
		"`window` must": {Options: api.Options{Window: api.Duration(machine.MaxWindow + 1)}},
		"`format` is":   {Options: api.Options{Format: "butane"}},
		"`proxy` must":  {Options: api.Options{Proxy: "http://a/\"\nurl = x"}},
		"has no agent":  {Options: api.Options{Format: api.FormatRaw, Proxy: "http://proxy"}},
	} {
		req.Config = plain.Config
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", req)), 400, api.ReasonInvalidRequest, want)
	}
	if left := w.Objects(""); len(left) != 0 {
		t.Errorf("refusals left %v", left)
	}
}

func TestBadIdentityOptions(t *testing.T) {
	t.Parallel()
	w := New(t)
	file := func(path, secret string) api.Options {
		return api.Options{SecretFiles: []api.SecretFile{{Path: "/etc/a", Secret: "a"}, {Path: path, Secret: secret}}}
	}
	for _, c := range []struct {
		want    string
		options api.Options
	}{
		{"absolute path", file("etc/b", "b")},
		{"absolute path", file("/etc/../b", "b")},
		{"absolute path", file("/etc/b\nfile", "b")},
		{"agent's own", file("/etc/kindling/agent", "b")},
		{"collides", file("/etc/a/b", "b")},
		{"inside the secrets folder", file("/etc/b", "../keyring.json")},
		{"inside the secrets folder", file("/etc/b", filepath.Join(w.Dir, "keyring.json"))},
		{"role's ARN", api.Options{RequireRole: "arn:aws:iam::123456789012:instance-profile/node"}},
		{"`cluster`", api.Options{Cluster: "a b"}},
		{"`scrub`", api.Options{Scrub: []string{"disk"}}},
		{"no agent", api.Options{Format: "raw", Cluster: "a"}},
	} {
		req := api.CreateMachineRequest{Config: plain.Config, Options: c.options}
		Refused(t, Err(w.Admin.CreateMachine(t.Context(), "a", req)), 400, api.ReasonInvalidRequest, c.want)
	}
	_, err := w.Admin.ApplyFleet(t.Context(), "f", fleetWith(withSecretFile))
	Refused(t, err, 400, api.ReasonInvalidRequest, "`requireRole` or `approve`")
}
