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
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
)

var (
	hostKeyBlob = "\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20" + strings.Repeat("k", 32)
	hostKey     = "ssh-ed25519 " + base64.StdEncoding.EncodeToString([]byte(hostKeyBlob))
)

func report(m *bootclient.Machine, name string, req api.StatusRequest) error {
	service, err := m.Client()
	if err != nil {
		return err
	}
	return Err(service.ReportStatus(context.Background(), m.Credential(name), req))
}

func TestEveryReportedFieldIsValidatedAndBounded(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", inProd)
	Check(t, m.Fetch(t.Context()))
	odd := &api.Status{Hostname: "a\nb", OS: "Debian", Addresses: []string{"::ffff:10.0.0.1", "nonsense"}}
	Must(w.Admin.CheckIn(t.Context(), api.CheckinRequest{Secret: m.Secret(), Key: m.Key, Status: odd}))(t)

	badTexts := []string{"a\nb", "a\rb", "\x1b[2J", "\u009b2J", "a\u202eb", "a\x00", strings.Repeat("a", 1501)}
	for _, bad := range badTexts {
		for _, status := range []api.Status{
			{Hostname: bad},
			{OS: bad},
			{Failed: bad},
			{SSHHostKey: hostKey + bad},
			{Addresses: []string{"10.0.0.1" + bad}},
			{Addresses: []string{"fe80::1%" + bad}},
		} {
			Refused(t, report(m, "a", api.StatusRequest{Status: status}), 400, api.ReasonInvalidRequest)
		}
	}
	for _, r := range []api.StatusRequest{
		{Status: api.Status{Hostname: `a"b`}},
		{Status: api.Status{SSHHostKey: hostKey + " comment"}},
		{Status: api.Status{SSHHostKey: hostKey[:20] + "\n" + hostKey[20:]}},
		{Status: api.Status{Addresses: slices.Repeat([]string{"::1"}, 17)}},
		{Status: api.Status{SSHHostKey: hostKey[:len(hostKey)-4]}}, // its type is right, and its key is cut short
		{Status: api.Status{SSHHostKey: "no-pty " + hostKey}},
		{Scrubbed: map[string]string{"filesystem": "done"}},
	} {
		Refused(t, report(m, "a", r), 400, api.ReasonInvalidRequest)
	}
	kept := w.Show("a").Reported
	if kept.Hostname != "" || kept.OS != "Debian" || !slices.Equal(kept.Addresses, []string{"10.0.0.1"}) {
		t.Errorf("the check-in left %+v", kept)
	}

	w.Advance(time.Hour)
	Check(t, report(m, "a", api.StatusRequest{Status: api.Status{Hostname: "b", SSHHostKey: hostKey}}))
	got := Must(w.Admin.Directory(t.Context(), "prod"))(t).Members[0]
	if got.Name != "a" || got.PublicKey != hostKey || !got.LastSeenAt.Equal(w.Now()) {
		t.Errorf("got %+v", got)
	}
}

func TestReportsCauseABoundedNumberOfWrites(t *testing.T) {
	t.Parallel()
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
	writes := len(calls) - 100 // each report also reads the record once
	if writes != 21 {
		t.Errorf("%d writes", writes)
	}
	w.Advance(time.Minute)
	Check(t, report(m, "a", api.StatusRequest{}))
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged scrubbed scrubbed")
	copies := fmt.Sprint(Must(w.Admin.Receipt(t.Context(), "a"))(t).Copies)
	if strings.Contains(copies, "ignition.json") {
		t.Errorf("after a scrub the receipt lists %s", copies)
	}
}

func tpmKey(t *testing.T, attributes tpm2.KeyProp) []byte {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	point := Must(key.PublicKey.Bytes())(t)
	public := tpm2.Public{
		Type:       tpm2.AlgECC,
		NameAlg:    tpm2.AlgSHA256,
		Attributes: attributes,
		ECCParameters: &tpm2.ECCParams{
			Sign:    &tpm2.SigScheme{Alg: tpm2.AlgECDSA, Hash: tpm2.AlgSHA256},
			CurveID: tpm2.CurveNISTP256,
			Point:   tpm2.ECPoint{XRaw: point[1:33], YRaw: point[33:]},
		},
	}
	return Must(public.Encode())(t)
}

func TestAttestationKeyIsBoundByTheSecret(t *testing.T) {
	t.Parallel()
	w := New(t)
	a := w.Create("a", plain)
	b := w.Create("b", plain)
	Check(t, a.Fetch(t.Context()))
	w.Boot(b)
	bind := func(secret string, public []byte) error {
		return Err(w.Admin.BindAttestationKey(t.Context(), api.AttestationKeyRequest{Secret: secret, Public: public}))
	}
	first, second := tpmKey(t, tpm2.FlagSignerDefault), tpmKey(t, tpm2.FlagSignerDefault)
	offCurve := slices.Concat(first[:len(first)-1], []byte{^first[len(first)-1]})
	for _, bad := range [][]byte{
		nil, first[:40], offCurve, make([]byte, 2000),
		tpmKey(t, tpm2.FlagSignerDefault&^tpm2.FlagRestricted),
		tpmKey(t, tpm2.FlagSignerDefault|tpm2.FlagDecrypt),
		tpmKey(t, tpm2.FlagStorageDefault),
	} {
		Refused(t, bind(a.Secret(), bad), 400, api.ReasonInvalidRequest)
	}
	Refused(t, bind(a.Pointer.Token, first), 401, api.ReasonUnauthorized)
	Check(t, bind(a.Secret(), first))
	Check(t, bind(a.Secret(), append([]byte{0, byte(len(first))}, first...)))
	Refused(t, bind(a.Secret(), second), 409, api.ReasonConflict)
	Check(t, bind(b.Secret(), second))
	key := w.Expect("a", api.StateBooting, "created fetched attestation-key conflict").AttestationKey
	other := w.Show("b").AttestationKey
	isFirst := slices.Equal(key.Public, first)
	if !isFirst || !strings.Contains(key.PEM, "PUBLIC KEY") || other.Fingerprint == key.Fingerprint {
		t.Errorf("got %+v", key)
	}
}
