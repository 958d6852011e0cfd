package service_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/legacy/tpm2"

	"kindling/api"
	"kindling/client"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	. "kindling/internal/testkit"
)

var (
	hostKey = "ssh-ed25519 " + base64.StdEncoding.EncodeToString([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"+strings.Repeat("k", 32)))
	inProd  = api.CreateMachine{Options: api.Options{Cluster: "prod"}}
)

func report(m *client.Machine, name string, r machine.Report) error {
	return m.Call(context.Background(), "PUT", "/v1/status", name+"/"+m.Key, r, &machine.Reported{})
}

// members reads a machine's directory in pages of two.
func members(m *client.Machine, name string) (names []string, err error) {
	for page := (api.Directory{Next: "0"}); page.Next != "" && err == nil; {
		path := "/v1/directory?limit=2&cursor=" + page.Next
		page = api.Directory{}
		err = m.Call(context.Background(), "GET", path, name+"/"+m.Key, nil, &page)
		for _, member := range page.Members {
			names = append(names, member.Name)
		}
	}
	return names, err
}

func TestOnlyRegisteredMachinesReadTheDirectoryOrStandInIt(t *testing.T) {
	w := New(t)
	machines := map[string]*client.Machine{}
	for name, req := range map[string]api.CreateMachine{
		"a": inProd, "b": inProd, "c": inProd, "revoked": inProd, "deleted": inProd, "loner": {},
		"held": {Options: api.Options{Cluster: "prod", Approve: true}}, "other": {Options: api.Options{Cluster: "prod-2"}},
	} {
		machines[name] = w.Create(name, req)
		w.Boot(machines[name])
	}
	w.Create("pending", inProd)
	Must(w.Admin.DeleteMachine(t.Context(), "deleted", api.DeleteMachine{}))(t)
	w.Once("group", "", func(do func() error) error { // an index that lags
		defer func() { Must(w.Admin.RevokeMachine(t.Context(), "revoked"))(t) }()
		return do()
	})
	if got := Must(w.Admin.Directory(t.Context(), "prod"))(t).Members; len(got) != 3 {
		t.Errorf("the operator sees %+v", got)
	}
	if got := Must(members(machines["b"], "b"))(t); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("b sees %v", got)
	}
	w.Once("group", "", func(func() error) error { return nil }) // one that has nobody yet
	if got := Must(members(machines["b"], "b"))(t); !slices.Equal(got, []string{"b"}) {
		t.Errorf("b sees %v", got)
	}
	Refused(t, Err(members(machines["revoked"], "revoked")), 410, refusal.Revoked)
	Refused(t, Err(members(machines["deleted"], "deleted")), 401, refusal.Unauthorized)
	Refused(t, Err(members(machines["held"], "held")), 403, refusal.Forbidden, "approve")
	Refused(t, Err(members(machines["loner"], "loner")), 404, refusal.NotFound, "--cluster")
	Refused(t, Err(members(machines["other"], "a")), 401, refusal.Unauthorized)
	Refused(t, report(machines["b"], "a", machine.Report{}), 401, refusal.Unauthorized)
	Refused(t, report(machines["b"], "pending", machine.Report{}), 401, refusal.Unauthorized)
}

func TestEveryReportedFieldIsValidatedAndBounded(t *testing.T) {
	w := New(t)
	m := w.Create("a", inProd)
	Check(t, m.Fetch(t.Context()))
	odd := &machine.Status{Hostname: "a\nb", OS: "Debian", Addresses: []string{"::ffff:10.0.0.1", "nonsense"}}
	Check(t, m.Call(t.Context(), "POST", "/v1/checkin", "", api.Checkin{Secret: m.Secret(), Key: m.Key, Status: odd}, &api.CheckedIn{}))

	for _, bad := range []string{"a\nb", "a\rb", "\x1b[2J", "\u009b2J", "a\u202eb", "a\x00", strings.Repeat("a", 1501)} {
		for _, status := range []machine.Status{
			{Hostname: bad}, {OS: bad}, {Failed: bad}, {SSHHostKey: hostKey + bad}, {Addresses: []string{"10.0.0.1" + bad}}, {Addresses: []string{"fe80::1%" + bad}},
		} {
			Refused(t, report(m, "a", machine.Report{Status: status}), 400, refusal.InvalidRequest)
		}
	}
	for _, r := range []machine.Report{
		{Status: machine.Status{Hostname: `a"b`}}, {Status: machine.Status{SSHHostKey: hostKey + " comment"}},
		{Status: machine.Status{SSHHostKey: hostKey[:20] + "\n" + hostKey[20:]}}, {Status: machine.Status{Addresses: slices.Repeat([]string{"::1"}, 17)}},
		{Scrubbed: map[string]string{"filesystem": "done"}},
	} {
		Refused(t, report(m, "a", r), 400, refusal.InvalidRequest)
	}
	if got := w.Show("a").Reported; got.Hostname != "" || got.OS != "Debian" || !slices.Equal(got.Addresses, []string{"10.0.0.1"}) {
		t.Errorf("the check-in left %+v", got)
	}

	w.Advance(time.Hour)
	Check(t, report(m, "a", machine.Report{Status: machine.Status{Hostname: "b", SSHHostKey: hostKey}}))
	if got := Must(w.Admin.Directory(t.Context(), "prod"))(t).Members[0]; got.Name != "a" || got.PublicKey != hostKey || !got.LastSeenAt.Equal(w.Now()) {
		t.Errorf("got %+v", got)
	}
}

func TestReportsCauseABoundedNumberOfWrites(t *testing.T) {
	w := New(t)
	m := w.Create("a", api.CreateMachine{Options: api.Options{Scrub: []string{"filesystem"}}})
	w.Boot(m)
	var err error
	calls := w.Calls(func() {
		for i := range 100 {
			scrubbed := map[string]string{"filesystem": []string{"failed", "done"}[i%2]}
			err = report(m, "a", machine.Report{Status: machine.Status{Failed: fmt.Sprint(i / 2)}, Scrubbed: scrubbed})
		}
	})
	Refused(t, err, 503, refusal.OverLimit)
	if writes := len(calls) - 100; writes != 21 {
		t.Errorf("%d writes", writes)
	}
	w.Advance(time.Minute)
	Check(t, report(m, "a", machine.Report{}))
	w.Expect("a", machine.Registered, "created fetched checked-in purged scrubbed scrubbed")
	if copies := fmt.Sprint(Must(w.Admin.Receipt(t.Context(), "a"))(t).Copies); strings.Contains(copies, "ignition.json") {
		t.Errorf("after a scrub the receipt lists %s", copies)
	}
}

func tpmKey(t *testing.T, attributes tpm2.KeyProp) []byte {
	point := Must(Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t).PublicKey.Bytes())(t)
	return Must(tpm2.Public{Type: tpm2.AlgECC, NameAlg: tpm2.AlgSHA256, Attributes: attributes, ECCParameters: &tpm2.ECCParams{
		Sign: &tpm2.SigScheme{Alg: tpm2.AlgECDSA, Hash: tpm2.AlgSHA256}, CurveID: tpm2.CurveNISTP256, Point: tpm2.ECPoint{XRaw: point[1:33], YRaw: point[33:]},
	}}.Encode())(t)
}

