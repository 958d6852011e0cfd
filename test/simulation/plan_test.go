package simulation

import (
	"time"

	"kindling/internal/machine"
	"kindling/internal/service"
)

const nodeRole = "arn:aws:iam::123456789012:role/node"

// plan gives a schedule a few kinds of trouble and much of each, which reaches deeper than a little
// of everything.
type plan struct {
	tick         time.Duration
	jitter       time.Duration // how long after a tick an actor may wake
	ticks        int           // about how long the actors stay busy
	faultsLast   time.Duration
	indexLag     time.Duration // how far the due index may be behind the records
	faultPercent int
	slowPercent  int
	overtakes    int  // how many more writes an operator may overtake on purpose
	changingKeys bool // an operator rotates and retires signing keys
	twoReleases  bool // two releases answer side by side, as in an upgrade

	options       machine.Options
	singleRequest service.CreateRequest
	fleetLimit    int
}

func (w *world) choosePlan() {
	w.tick = pick(w, 5*time.Second, time.Minute, 30*time.Minute)
	w.jitter = pick(w, 200*time.Millisecond, time.Second, 2*time.Second)
	w.ticks = 6
	w.faultsLast = time.Duration(w.ticks) * w.tick
	w.indexLag = pick(w, time.Second, 3*w.tick)
	w.faultPercent = pick(w, 0, 4, 8, 16)
	w.slowPercent = pick(w, 5, 15, 30)
	w.twoReleases = w.chance(25)

	w.options.Format = machine.CloudInit
	w.options.Window = machine.Duration(w.pickTicks(1, 2, 3))
	w.options.Approve = w.chance(20)
	w.fleetLimit = pick(w, 1, 2, 9, 9)
	w.overtakes = pick(w, 0, 0, 1, 2)
	w.changingKeys = w.chance(30)
	if w.chance(50) {
		w.options.RequireRole = nodeRole
	}
	if w.options.Approve || w.options.RequireRole != "" {
		w.options.SecretFiles = []machine.SecretFile{{Path: "/etc/join-token", Secret: secretName}}
	}

	w.singleRequest = service.CreateRequest{
		Name:    singleName,
		Config:  []byte("#cloud-config\n"),
		Options: w.options,
		TTL:     w.pickTicks(1, 2, 4),
	}
	if w.chance(15) {
		w.singleRequest.Options = machine.Options{Format: machine.Raw, Window: w.options.Window}
	}
	w.logf("plan: %+v", w.plan)
}
