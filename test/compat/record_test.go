package compat

import (
	"encoding/json"
	"encoding/pem"
	"flag"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/machine"
	"kindling/internal/service"
	"kindling/internal/store"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/awstest"
)

var record = flag.String("record", "", "record this build as a new folder of testdata")

const (
	role     = "arn:aws:iam::123456789012:role/node"
	instance = "i-0123456789abcdef0"
	node     = "arn:aws:sts::123456789012:assumed-role/node/" + instance
)

var kinds = []store.Kind{"machine", "fleet", "counter", "latch", "cluster", "heartbeat"}

func items(w *World) (all []store.Item) {
	for _, kind := range kinds {
		page, _, err := w.Folder.Records.List(w.T.Context(), kind, store.Query{Limit: 1000})
		if err != nil || len(page) == 0 {
			w.T.Fatalf("no %s items: %v", kind, err)
		}
		all = append(all, page...)
	}
	return all
}

// TestRecord makes a recording every time, so that the recorder cannot rot, and keeps it if asked.
func TestRecord(t *testing.T) {
	dir := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(dir, "keyring.json"), []byte(awstest.Ring), 0o600))
	w := Open(t, dir, time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
	r := &recorder{World: w, operator: w.ClientAs(service.Caller{Identity: "operator", Endpoint: "http://" + Address}), Release: Release{
		Creates: map[string]api.CreateMachineRequest{}, Applies: map[string]api.ApplyFleetRequest{},
		Pointers: map[string]string{}, Dead: map[string]string{}, Checkins: map[string]api.CheckinRequest{},
	}}
	Check(t, os.WriteFile(filepath.Join(dir, "secrets", "token"), []byte(Marker), 0o600))
	r.pointers()
	Must(w.Admin.RotateKey(t.Context()))(t)
	r.lives()
	r.fleets()
	w.Sweep()

	r.Release.Now = w.Now()
	r.Release.Machines, r.Release.Fleets = w.Machines(api.MachineFilter{}), w.Fleets()
	for _, item := range items(w) {
		r.Items = append(r.Items, putItem(t, item))
	}
	if *record != "" {
		folder := filepath.Join("testdata", *record)
		Check(t, os.CopyFS(filepath.Join(folder, "data"), os.DirFS(dir))) // which refuses to overwrite
		Check(t, os.WriteFile(filepath.Join(folder, "release.json"), append(Must(json.MarshalIndent(r.Release, "", " "))(t), '\n'), 0o600))
	}
}

type recorder struct {
	*World
	Release
	operator *client.Client
}

func (r *recorder) create(name string, req api.CreateMachineRequest) string {
	created, err := r.operator.CreateMachine(r.T.Context(), name, req)
	Check(r.T, err)
	return created.Pointer
}

func spec(version string) []byte { return []byte(strings.Replace(Ignition, "3.3.0", version, 1)) }

func certificate() string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// pointers leaves a pending machine for each form of pointer and bundle.
func (r *recorder) pointers() {
	files := []api.SecretFile{{Path: "/etc/token", Secret: "token"}}
	r.Creates = map[string]api.CreateMachineRequest{
		"ignition-3.3": {Config: spec("3.3.0"), Options: api.Options{Cluster: "prod", SecretFiles: files, Scrub: []string{"filesystem"}}},
		"ignition-3.0": {Config: spec("3.0.0"), TTL: api.Duration(machine.MaxTTL)},
		"spec-2.0":     {Config: []byte(`{"ignition":{"version":"2.0.0"}}`)},
		"spec-2.3":     {Config: []byte(`{"ignition":{"version":"2.3.0"}}`)},
		"proxied": {Config: spec("3.3.0"), Options: api.Options{
			Proxy: "http://proxy.example:3128", NoProxy: []string{".internal"}, CA: certificate(), TPM: true, Approve: true,
		}},
		"cloud-init-plain": {Config: []byte(CloudInit)},
		"cloud-init-mime": {Config: []byte("Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n--b\nContent-Type: text/cloud-config\n\n" +
			CloudInit + "\n--b--\n")},
		"raw": {Config: []byte(Marker), Options: api.Options{Format: api.FormatRaw}},
	}
	for name, req := range r.Creates {
		r.Pointers[name] = r.create(name, req)
	}
}