func TestAttestationKeyIsBoundByTheSecret(t *testing.T) {
	w := New(t)
	a, b := w.Create("a", plain), w.Create("b", plain)
	Check(t, a.Fetch(t.Context()))
	w.Boot(b)
	bind := func(secret string, public []byte) error {
		return a.Call(t.Context(), "PUT", "/v1/attestation-key", "", api.BindKey{Secret: secret, Public: public}, &machine.AttestationKey{})
	}
	first, second := tpmKey(t, tpm2.FlagSignerDefault), tpmKey(t, tpm2.FlagSignerDefault)
	offCurve := slices.Concat(first[:len(first)-1], []byte{^first[len(first)-1]})
	for _, bad := range [][]byte{
		nil, first[:40], offCurve, make([]byte, 2000),
		tpmKey(t, tpm2.FlagSignerDefault&^tpm2.FlagRestricted), tpmKey(t, tpm2.FlagSignerDefault|tpm2.FlagDecrypt), tpmKey(t, tpm2.FlagStorageDefault),
	} {
		Refused(t, bind(a.Secret(), bad), 400, refusal.InvalidRequest)
	}
	Refused(t, bind(a.Pointer.Token, first), 401, refusal.Unauthorized)
	Check(t, bind(a.Secret(), first))
	Check(t, bind(a.Secret(), append([]byte{0, byte(len(first))}, first...)))
	Refused(t, bind(a.Secret(), second), 409, refusal.Conflict)
	Check(t, bind(b.Secret(), second))
	key := w.Expect("a", machine.Booting, "created fetched attestation-key conflict").AttestationKey
	if !slices.Equal(key.Public, first) || !strings.Contains(key.PEM, "PUBLIC KEY") || w.Show("b").AttestationKey.Fingerprint == key.Fingerprint {
		t.Errorf("got %+v", key)
	}
}
