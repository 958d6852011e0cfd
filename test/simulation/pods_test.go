package simulation

import "kindling/internal/refusal"

// This file has the hosts that want what is not theirs. All of them can read the user data.

// newPod returns a host that has this one's credentials.
func (h *host) newPod() *host {
	return &host{
		world:      h.world,
		who:        "pod on " + h.who,
		instance:   h.instance,
		role:       h.role,
		hwid:       pick(h.world, "", h.hwid),
		isIntruder: true,
	}
}

// spawnGuest starts an instance whose proofs are real, and whose role nothing admits.
func (w *world) spawnGuest(name string) {
	guest := &host{world: w, who: "guest of " + name, instance: "i-b0000000", role: guestRole, isIntruder: true}
	w.spawn(0, func() {
		w.sleepTicks(1)
		guest.tryToSteal(name, nil)
	})
}

// tryToSteal checks in with machine keys of the host's own. It uses the secret in the given bundle, or that
// of a bundle which it fetches itself, by the same name's pointer or by another's.
func (h *host) tryToSteal(name string, b *bundle) {
	for range h.IntN(3) {
		h.sleepTicks(h.IntN(3))
		if b == nil || h.chance(80) {
			b = h.fetchAnother(name, b)
		}
		if b != nil {
			h.askForEverything(b)
		}
	}
}

// fetchAnother returns a fresh bundle, or the old one if the host gets none.
func (h *host) fetchAnother(name string, old *bundle) *bundle {
	if len(h.pointers[otherFleetName]) > 0 && h.chance(50) {
		name = otherFleetName
	}
	p, found := h.waitForPointer(name)
	if !found {
		return old
	}
	if fresh, _ := h.boot(p); fresh != nil {
		return fresh
	}
	return old
}

func (h *host) askForEverything(b *bundle) {
	h.makeMachineKey()
	_, err := h.checkInFor(b, h.pickRequest(b))
	if refusal.ReasonOf(err) != refusal.Conflict {
		return
	}
	h.seen[podRefused]++
	if first := h.latchedAs; first != nil && first.guard() != b.machine.guard() {
		h.seen[podRefusedByOtherRoute]++
	} else if first != nil && first.stored.Trust != b.machine.stored.Trust {
		h.seen[podRefusedByOtherTrust]++
	}
}

// pickRequest mostly asks for the sealed config, if there is one, and otherwise for the secret files.
func (h *host) pickRequest(b *bundle) (sealedFrom *int) {
	if b.machine.isSealed && h.chance(75) {
		return new(0)
	}
	return nil
}

// spawnThief gives a token, before the host has used it, to someone with no credentials. The thief tries it on
// the host's machine with another key, or with the host's key on another machine.
func (h *host) spawnThief(b *bundle, captured proof) {
	thief := &host{world: h.world, who: "thief of " + h.who, captured: &captured, isIntruder: true}
	h.spawn(0, func() {
		thief.makeMachineKey()
		if fleet := b.machine.stored.Origin.Fleet; fleet != "" && h.chance(50) {
			if other := thief.fetchAnother(fleet, nil); other != nil {
				b, thief.machineKey = other, captured.machineKey
			}
		}
		_, _ = thief.checkInFor(b, thief.pickRequest(b))
	})
}
