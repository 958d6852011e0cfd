package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/service"
)

const (
	singleName       = "a"
	fleetName        = "f"
	releaseInstances = "release instances"
)

var admin = service.Caller{Identity: "operator", Endpoint: "https://kindling.example.com"}

// operator gives commands. Like a person, it sometimes does not repeat one that failed.
type operator struct {
	*world
	who string
}

func command[T any](o operator, what string, handle handler[T]) (T, error) {
	if o.chance(25) {
		return call(o.world, o.who, what, operatorBudget, handle)
	}
	return insist(o.world, o.who, what, operatorBudget, handle)
}

// run gives the first command, and then some of the others.
func (o operator) run(first func(operator), others []func(operator)) {
	o.pause(0)
	first(o)
	for range 1 + o.IntN(4) {
		o.pause(pick(o.world, 0, 1, 1, 2))
		pick(o.world, others...)(o)
	}
}

func (o operator) config() []byte {
	return fmt.Appendf(nil, "#cloud-config\nhostname: v%d\n", o.IntN(3))
}

func (o operator) create() { o.createMachine(o.single) }
func (o operator) replace() {
	o.createMachine(service.CreateRequest{Name: singleName, Config: o.config(), Options: o.options, TTL: o.single.TTL, Replace: true})
}

func (o operator) createMachine(req service.CreateRequest) {
	created, err := command(o, fmt.Sprint("create, replace ", req.Replace), func(ctx context.Context, s *service.Service) (service.Created, error) {
		return s.Machines.Create(ctx, admin, req)
	})
	if err != nil {
		return
	}
	p := o.readPointer(created.Pointer, created.Machine.BundleHash)
	if i := slices.IndexFunc(o.pointers[singleName], func(old pointer) bool { return old.ID == p.ID }); i >= 0 {
		o.seen[repeated]++
		o.require(o.pointers[singleName][i] == p, pinnedBundle, "a repeated create gave another pointer for %s", p.ID)
		return
	}
	o.pointers[singleName] = append(o.pointers[singleName], p)
}

// target is the name of some machine that has existed.
func (o operator) target() string {
	if len(o.lives) == 0 {
		return singleName
	}
	return pick(o.world, o.lives...).Name
}

func (o operator) onMachine(verb, name string, handle handler[*machine.Machine]) error {
	m, err := command(o, verb+" "+name, handle)
	if err == nil && !m.PurgedAt.IsZero() {
		o.require(o.deleted[m.BundleKey()], trueReceipt, "%s says that %s is purged", verb, m.ID)
	}
	return err
}

func (o operator) revoke() {
	name := o.target()
	_ = o.onMachine("revoke", name, func(ctx context.Context, s *service.Service) (*machine.Machine, error) {
		return s.Machines.Revoke(ctx, admin, name)
	})
}

func (o operator) approve() {
	name := o.target()
	if o.onMachine("approve", name, func(ctx context.Context, s *service.Service) (*machine.Machine, error) {
		return s.Machines.Approve(ctx, admin, name, "")
	}) == nil {
		o.seen[approved]++
	}
}

func (o operator) delete() {
	name := o.target()
	err := o.onMachine("delete", name, func(ctx context.Context, s *service.Service) (*machine.Machine, error) {
		return s.Machines.Delete(ctx, admin, name, service.Precondition{})
	})
	if err == nil && o.options.RequireRole != "" && o.chance(30) {
		_, _ = command(o, releaseInstances, func(ctx context.Context, s *service.Service) ([]string, error) {
			return s.Latches.Release(ctx, name)
		})
	}
}

func (o operator) recreate() {
	o.delete()
	o.create()
}

func (o operator) onFleet(what string, handle handler[service.FleetPointer]) {
	if answer, err := command(o, what, handle); err == nil {
		o.pointers[fleetName] = append(o.pointers[fleetName], o.readPointer(answer.Pointer, ""))
	}
}

func (o operator) apply() {
	req := service.ApplyRequest{Name: fleetName, Config: o.config(), Options: fleet.Options{Options: o.options}, Limit: o.limit}
	req.Options.Window = machine.Duration(o.beats(1, 2, 3))
	o.onFleet("apply fleet", func(ctx context.Context, s *service.Service) (service.FleetPointer, error) {
		applied, err := s.Fleets.Apply(ctx, admin, req)
		return applied.FleetPointer, err
	})
}

func (o operator) rotateFleet() {
	grace := o.beats(0, 1)
	o.onFleet("rotate fleet with grace "+grace.String(), func(ctx context.Context, s *service.Service) (service.FleetPointer, error) {
		return s.Fleets.Rotate(ctx, admin, fleetName, grace)
	})
}

func (o operator) endFleet() {
	what, end := "revoke fleet", (*service.Fleets).Revoke
	if o.chance(60) {
		what, end = "delete fleet", (*service.Fleets).Delete
	}
	_, err := command(o, what, func(ctx context.Context, s *service.Service) (service.FleetSnapshot, error) {
		return end(s.Fleets, ctx, admin, fleetName)
	})
	if err == nil && o.chance(60) {
		o.apply()
	}
}

