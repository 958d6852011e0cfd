package simulation

import (
	"context"
	"fmt"
	"time"

	"kindling/internal/refusal"
	"kindling/internal/service"
)

// host is an actor that boots and checks in. A pod has the credentials of the instance that it runs on.
type host struct {
	*world
	who        string
	instance   string
	hwid       string
	machineKey string
	isPod      bool
}

// spawnHosts starts up to three hosts that boot from the pointers of the name. Some share a hardware ID.
func (w *world) spawnHosts(name string) {
	sharedHWID := pick(w, "", "serial-1")
	for i := range 1 + w.IntN(3) {
		h := &host{
			world:    w,
			who:      fmt.Sprint("host ", name, i),
			instance: fmt.Sprintf("i-%s%07d", name, i),
			hwid:     pick(w, sharedHWID, sharedHWID, ""),
		}
		w.spawn(0, func() { h.run(name) })
	}
}

// run boots the host and runs its agent. Then a pod on it tries for secret files, and the instance may
// be terminated.
func (h *host) run(name string) {
	h.sleepTicks(h.IntN(h.ticks / 2))
	p, found := h.waitForPointer(name)
	if !found {
		return
	}
	m := h.machineByName[name]
	if m != nil && h.chance(15) {
		h.raceDeadline(m.stored.Deadline)
	} else {
		h.sleepTicks(pick(h.world, 0, 0, 1, 2))
	}

	b, lastUsed := h.boot(p)
	for b != nil && h.chance(20) { // The host reboots before its agent has run.
		h.sleepTicks(h.IntN(2))
		b, lastUsed = h.boot(p)
	}
	if h.chance(50) {
		h.spawn(0, func() { h.replayToken(lastUsed) })
	}
	if b == nil || h.chance(10) {
		return
	}

	h.sleepTicks(pick(h.world, 0, 0, 0, 1, 2))
	latched := h.runAgent(b)
	if !latched {
		return
	}
	h.newPod().tryToStealFiles(name, b)
	if h.chance(40) {
		h.sendEvent("terminated "+h.instance, func(ctx context.Context, s *service.Service) (bool, error) {
			return s.Latches.InstanceTerminated(ctx, h.instance)
		})
	}
}

// waitForPointer waits a while for an operator to get a pointer for the name. It usually takes the newest.
func (h *host) waitForPointer(name string) (p pointer, found bool) {
	for range h.ticks {
		all := h.pointers[name]
		if len(all) > 0 {
			newest := all[len(all)-1]
			anyOne := pick(h.world, all...)
			return pick(h.world, newest, newest, newest, anyOne), true
		}
		h.sleepTicks(h.IntN(2))
	}
	return pointer{}, false
}

// raceDeadline sleeps until just before the deadline. It arranges for a sweep, and perhaps the retiring of
// a key, to run at about that time, so that they race with the host's boot.
func (h *host) raceDeadline(deadline time.Time) {
	h.spawn(time.Until(deadline)-50*time.Millisecond, h.sweep)
	if h.changingKeys {
		h.spawn(time.Until(deadline), operator{h.world, "punctual operator"}.retireOldestKey)
	}
	h.sleep(time.Until(deadline) - h.upTo(30*time.Millisecond))
}

// replayToken has someone else present the token twice: soon, or sometimes after every tombstone is gone.
func (h *host) replayToken(p pointer) {
	stranger := &host{world: h.world, who: "replay of " + h.who}
	for range 2 {
		h.sleepTicks(h.IntN(3))
		if h.chance(5) {
			h.sleep(8 * 24 * time.Hour)
		}
		stranger.boot(p)
	}
}

func (h *host) newPod() *host {
	return &host{
		world:    h.world,
		who:      "pod on " + h.who,
		instance: h.instance,
		hwid:     pick(h.world, "", h.hwid),
		isPod:    true,
	}
}

// tryToStealFiles has a pod check in with machine keys of its own. It uses the secret in its node's
// bundle, or that of a bundle which it fetches itself.
func (h *host) tryToStealFiles(name string, b *bundle) {
	for range h.IntN(3) {
		h.sleepTicks(h.IntN(3))
		p, _ := h.waitForPointer(name)
		if h.chance(80) {
			fresh, _ := h.boot(p)
			if fresh != nil {
				b = fresh
			}
		}
		h.makeMachineKey()
		_, err := h.checkIn(b)
		if refusal.ReasonOf(err) == refusal.Conflict {
			h.seen[podRefused]++
		}
	}
}
