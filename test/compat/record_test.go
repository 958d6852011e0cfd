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
	. "kindling/internal/testkit"
)

var record = flag.String("record", "", "record this build as a new folder of testdata")

var tokenFile = []api.SecretFile{{Path: "/etc/token", Secret: "token"}}

// TestRecord makes a recording in every run, so that the recorder still works when it is needed. It keeps
// the recording only with -record.
func TestRecord(t *testing.T) {
	w := openEmptyWorld(t)
	r := newRecorder(w)
	r.addPendingMachines()
	Must(w.Admin.RotateKey(t.Context()))(t)
	r.addOverdueMachines()
	r.addRevokedAndDeletedMachines()
	r.addUnapprovedMachine()
	r.addClusterMachines()
	r.addFleet("ignition-fleet", Ignition)
	r.addFleet("cloud-init-fleet", CloudInit)
	r.addTrusts()
	r.addSealedFleet("sealed-ignition", Ignition, "/etc/secret")
	r.addSealedFleet("sealed-cloud-init", CloudInit, api.SealAll)
	r.addRawFleet()
	r.addReplacedMachine()
	r.addBackupAndRestoredMachine()
	r.addSecretsAndTrail()
	w.Sweep()

	r.release.Now = w.Now()
	r.release.Machines = w.Machines(api.MachineFilter{})
	r.release.Fleets = w.Fleets()
	r.release.Trusts = collect(t, w.Admin.Trusts(t.Context()))
	r.release.Latches = collect(t, w.Admin.Latches(t.Context()))
	for _, item := range storedItems(w, kindsIn(r.release)...) {
		r.release.Items = append(r.release.Items, asDynamoDBItem(t, item))
	}
	// A listing empties the journal, so this comes last.
	r.release.Journaled = "journaled"
	Check(t, w.Folder.Records.Increment(t.Context(), "probe", r.release.Journaled, 1, w.Now().Add(time.Hour)))
	if *record != "" {
		r.save(filepath.Join("testdata", *record))
	}
}

// recorder fills a world, and notes in release what later tests need to know of it.
type recorder struct {
	*World
	release  Release
	operator *client.Client // its pointers lead to Address
}

func newRecorder(w *World) *recorder {
	return &recorder{
		World:    w,
		operator: w.ClientAs(service.Caller{Identity: "operator", Endpoint: "http://" + Address}),
		release: Release{
			Applies:  map[string]api.ApplyFleetRequest{},
			Pointers: map[string]string{},
			Dead:     map[string]string{},
			Checkins: map[string]api.CheckinRequest{},
			Sealed:   map[string]SealedFleet{},
		},
	}
}

// save fails if the recording exists already, because CopyFS overwrites nothing.
func (r *recorder) save(folder string) {
	Check(r.T, os.CopyFS(filepath.Join(folder, "data"), os.DirFS(r.Dir)))
	data := Must(json.MarshalIndent(r.release, "", " "))(r.T)
	Check(r.T, os.WriteFile(filepath.Join(folder, "release.json"), append(data, '\n'), 0o600))
}

func (r *recorder) create(name string, req api.CreateMachineRequest) (pointer string) {
	return Must(r.operator.CreateMachine(r.T.Context(), name, req))(r.T).Pointer
}

// createIgnition creates a machine from the usual Ignition config.
func (r *recorder) createIgnition(name string, options api.Options) (pointer string) {
	return r.create(name, api.CreateMachineRequest{Config: []byte(Ignition), Options: options})
}

// addPendingMachines leaves one for each form of pointer and bundle.
func (r *recorder) addPendingMachines() {
	r.release.Creates = map[string]api.CreateMachineRequest{
		"ignition-3.3": {Config: ignitionOfVersion("3.3.0"), Options: api.Options{
			Cluster: "prod", SecretFiles: tokenFile, Scrub: []string{"filesystem"},
		}},
		"ignition-3.0": {Config: ignitionOfVersion("3.0.0"), TTL: api.Duration(machine.MaxTTL)},
		"spec-2.0":     {Config: []byte(`{"ignition":{"version":"2.0.0"}}`)},
		"spec-2.3":     {Config: []byte(`{"ignition":{"version":"2.3.0"}}`)},
		"proxied": {Config: ignitionOfVersion("3.3.0"), Options: api.Options{
			Proxy: "http://proxy.example:3128", NoProxy: []string{".internal"}, CA: sampleCertificate(),
			TPM: true, Approve: true,
		}},
		"cloud-init-plain": {Config: []byte(CloudInit)},
		"cloud-init-mime":  {Config: []byte(mimeCloudInit)},
		"raw":              {Config: []byte(Marker), Options: api.Options{Format: api.FormatRaw}},
	}
	for name, req := range r.release.Creates {
		r.release.Pointers[name] = r.create(name, req)
	}
}