// changeKeys retires each old key as soon as the service lets it.
func (o operator) changeKeys() {
	for range 2 * o.length {
		if o.pause(o.IntN(2)); len(o.keys) == 1 || o.chance(5) {
			o.rotateKey()
		} else {
			o.retireKey()
		}
	}
}

func (o operator) rotateKey() {
	_, _ = command(o, "rotate key", func(ctx context.Context, s *service.Service) ([]service.KeyInfo, error) { return s.Keys.Rotate(ctx) })
}

func (o operator) retireKey() {
	id := o.keys[0].ID
	_, err := command(o, "retire key "+id, func(ctx context.Context, s *service.Service) ([]service.KeyInfo, error) {
		return s.Keys.Retire(ctx, id)
	})
	if refusal.ReasonOf(err) == refusal.InUse {
		o.seen[keyInUse]++
	}
}

func (w *world) sweep() {
	_, _ = call(w, "schedule", "sweep", triggerBudget, func(ctx context.Context, s *service.Service) (service.SweepResult, error) { return s.Purger.Sweep(ctx) })
}

// plan is what a seed decides before anything runs. Each schedule has a few kinds of trouble and
// much of those, which reaches deeper than a little of everything.
type plan struct {
	beat, spread time.Duration // actors wake within spread after a beat
	length       int           // in beats
	healAfter    time.Duration
	indexLag     time.Duration
	faultRate    int // in percent, like slowRate
	slowRate     int
	ambushes     int // how many writes an operator will aim to overtake
	changingKeys bool
	upgrading    bool // two releases answer side by side

	options machine.Options
	single  service.CreateRequest
	limit   int
}

func (w *world) makePlan() {
	w.beat, w.spread, w.length = pick(w, 5*time.Second, time.Minute, 30*time.Minute), pick(w, 200*time.Millisecond, time.Second, 2*time.Second), 6
	w.healAfter, w.indexLag = time.Duration(w.length)*w.beat, pick(w, time.Second, 3*w.beat)
	w.faultRate, w.slowRate, w.upgrading = pick(w, 0, 4, 8, 16), pick(w, 5, 15, 30), w.chance(25)
	w.options, w.limit = machine.Options{Format: machine.CloudInit, Window: machine.Duration(w.beats(1, 2, 3)), Approve: w.chance(20)}, pick(w, 1, 2, 9, 9)
	w.ambushes, w.changingKeys = pick(w, 0, 0, 1, 2), w.chance(30)
	if w.chance(50) {
		w.options.RequireRole = role
	}
	if w.options.Approve || w.options.RequireRole != "" {
		w.options.SecretFiles = []machine.SecretFile{{Path: "/etc/join-token", Secret: secretName}}
	}
	w.single = service.CreateRequest{Name: singleName, Config: []byte("#cloud-config\n"), Options: w.options, TTL: w.beats(1, 2, 4)}
	if w.chance(15) {
		w.single.Options = machine.Options{Format: machine.Raw, Window: w.options.Window}
	}
	w.logf("plan: %+v", w.plan)
}

// cast starts the operators and machines of one name.
func (w *world) cast(name string, first func(operator), commands ...func(operator)) {
	chosen := []func(operator){pick(w, commands...), pick(w, commands...), pick(w, commands...)}
	if w.options.Approve {
		chosen = append(chosen, operator.approve, operator.approve)
	}
	for i := range 1 + w.IntN(2) {
		w.spawn(0, func() { operator{w, fmt.Sprint("operator ", name, i)}.run(first, chosen) })
	}
	hwid := pick(w, "", "serial-1")
	for i := range 1 + w.IntN(3) {
		h := &host{world: w, who: fmt.Sprint("host ", name, i), instance: fmt.Sprintf("i-%s%07d", name, i), hwid: pick(w, hwid, hwid, "")}
		w.spawn(0, func() { h.run(name) })
	}
}

// run plays the schedule, heals, and lets everything come to rest.
func (w *world) run() {
	w.baton.Lock()
	defer w.baton.Unlock()
	w.makePlan()
	kind := w.IntN(20)
	if kind <= 10 {
		w.cast(singleName, operator.create, operator.create, operator.replace, operator.revoke, operator.delete, operator.recreate)
	}
	if kind >= 10 {
		w.cast(fleetName, operator.apply, operator.apply, operator.apply, operator.rotateFleet, operator.endFleet, operator.revoke, operator.delete, operator.delete)
	}
	if w.changingKeys {
		w.spawn(0, operator{w, "key operator"}.changeKeys)
	}
	w.spawn(0, func() {
		for range w.IntN(w.length) {
			w.pause(1)
			w.sweep()
		}
	})
	w.settle()
	w.logf("at rest")
	w.sleep(48 * time.Hour)
	w.sweep()
	w.settle()
	w.checkRest()
}