// lives leaves a machine in every other state.
func (r *recorder) lives() {
	ctx, t := r.T.Context(), r.T
	config := []byte(Ignition)
	r.Dead["a machine that is expired"] = r.create("expired", api.CreateMachineRequest{Config: config, TTL: api.Duration(time.Second)})
	Check(t, Machine(r.World, r.create("delivered", api.CreateMachineRequest{Config: config, Options: api.Options{Format: api.FormatRaw, Window: api.Duration(time.Second)}})).Fetch(ctx))
	r.Advance(time.Minute)
	r.Dead["a machine that is revoked"] = r.create("revoked", api.CreateMachineRequest{Config: config})
	Must(r.Admin.RevokeMachine(ctx, "revoked"))(t)
	r.Dead["a machine that is deleted"] = r.create("deleted", api.CreateMachineRequest{Config: config})
	Must(r.Admin.DeleteMachine(ctx, "deleted", api.DeleteMachineRequest{}))(t)
	r.Boot(Machine(r.World, r.create("unapproved", api.CreateMachineRequest{Config: config, Options: api.Options{Approve: true}})))
	Must(r.Admin.SetCluster(ctx, "prod", api.SetClusterRequest{CAFingerprint: new("sha256:ab")}))(t)

	for name, caller := range map[string]string{"booting": "", "registered": node, "terminated": node[:len(node)-1] + "1"} {
		pointer := r.create(name, api.CreateMachineRequest{Config: config, Options: api.Options{
			Cluster: "prod", RequireRole: role, SecretFiles: []api.SecretFile{{Path: "/etc/token", Secret: "token"}},
		}})
		m := Machine(r.World, pointer)
		Check(t, m.Fetch(ctx))
		checkin := api.CheckinRequest{Secret: m.Secret(), Key: m.Key, Status: &api.Status{Hostname: name, Addresses: []string{"192.0.2.1"}}}
		if r.Checkins[name] = checkin; caller != "" {
			Must(r.ClientAs(service.Caller{Identity: caller}).CheckIn(ctx, checkin))(t)
			r.Dead["a machine that is "+name+", so spent"] = pointer
		}
	}
	bind := api.AttestationKeyRequest{Secret: r.Checkins["registered"].Secret, Public: sampleAttestationKey(t)}
	Must(r.Admin.BindAttestationKey(ctx, bind))(t)
	Must(r.Service().Latches.InstanceTerminated(ctx, instance[:len(instance)-1]+"1"))(t)
}

// fleets leaves one of each format, with an old revision, a pointer in its grace, and open tickets.
func (r *recorder) fleets() {
	ctx, t := r.T.Context(), r.T
	apply := func(name string, req api.ApplyFleetRequest) string {
		applied, err := r.operator.ApplyFleet(ctx, name, req)
		Check(t, err)
		r.Applies[name] = req
		return applied.Pointer
	}
	rotate := func(name string, grace time.Duration) string {
		return Must(r.operator.RotateFleet(ctx, name, api.RotateFleetRequest{Grace: new(api.Duration(grace))}))(t).Pointer
	}
	for name, config := range map[string]string{"ignition-fleet": Ignition, "cloud-init-fleet": CloudInit} {
		r.Dead[name+" before it was rotated"] = apply(name, api.ApplyFleetRequest{Config: []byte(config)})
		r.Pointers[name+" in grace"] = rotate(name, 0)
		r.Pointers[name] = rotate(name, time.Hour)
		r.Boot(Machine(r.World, r.Pointers[name]))
		apply(name, api.ApplyFleetRequest{Config: []byte(strings.Replace(config, Marker, Marker+"@@machine.id@@", 1)), FleetOptions: api.FleetOptions{Template: true}})
		for _, hwid := range []string{"", "hwid"} {
			m := Machine(r.World, r.Pointers[name])
			m.HWID = hwid
			Must(m.Hop(ctx))(t)
			r.Pointers[name+" ticket "+hwid] = Must(m.Ticket.Render())(t)
		}
	}
}

// sampleAttestationKey is the key in the sample event.
func sampleAttestationKey(t *testing.T) []byte {
	var event struct{ Body string }
	var body struct{ Public []byte }
	Check(t, json.Unmarshal(Must(os.ReadFile(Path("events/attestation-key.json")))(t), &event))
	Check(t, json.Unmarshal([]byte(event.Body), &body))
	return body.Public
}
