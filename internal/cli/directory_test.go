package cli_test

import (
	"testing"

	"kindling/api"
	. "kindling/internal/testkit"
)

func TestDirectoryAndReportedStatus(t *testing.T) {
	t.Parallel()
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGtra2tra2tra2tra2tra2tra2tra2tra2tra2tra2tr"
	w := New(t)
	s := shellFor(w)
	s.run(0, "cluster set prod --ca-fingerprint sha256:ab12")
	s.run(2, "cluster set prod --ca-fingerprint", "a\nb")
	for name, status := range map[string]api.Status{
		"a": {
			Hostname:   "b",
			Addresses:  []string{"10.0.0.1", "fd00::1"},
			SSHHostKey: key,
			Failed:     `kubeadm said "no" $(x)`,
		},
		"b": {},
	} {
		m := w.Machine(s.pipe(Ignition).run(0, "machine create --config - --cluster prod", name).stdout)
		w.Boot(m)
		Must(w.Admin.ReportStatus(t.Context(), m.Credential(name), api.StatusRequest{Status: status}))(t)
	}
	for format, want := range map[string]string{"hosts": "10.0.0.1 a\nfd00::1 a\n", "known_hosts": "a " + key + "\n"} {
		if got := s.run(0, "directory prod --format", format).stdout; got != want {
			t.Errorf("%s: %q", format, got)
		}
	}
	if got := runJSON[api.Directory](s, "directory prod"); got.CAFingerprint != "sha256:ab12" || len(got.Members) != 2 {
		t.Errorf("got %+v", got)
	}
	s.run(2, "directory prod --format csv")
	Contains(t, s.run(0, "machine list --cluster prod").stdout, `reports failed: kubeadm said "no" $(x)`)
	Contains(t, s.run(0, "machine show a").stdout, "not verified", "10.0.0.1 fd00::1")
}