// addOverdueMachines leaves a machine that has expired, and a raw one that has been delivered.
func (r *recorder) addOverdueMachines() {
	second := api.Duration(time.Second)
	pointer := r.create("expired", api.CreateMachineRequest{Config: []byte(Ignition), TTL: second})
	r.release.Dead["a machine that is expired"] = pointer

	pointer = r.createIgnition("delivered", api.Options{Format: api.FormatRaw, Window: second})
	Check(r.T, Machine(r.World, pointer).Fetch(r.T.Context()))
	r.Advance(time.Minute)
}

func (r *recorder) addRevokedAndDeletedMachines() {
	t := r.T
	r.release.Dead["a machine that is revoked"] = r.createIgnition("revoked", api.Options{})
	Must(r.Admin.RevokeMachine(t.Context(), "revoked"))(t)
	r.release.Dead["a machine that is deleted"] = r.createIgnition("deleted", api.Options{})
	Must(r.Admin.DeleteMachine(t.Context(), "deleted", api.DeleteMachineRequest{}))(t)
}

func (r *recorder) addUnapprovedMachine() {
	pointer := r.createIgnition("unapproved", api.Options{Approve: true})
	r.Boot(Machine(r.World, pointer))
}

// addClusterMachines leaves a cluster with a booting, a registered and a terminated machine.
func (r *recorder) addClusterMachines() {
	t := r.T
	Must(r.Admin.SetCluster(t.Context(), "prod", api.SetClusterRequest{CAFingerprint: new("sha256:ab")}))(t)
	r.addBootingMachine("booting")

	r.addRegisteredMachine("registered", registeredInstance)
	bind := api.AttestationKeyRequest{Secret: r.release.Checkins["registered"].Secret, Public: sampleAttestationKey(t)}
	Must(r.Admin.BindAttestationKey(t.Context(), bind))(t)

	r.addRegisteredMachine("terminated", terminatedInstance)
	Must(r.Service().Latches.InstanceTerminated(t.Context(), terminatedInstance))(t)
}

// addBootingMachine leaves a machine that has fetched its bundle, and records the check-in that it would send.
func (r *recorder) addBootingMachine(name string) (pointer string) {
	pointer = r.createIgnition(name, api.Options{Cluster: "prod", RequireRole: role, SecretFiles: tokenFile})
	m := Machine(r.World, pointer)
	Check(r.T, m.Fetch(r.T.Context()))
	status := &api.Status{Hostname: name, Addresses: []string{"192.0.2.1"}}
	r.release.Checkins[name] = api.CheckinRequest{Secret: m.Secret(), Key: m.Key, Status: status}
	return pointer
}

func (r *recorder) addRegisteredMachine(name, instance string) {
	pointer := r.addBootingMachine(name)
	node := r.ClientAs(service.Caller{Identity: nodeARN(instance)})
	Must(node.CheckIn(r.T.Context(), r.release.Checkins[name]))(r.T)
	r.release.Dead["a machine that is "+name+", so spent"] = pointer
}

// addFleet leaves a fleet with an old revision, a pointer in its grace period, and unused tickets.
func (r *recorder) addFleet(name, config string) {
	pointers := r.release.Pointers
	r.release.Dead[name+" before it was rotated"] = r.apply(name, api.ApplyFleetRequest{Config: []byte(config)})
	pointers[name+" in grace"] = r.rotate(name, 0)
	pointers[name] = r.rotate(name, time.Hour)
	r.Boot(Machine(r.World, pointers[name]))

	template := strings.Replace(config, Marker, Marker+"@@machine.id@@", 1)
	r.apply(name, api.ApplyFleetRequest{Config: []byte(template), FleetOptions: api.FleetOptions{Template: true}})
	for _, hwid := range []string{"", "hwid"} {
		m := Machine(r.World, pointers[name])
		m.HWID = hwid
		Must(m.Hop(r.T.Context()))(r.T)
		pointers[name+" ticket "+hwid] = Must(m.Ticket.Render())(r.T)
	}
}

