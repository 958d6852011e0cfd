package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kindling/api"
	. "kindling/internal/testkit"
)

func TestDirectoryAndReportedStatus(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGtra2tra2tra2tra2tra2tra2tra2tra2tra2tra2tr"
	w := New(t)
	s := shellFor(w)
	s.run(0, "cluster set prod --ca-fingerprint sha256:ab12")
	s.run(2, "cluster set prod --ca-fingerprint", "a\nb")
	for name, status := range map[string]api.Status{
		"a": {Hostname: "b", Addresses: []string{"10.0.0.1", "fd00::1"}, SSHHostKey: key, Failed: `kubeadm said "no" $(x)`}, "b": {},
	} {
		m := w.Machine(s.pipe(Ignition).run(0, "machine create --config - --cluster prod", name).stdout)
		w.Boot(m)
		Must(w.Admin.ReportStatus(t.Context(), name, m.Key, api.StatusRequest{Status: status}))(t)
	}
	for format, want := range map[string]string{"hosts": "10.0.0.1 a\nfd00::1 a\n", "known_hosts": "a " + key + "\n"} {
		if got := s.run(0, "directory prod --format", format).stdout; got != want {
			t.Errorf("%s: %q", format, got)
		}
	}
	if got := asJSON[api.Directory](s, "directory prod"); got.CAFingerprint != "sha256:ab12" || len(got.Members) != 2 {
		t.Errorf("got %+v", got)
	}
	s.run(2, "directory prod --format csv")
	Contains(t, s.run(0, "machine list --cluster prod").stdout, `reports failed: kubeadm said "no" $(x)`)
	Contains(t, s.run(0, "machine show a").stdout, "not verified", "10.0.0.1 fd00::1")
}

func TestWaitForSecretFiles(t *testing.T) {
	w := New(t)
	s := shellFor(w)
	m := w.Machine(s.pipe(Ignition).run(0, "machine create a --config - --secret-file /etc/a=a=b").stdout)
	Check(t, m.Fetch(t.Context()))
	w.Advance(time.Hour)
	Must(m.CheckIn(t.Context()))(t)
	Contains(t, s.run(6, "machine wait a").stderr, "after the window")
	Contains(t, s.run(0, "machine show a").stdout, "Secret files: withheld", "/etc/a  a=b")
	Contains(t, s.run(0, "machine delete a --release-instance").stderr, "released: none")
	s.run(1, "machine delete a --release-instance")
}

func TestServeReadsSecretsFromAFolderAndRefusesRoles(t *testing.T) {
	secrets, parent := t.TempDir(), t.TempDir()
	Check(t, os.WriteFile(filepath.Join(secrets, "token"), []byte("value"), 0o600))
	s, _ := serve(t, t.TempDir(), "--secrets", secrets)
	pointer := s.pipe(Ignition).run(0, "machine create a --config - --secret-file /etc/token=token").stdout
	if got := asJSON[struct{ Checkin api.CheckinResponse }](s.pipe(pointer), "fetch - --checkin").Checkin; string(got.Files[0].Contents) != "value" {
		t.Errorf("got %+v", got)
	}
	Contains(t, s.pipe(Ignition).run(2, "machine create b --config - --require-role arn:aws:iam::123456789012:role/node").stderr, "API Gateway", "--approve")
	if got := s.run(1, "serve --listen 127.0.0.1:0 --secrets", parent, "--data", filepath.Join(parent, "data")).stderr; !strings.Contains(got, "signing keys") {
		t.Error(got)
	}
}
