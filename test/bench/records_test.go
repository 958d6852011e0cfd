//go:build bench

package bench

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"kindling/internal/host/serve"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/store/bolt"
	"kindling/internal/telemetry"
	. "kindling/internal/testkit"
	"kindling/internal/validate"
)

const probeCount = 100

// population is an embedded store full of pending machines. A hundred of them, the probes, are
// fetched or swept and then put back, so that the number of records never changes.
type population struct {
	t       *testing.T
	folder  *bolt.Folder
	service *service.Service
	handler http.Handler
	now     time.Time
	probes  [probeCount]probe
}

type probe struct {
	item             store.Item
	token, bundleKey string
}

// scattered names spread the probes over the whole tree, as a fleet's names would.
func scattered(i int) string {
	sum := sha256.Sum256(fmt.Append(nil, i))
	return fmt.Sprintf("web-%x", sum[:8])
}

// each runs work n times, so many at once.
func each(n, atOnce int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

func populate(t *testing.T, records int) *population {
	p, ctx := &population{t: t, now: time.Now()}, t.Context()
	now := func() time.Time { return p.now }
	p.folder = Must(bolt.Open(t.TempDir(), "https://"+host, now))(t)
	t.Cleanup(func() { Check(t, p.folder.Close()) })
	config := service.Config{
		Records: p.folder.Records, Objects: p.folder.Objects, Ring: p.folder.Ring, Validate: validate.Validate,
		Now: now, Random: rand.Reader, Workers: 32, Log: telemetry.NewLogger(io.Discard),
	}
	p.service = service.New(config)
	p.handler = serve.NewHandler(p.folder, "https://"+host, p.service, config)

	create := func(i int, ttl time.Duration) probe {
		caller := service.Caller{Identity: "admin-token", Endpoint: "https://" + host}
		created, err := p.service.Machines.Create(ctx, caller, service.CreateRequest{Name: scattered(i), Config: []byte(Ignition), TTL: ttl})
		Check(t, err)
		return probe{
			Must(p.folder.Records.Get(ctx, "machine", scattered(i)))(t), Must(provisioner.ParsePointer([]byte(created.Pointer)))(t).Token,
			machine.BundlePrefix + scattered(i) + "/" + created.Machine.ID,
		}
	}
	for i := range p.probes {
		p.probes[i] = create(i, time.Hour)
	}
	// The rest copy one real record. They are all in the due index, for a later day.
	model := create(probeCount, 48*time.Hour).item
	Check(t, each(records-probeCount-1, 1000, func(i int) error {
		item := model
		item.Name = scattered(probeCount + 1 + i)
		item.Data, item.Due = bytes.ReplaceAll(model.Data, []byte(model.Name), []byte(item.Name)), model.Due.Add(time.Duration(i)*time.Millisecond)
		return p.folder.Records.Write(ctx, item)
	}))
	return p
}

// restore makes probes pending again, each with a bundle.
func (p *population) restore(probes []probe) {
	ctx := p.t.Context()
	Check(p.t, each(len(probes), probeCount, func(i int) error {
		item := probes[i].item
		stored, err := p.folder.Records.Get(ctx, item.Kind, item.Name)
		if err != nil {
			return err
		}
		if bytes.Equal(stored.Data, item.Data) {
			return fmt.Errorf("the round left %s as it was", item.Name)
		}
		item.Version = stored.Version + 1
		return errors.Join(p.folder.Records.Write(ctx, item), p.folder.Objects.Put(ctx, probes[i].bundleKey, []byte(Ignition)))
	}))
}

func (p *population) fetchRound() func() timing {
	const fetches = 20
	handler, next := p.handler, 0
	return func() timing {
		probes := p.probes[next : next+fetches]
		next = (next + fetches) % probeCount
		defer p.restore(probes)
		return timed(fetches, func(i int) {
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequest("GET", provisioner.BootPath+"?token="+probes[i].token, nil))
			if answer.Code != http.StatusFound {
				p.t.Fatalf("got %d %s", answer.Code, answer.Body)
			}
		})
	}
}

func (p *population) sweepRound() timing {
	defer p.restore(p.probes[:])
	p.now = p.now.Add(time.Minute)
	return timed(1, func(int) {
		if result := Must(p.service.Purger.Sweep(p.t.Context()))(p.t); result != (service.SweepResult{Due: probeCount}) {
			p.t.Fatalf("the sweep met %+v", result)
		}
	})
}

func manyRecords(t *testing.T) {
	many, few := populate(t, 100_000), populate(t, 1000)
	cpu, wall := interleave(61, many.fetchRound(), few.fetchRound())
	cpu.atMost(t, 1.2, "first fetch, 100,000 records against 1,000, CPU")
	wall.atMost(t, 1.2, "first fetch, 100,000 records against 1,000, elapsed")

	many.now, few.now = many.now.Add(time.Hour), few.now.Add(time.Hour)
	cpu, wall = interleave(41, many.sweepRound, few.sweepRound)
	cpu.atMost(t, 1.2, "sweep of 100 due, 100,000 records against 1,000, CPU")
	wall.atMost(t, 1.2, "sweep of 100 due, 100,000 records against 1,000, elapsed")
}