// addTrusts leaves one of each kind. Only the one named lab has machines.
func (r *recorder) addTrusts() {
	for name, rule := range map[string]api.TrustRule{
		"lab": labTrust(labIssuer(r.World)),
		"aws": {Kind: api.TrustAWS, Issuer: stsIssuer, Roles: []string{role}},
		"gcp": {Kind: api.TrustGCP, Projects: []string{project}},
		"tpm": {Kind: api.TrustTPM, EKHashes: []string{strings.Repeat("ab", 32)}},
	} {
		Must(r.operator.SetTrust(r.T.Context(), name, api.SetTrustRequest{TrustRule: rule}))(r.T)
	}
}

// addSealedFleet leaves a fleet whose old revision is owed to one machine, and released to another.
func (r *recorder) addSealedFleet(name, config, seal string) {
	t := r.T
	apply := func(revision string) (api.ApplyFleetRequest, string) {
		req := api.ApplyFleetRequest{
			Config:       []byte(strings.Replace(config, Marker, Marker+revision+"@@machine.id@@", 1)),
			FleetOptions: api.FleetOptions{Options: api.Options{Trust: "lab"}, Template: true, Seal: []string{seal}},
		}
		return req, Must(r.operator.ApplyFleet(t.Context(), name, req))(t).Pointer
	}
	var fleet SealedFleet
	_, fleet.Pointer = apply(firstRevision)
	fleet.Owed = fetchSealed(r.World, fleet.Pointer, name+"-owed")
	fleet.Released = fetchSealed(r.World, fleet.Pointer, name+"-released")
	fleet.Released.Digest = Must(checkInSealed(r.World, fleet.Released))(t).Sealed.Digest
	fleet.Apply, _ = apply(secondRevision)
	r.release.Sealed[name] = fleet
}

func (r *recorder) addRawFleet() {
	t := r.T
	req := api.ApplyFleetRequest{Config: []byte(Marker)}
	req.Format = api.FormatRaw
	pointer := Must(r.operator.ApplyFleet(t.Context(), rawFleet, req))(t).Pointer
	m := Machine(r.World, pointer)
	m.HWID = "rack-7"
	Check(t, m.Fetch(t.Context()))
	r.release.RawFleet = &RawFleet{Apply: req, Pointer: pointer, Ticket: Must(m.Ticket.Render())(t)}
}

// addReplacedMachine leaves a revoked machine that has replaced one which had a secret file.
func (r *recorder) addReplacedMachine() {
	const name = "replaced"
	t := r.T
	pointer := r.createIgnition(name, api.Options{SecretFiles: tokenFile, TPM: true})
	r.Boot(Machine(r.World, pointer))
	r.release.Dead["a machine that is replaced, so deleted"] = pointer
	r.create(name, api.CreateMachineRequest{Config: []byte(Ignition), Replace: true})
	Must(r.Admin.RevokeMachine(t.Context(), name))(t)
	r.release.Receipts = map[string]api.Receipt{name: Must(r.Admin.Receipt(t.Context(), name))(t)}
}

func (r *recorder) apply(name string, req api.ApplyFleetRequest) (pointer string) {
	applied := Must(r.operator.ApplyFleet(r.T.Context(), name, req))(r.T)
	r.release.Applies[name] = req
	return applied.Pointer
}

// rotate returns the fleet's new pointer. The grace period is for the one before.
func (r *recorder) rotate(name string, grace time.Duration) (pointer string) {
	req := api.RotateFleetRequest{Grace: new(api.Duration(grace))}
	return Must(r.operator.RotateFleet(r.T.Context(), name, req))(r.T).Pointer
}

func ignitionOfVersion(version string) []byte {
	return []byte(strings.Replace(Ignition, "3.3.0", version, 1))
}

func sampleCertificate() string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}
