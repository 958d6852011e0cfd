// Package service carries out Kindling's operations. Each one reads a record, applies a transition
// from package machine or fleet, and writes the record back on condition, in an order that is safe
// under crashes and lost replies.
//
// The comments here cite the ordering rules by their numbers in docs/design.md. A "mutant:" comment marks
// a statement that test/simulation breaks on purpose, to show that its checks would notice.
package service

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"kindling/internal/identity"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/store"
	"kindling/internal/telemetry"
)

// MaxPage is the most records in one page of a listing.
const MaxPage = 200

// ValidateFunc checks a config. The format may be empty, to detect it.
type ValidateFunc func(config []byte, format string, template bool) (provisioner.Config, error)

// Config is what a Service works with. A Lambda function leaves out what its role does not allow.
type Config struct {
	Records store.Records
	Objects store.Objects
	Ring    store.Ring
	Secrets store.Secrets
	Trail   store.Trail

	// AuditRetention is how long new audit entries are kept. Zero stands for audit.DefaultRetention.
	AuditRetention time.Duration
	// SigningRegion is the AWS region that a check-in is signed for. It is empty where nothing verifies signatures.
	SigningRegion string
	// RingLag is how long after a change of the ring its store may still answer with the one before.
	RingLag time.Duration
	// TableIsApart says that the records can be emptied or replaced without the objects. See pairing.go.
	TableIsApart bool
	// CanReadBundles says that a bundle can be read, and so be checked against its hash.
	CanReadBundles bool
	// ConfigMemory is how many bytes the machines' requests may use for large configs at once. Zero is for a process
	// that has one request at a time.
	ConfigMemory int64
	// Validate is passed in, so that only the admin function links a validator.
	Validate ValidateFunc
	// Unchecked takes the place of Validate for a request with NoCheck.
	Unchecked ValidateFunc

	Now     func() time.Time
	Random  io.Reader
	Workers int // how many store calls one request may make at once
	Log     *slog.Logger
	Metrics *telemetry.Metrics
}

// VerifiesAWSSignatures reports whether a machine can be required to prove an IAM role.
func (c Config) VerifiesAWSSignatures() bool { return c.SigningRegion != "" }

// Service is all the operations, grouped by what they act on. It keeps no state but caches: of its own keys,
// of those of the trusts' issuers, and of the pages of directories.
type Service struct {
	// What machines call.
	Boots     *Boots
	Checkins  *Checkins
	Refreshes *Refreshes

	// What operators call. Machines read their cluster's directory too.
	Machines *Machines
	Fleets   *Fleets
	Trusts   *Trusts
	Clusters *Clusters
	Keys     *Keys
	Trail    *Trail
	Repairs  *Repairs
	Backups  *Backups

	// NamedTokens is only for `kindling serve`.
	NamedTokens *NamedTokens

	// What events and the schedule call, and operators too.
	Latches *Latches
	Purger  *Purger
}

