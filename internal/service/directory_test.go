package service_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/legacy/tpm2"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
)

var (
	hostKey = "ssh-ed25519 " + base64.StdEncoding.EncodeToString([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"+strings.Repeat("k", 32)))
	inProd  = api.CreateMachineRequest{Options: api.Options{Cluster: "prod"}}
)

func report(m *bootclient.Machine, name string, req api.StatusRequest) error {
	service, err := m.Client()
	if err != nil {
		return err
	}
	return Err(service.ReportStatus(context.Background(), name, m.Key, req))
}

// inPagesOfTwo makes a listing take several pages.
type inPagesOfTwo struct{ http.RoundTripper }

func (t inPagesOfTwo) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	query := r.URL.Query()
	query.Set("limit", "2")
	r.URL.RawQuery = query.Encode()
	return t.RoundTripper.RoundTrip(r)
}

// members reads a machine's own directory.
func members(m *bootclient.Machine, name string) (names []string, err error) {
	paging := &http.Client{Transport: inPagesOfTwo{m.HTTP.Transport}}
	service, err := client.New(client.Config{Endpoint: m.Pointer.Endpoint, HTTPClient: paging})
	if err != nil {
		return nil, err
	}
	directory, err := service.OwnDirectory(context.Background(), name, m.Key)
	for _, member := range directory.Members {
		names = append(names, member.Name)
	}
	return names, err
}

func TestOnlyRegisteredMachinesReadTheDirectoryOrStandInIt(t *testing.T) {
	w := New(t)
	machines := map[string]*bootclient.Machine{}
	for name, req := range map[string]api.CreateMachineRequest{
		"a": inProd, "b": inProd, "c": inProd, "revoked": inProd, "deleted": inProd, "loner": {},
		"held": {Options: api.Options{Cluster: "prod", Approve: true}}, "other": {Options: api.Options{Cluster: "prod-2"}},
	} {
		machines[name] = w.Create(name, req)
		w.Boot(machines[name])
	}
	w.Create("pending", inProd)
	Must(w.Admin.DeleteMachine(t.Context(), "deleted", api.DeleteMachineRequest{}))(t)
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
	Refused(t, Err(members(machines["revoked"], "revoked")), 410, api.ReasonRevoked)
	Refused(t, Err(members(machines["deleted"], "deleted")), 401, api.ReasonUnauthorized)
	Refused(t, Err(members(machines["held"], "held")), 403, api.ReasonForbidden, "approve")
	Refused(t, Err(members(machines["loner"], "loner")), 404, api.ReasonNotFound, "`cluster`")
	Refused(t, Err(members(machines["other"], "a")), 401, api.ReasonUnauthorized)
	Refused(t, report(machines["b"], "a", api.StatusRequest{}), 401, api.ReasonUnauthorized)
	Refused(t, report(machines["b"], "pending", api.StatusRequest{}), 401, api.ReasonUnauthorized)
}

func TestEveryReportedFieldIsValidatedAndBounded(t *testing.T) {
	w := New(t)
	m := w.Create("a", inProd)
	Check(t, m.Fetch(t.Context()))
	odd := &api.Status{Hostname: "a\nb", OS: "Debian", Addresses: []string{"::ffff:10.0.0.1", "nonsense"}}
	Must(w.Admin.CheckIn(t.Context(), api.CheckinRequest{Secret: m.Secret(), Key: m.Key, Status: odd}))(t)

	for _, bad := range []string{"a\nb", "a\rb", "\x1b[2J", "\u009b2J", "a\u202eb", "a\x00", strings.Repeat("a", 1501)} {
		for _, status := range []api.Status{
			{Hostname: bad}, {OS: bad}, {Failed: bad}, {SSHHostKey: hostKey + bad}, {Addresses: []string{"10.0.0.1" + bad}}, {Addresses: []string{"fe80::1%" + bad}},
		} {
			Refused(t, report(m, "a", api.StatusRequest{Status: status}), 400, api.ReasonInvalidRequest)
		}
	}
	for _, r := range []api.StatusRequest{
		{Status: api.Status{Hostname: `a"b`}}, {Status: api.Status{SSHHostKey: hostKey + " comment"}},
		{Status: api.Status{SSHHostKey: hostKey[:20] + "\n" + hostKey[20:]}}, {Status: api.Status{Addresses: slices.Repeat([]string{"::1"}, 17)}},
		{Status: api.Status{SSHHostKey: hostKey[:len(hostKey)-4]}}, // its type is right, and its key is cut short
		{Status: api.Status{SSHHostKey: "no-pty " + hostKey}},
		{Scrubbed: map[string]string{"filesystem": "done"}},
	} {
		Refused(t, report(m, "a", r), 400, api.ReasonInvalidRequest)
	}
	if got := w.Show("a").Reported; got.Hostname != "" || got.OS != "Debian" || !slices.Equal(got.Addresses, []string{"10.0.0.1"}) {
		t.Errorf("the check-in left %+v", got)
	}

	w.Advance(time.Hour)
	Check(t, report(m, "a", api.StatusRequest{Status: api.Status{Hostname: "b", SSHHostKey: hostKey}}))
	if got := Must(w.Admin.Directory(t.Context(), "prod"))(t).Members[0]; got.Name != "a" || got.PublicKey != hostKey || !got.LastSeenAt.Equal(w.Now()) {
		t.Errorf("got %+v", got)
	}
}

func TestReportsCauseABoundedNumberOfWrites(t *testing.T) {
	w := New(t)
	m := w.Create("a", api.CreateMachineRequest{Options: api.Options{Scrub: []string{"filesystem"}}})
	w.Boot(m)
	var err error
	calls := w.Calls(func() {
		for i := range 100 {
			scrubbed := map[string]string{"filesystem": []string{"failed", "done"}[i%2]}
			err = report(m, "a", api.StatusRequest{Status: api.Status{Failed: fmt.Sprint(i / 2)}, Scrubbed: scrubbed})
		}
	})
	Refused(t, err, 503, api.ReasonOverLimit)
	if writes := len(calls) - 100; writes != 21 {
		t.Errorf("%d writes", writes)
	}
	w.Advance(time.Minute)
	Check(t, report(m, "a", api.StatusRequest{}))
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged scrubbed scrubbed")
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
		return Err(w.Admin.BindAttestationKey(t.Context(), api.AttestationKeyRequest{Secret: secret, Public: public}))
	}
	first, second := tpmKey(t, tpm2.FlagSignerDefault), tpmKey(t, tpm2.FlagSignerDefault)
	offCurve := slices.Concat(first[:len(first)-1], []byte{^first[len(first)-1]})
	for _, bad := range [][]byte{
		nil, first[:40], offCurve, make([]byte, 2000),
		tpmKey(t, tpm2.FlagSignerDefault&^tpm2.FlagRestricted), tpmKey(t, tpm2.FlagSignerDefault|tpm2.FlagDecrypt), tpmKey(t, tpm2.FlagStorageDefault),
	} {
		Refused(t, bind(a.Secret(), bad), 400, api.ReasonInvalidRequest)
	}
	Refused(t, bind(a.Pointer.Token, first), 401, api.ReasonUnauthorized)
	Check(t, bind(a.Secret(), first))
	Check(t, bind(a.Secret(), append([]byte{0, byte(len(first))}, first...)))
	Refused(t, bind(a.Secret(), second), 409, api.ReasonConflict)
	Check(t, bind(b.Secret(), second))
	key := w.Expect("a", api.StateBooting, "created fetched attestation-key conflict").AttestationKey
	if !slices.Equal(key.Public, first) || !strings.Contains(key.PEM, "PUBLIC KEY") || w.Show("b").AttestationKey.Fingerprint == key.Fingerprint {
		t.Errorf("got %+v", key)
	}
}