// New makes a Service.
func New(c Config) *Service {
	clock := clock(c.Now)
	workers := workers(c.Workers)
	ring := newKeyRing(c.Ring, c.Now)
	machines := newMachineRecords(c, clock)
	fleets := newFleetRecords(c)
	heartbeats := newHeartbeatTable(c.Records)
	counters := &counters{records: c.Records, clock: clock, log: c.Log}
	trail := newTrail(c, machines, counters)
	bundles := &bundles{objects: c.Objects, canRead: c.CanReadBundles, signingRegion: c.SigningRegion}
	verifier := identity.NewVerifier(c.Now)
	trusts := newTrustTable(c.Records)
	proofs := &proofs{trusts: trusts, verifier: verifier, machines: machines, counters: counters, trail: trail}
	sealed := &sealedConfigs{fleets: fleets, machines: machines, bundles: bundles, clock: clock}
	validator := &validator{
		checkConfig: c.Validate, readUnchecked: c.Unchecked,
		secrets: c.Secrets, trusts: trusts, verifiesAWSSignatures: c.VerifiesAWSSignatures(),
		memory: newMemory(c.ConfigMemory / 4),
	}
	latches := &Latches{
		table: newLatchTable(c.Records), heartbeats: heartbeats, machines: machines, counters: counters,
		clock: clock, workers: workers, log: c.Log,
	}

	files := &secretFiles{secrets: c.Secrets, workers: workers, log: c.Log}
	return &Service{
		Boots: &Boots{
			ring: ring, machines: machines, bundles: bundles, clock: clock,
			fleetBoots: &fleetBoots{
				ring: ring, fleets: fleets, machines: machines, bundles: bundles, counters: counters,
				clock: clock, random: c.Random,
			},
		},
		Checkins: &Checkins{
			ring: ring, machines: machines, proofs: proofs, latches: latches, sealed: sealed, files: files,
			trail: trail, clock: clock,
		},
		Refreshes: &Refreshes{ring: ring, machines: machines, proofs: proofs, files: files, trail: trail, clock: clock},
		Machines: &Machines{
			ring: ring, records: machines, fleets: fleets, bundles: bundles, validator: validator,
			files: files, clock: clock, random: c.Random, workers: workers,
		},
		Fleets: &Fleets{
			ring: ring, records: fleets, machines: machines, counters: counters, validator: validator,
			files: files, clock: clock, random: c.Random, workers: workers, log: c.Log,
		},
		Trusts: &Trusts{
			table: trusts, verifier: verifier, machines: machines, fleets: fleets, clock: clock, log: c.Log,
		},
		Clusters: newClusters(c, machines),
		Keys: &Keys{
			ring: ring, ringLag: c.RingLag, machines: machines, fleets: fleets, clock: clock, random: c.Random,
		},
		Repairs: newRepairs(c, machines, fleets, bundles),
		Backups: &Backups{
			ring: ring, machines: machines, fleets: fleets, trusts: trusts, latches: latches.table,
			clusters: newClusterTable(c.Records), heartbeats: heartbeats, trail: trail, clock: clock, workers: workers,
		},
		Trail:   trail,
		Latches: latches,

		NamedTokens: &NamedTokens{table: newNamedTokenTable(c.Records), clock: clock, random: c.Random},

		Purger: &Purger{
			machines: machines, fleets: fleets, latches: latches, heartbeats: heartbeats, objects: c.Objects,
			clock: clock, workers: workers, log: c.Log, metrics: c.Metrics,
		},
	}
}

// Caller is who sent a request.
type Caller struct {
	Address  string
	Identity string // proven by IAM, the admin token or a named token; empty on the open routes
	Endpoint string // the URL at which machines reach this service

	RequestID string // as in the log
}

// warnIfMoved warns of a pointer that was made when the service had another address.
func (c Caller) warnIfMoved(pointerEndpoint, fix string) []string {
	if pointerEndpoint == c.Endpoint {
		return nil
	}
	return []string{fmt.Sprintf("the pointer names %s, and the service is now at %s: %s for one with that address",
		pointerEndpoint, c.Endpoint, fix)}
}

// clock gives the time as it is stored: in UTC, and to the millisecond.
type clock func() time.Time

func (c clock) now() time.Time { return c().UTC().Truncate(time.Millisecond) }

func (c clock) trigger(caller Caller) machine.Trigger {
	return machine.Trigger{At: c.now(), Address: caller.Address, By: caller.Identity}
}

func putObject(ctx context.Context, objects store.Objects, key string, data []byte) error {
	if err := objects.Put(ctx, key, data); err != nil {
		return fmt.Errorf("storing %s: %w", key, err)
	}
	return nil
}

func deleteObject(ctx context.Context, objects store.Objects, key string) error {
	if err := objects.Delete(ctx, key); err != nil {
		return fmt.Errorf("deleting %s: %w", key, err)
	}
	return nil
}
