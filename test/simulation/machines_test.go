package simulation

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/token"
)

const role = "arn:aws:iam::123456789012:role/node"

// pointer is user data, read.
type pointer struct {
	token.Claims
	token string
	hash  string // of the bundle, if an operator was told one
}

func (w *world) readPointer(text, hash string) pointer {
	p, err := provisioner.ParsePointer([]byte(text))
	if err != nil {
		panic(err)
	}
	unverified, _ := token.Parse(p.Token)
	claims, err := unverified.Verify(w.everyKey[unverified.KeyID])
	if err != nil {
		panic(err)
	}
	return pointer{claims, p.Token, hash}
}

// host is an EC2 instance, or a pod on one, which has the instance's credentials.
type host struct {
	*world
	who, instance, hwid string
	key                 string // the machine key
	pod                 bool
}

// delivery is a bundle that arrived.
type delivery struct {
	*life
	secret string
}

func (h *host) newKey() { h.key = fmt.Sprintf("%064x", h.Uint64()) }

// userData waits for a pointer, and usually takes the newest.
func (h *host) userData(name string) (pointer, bool) {
	for range h.length {
		if all := h.pointers[name]; len(all) > 0 {
			newest := all[len(all)-1]
			return pick(h.world, newest, newest, newest, pick(h.world, all...)), true
		}
		h.pause(h.IntN(2))
	}
	return pointer{}, false
}

// run is the life of a machine, and then of a pod on it.
func (h *host) run(name string) {
	h.pause(h.IntN(h.length / 2))
	p, found := h.userData(name)
	if !found {
		return
	}
	if l := h.byName[name]; l != nil && h.chance(15) {
		h.cutItFine(l.Deadline)
	} else {
		h.pause(pick(h.world, 0, 0, 1, 2))
	}
	d, used := h.boot(p)
	for d != nil && h.chance(20) { // a reboot before the agent has run
		h.pause(h.IntN(2))
		d, used = h.boot(p)
	}
	if h.chance(50) {
		h.spawn(0, func() { h.replay(used) })
	}
	if d == nil || h.chance(10) {
		return
	}
	h.pause(pick(h.world, 0, 0, 0, 1, 2))
	if latched := h.agent(d); !latched {
		return
	}
	pod := &host{world: h.world, who: "pod on " + h.who, instance: h.instance, hwid: pick(h.world, "", h.hwid), pod: true}
	pod.intrude(name, d)
	if h.chance(40) {
		h.deliver("terminated "+h.instance, func(ctx context.Context, s *service.Service) (bool, error) {
			return s.Latches.InstanceTerminated(ctx, h.instance)
		})
	}
}

// cutItFine waits until just before a deadline, and has those who act on it come just after.
func (h *host) cutItFine(deadline time.Time) {
	h.spawn(time.Until(deadline)-50*time.Millisecond, h.sweep)
	if h.changingKeys {
		h.spawn(time.Until(deadline), operator{h.world, "punctual operator"}.retireKey)
	}
	h.sleep(time.Until(deadline) - h.upTo(30*time.Millisecond))
}

// replay presents a token again, soon and perhaps after every tombstone is gone.
func (h *host) replay(p pointer) {
	reader := &host{world: h.world, who: "replay of " + h.who}
	for range 2 {
		if h.pause(h.IntN(3)); h.chance(5) {
			h.sleep(8 * 24 * time.Hour)
		}
		reader.boot(p)
	}
}

// intrude checks in with the node's credentials: with the node's own secret, or a fresh bundle's.
func (h *host) intrude(name string, d *delivery) {
	for range h.IntN(3) {
		h.pause(h.IntN(3))
		if p, _ := h.userData(name); h.chance(80) {
			if fresh, _ := h.boot(p); fresh != nil {
				d = fresh
			}
		}
		h.newKey()
		if _, err := h.checkIn(d); refusal.ReasonOf(err) == refusal.Conflict {
			h.seen[podRefused]++
		}
	}
}

// boot follows a pointer to its bundle. It returns nil if there is none, and the last token used.
func (h *host) boot(p pointer) (*delivery, pointer) {
	for waits := 0; ; {
		answer, err := insist(h.world, h.who, "boot with "+string(p.Kind), machineBudget, func(ctx context.Context, s *service.Service) (service.BootAnswer, error) {
			began, wasOpen := time.Now(), p.Fleet == "" || h.fleetByID(p.ID).admits(p.Generation, p.Kind)
			answer, err := s.Boots.Boot(ctx, service.BootRequest{Token: p.token, HWID: h.hwid})
			h.require(err != nil || wasOpen, spentToken, "a %s token of a generation that had ended was accepted", p.Kind)
			h.judgeBoot(p, began, answer, err)
			return answer, err
		})
		switch {
		case refusal.ReasonOf(err) == refusal.OverLimit && waits < 2:
			h.seen[overLimit]++
			waits++
			h.sleep(40 * time.Minute)
		case err != nil:
			return nil, p
		case answer.Pointer != "":
			p = h.readPointer(answer.Pointer, "")
			h.pause(pick(h.world, 0, 0, 0, 1, 2))
			if h.chance(25) { // a client that gave up on a request which is still running
				twin, ticket := &host{world: h.world, who: "twin of " + h.who}, p
				h.spawn(h.upTo(100*time.Millisecond), func() { twin.boot(ticket) })
			}
		default:
			h.sleep(h.upTo(pick(h.world, 50*time.Millisecond, h.spread, min(h.beat, store.URLLife))))
			return h.download(p, h.lifeAt(answer.Location)), p
		}
	}
}

func (w *world) lifeAt(location string) *life {
	u, _ := url.Parse(location)
	return w.byKey[strings.TrimPrefix(u.Path, "/")]
}

func (w *world) judgeBoot(p pointer, began time.Time, answer service.BootAnswer, err error) {
	if reason := refusal.ReasonOf(err); reason != "" && reason != refusal.OverLimit {
		w.seen[situation("boot refused as "+reason)]++
		w.require(!w.mustBoot(p, began), neverLockedOut, "a good %s token for %s was refused: %v", p.Kind, p.Machine, err)
	}
	if err != nil || answer.Location == "" {
		return
	}
	l := w.lifeAt(answer.Location)
	w.require((l.wanted() || l.spentAt.After(began)) && began.Before(l.Deadline), spentToken, "a redirect to %s, which is %s", l.BundleKey(), l.State)
	if p.Kind == token.Ticket {
		w.ticketLeadsTo(p.Machine, time.UnixMilli(p.IssuedAt), l)
	} else {
		w.require(l.ID == p.ID, spentToken, "the token of %s led to %s", p.ID, l.BundleKey())
	}
}

// mustBoot reports whether nothing has happened that ends the token.
func (w *world) mustBoot(p pointer, began time.Time) bool {
	if p.Kind == token.Boot {
		return w.byKey[machine.BundlePrefix+p.Machine+"/"+p.ID].usable()
	}
	if admitted := w.fleetByID(p.ID).admits(p.Generation, p.Kind); !admitted || p.Kind == token.Fleet {
		return admitted
	}
	issued := time.UnixMilli(p.IssuedAt)
	if !issued.After(w.deletedAt[p.Machine]) {
		w.seen[ticketAfterDelete]++
		return false
	}
	fresh := time.Since(issued) < fleet.TicketLife
	if l := w.byName[p.Machine]; l != nil {
		return l.usable() && (fresh || l.Origin.TicketAt.Equal(issued) && l.bornAt.Before(began))
	}
	return fresh && time.Since(w.deletedAt[p.Machine]) > machineBudget // or it may have met the record that went
}

func (w *world) download(p pointer, l *life) *delivery {
	key := l.BundleKey()
	c := w.contents[key]
	if c == nil {
		w.seen[purgedUnderRedirect]++
		w.require(!l.wanted(), redirectFinds, "%s is %s, and its bundle is missing", key, l.State)
		return nil
	}
	if !l.PurgedAt.IsZero() {
		// The gap that docs/security.md names: a URL from before the purge reads a write from after it.
		w.seen[lateWriteRead]++
		w.require(c.late, spentToken, "%s was read after its purge", key)
	}
	opened, err := provisioner.For(l.Format).OpenBundle(c.data)
	w.require(err == nil, pinnedBundle, "%s: %v", key, err)
	if p.Kind == token.Boot {
		w.require(c.sum() == p.hash, pinnedBundle, "%s does not have the pointer's hash", key)
	} else {
		config := w.configs[w.revisions[fmt.Sprint(l.Origin.FleetID, "/", l.Origin.Revision)]]
		w.require(bytes.Equal(opened.Config, config), pinnedBundle, "%s does not hold revision %d", key, l.Origin.Revision)
		// Two releases that race to store one bundle can leave the loser's hash in the record.
		// A fleet's pointer pins none, so no boot depends on it.
		w.require(c.sum() == l.BundleHash || l.rehashed, pinnedBundle, "%s does not have its record's hash", key)
		if l.rehashed {
			w.seen[rehashed]++
		}
	}
	if l.Format == machine.Raw {
		return &delivery{l, p.token}
	}
	return &delivery{l, opened.Files.Secret()}
}

// agent checks in, waits for its files and confirms them. It reports whether the instance is used up.
func (h *host) agent(d *delivery) (latched bool) {
	h.newKey()
	answer, err := h.checkIn(d)
	// A secret whose key is retired cannot be told from a forged one, so it latches nothing.
	latched = d.RequiredRole != "" && (err == nil || refusal.ReasonOf(err) != refusal.Unauthorized)
	for range 3 {
		if err == nil && (answer.Machine.Files.State == machine.FilesOwed || h.chance(15)) {
			h.pause(1)
			answer, err = h.checkIn(d)
		}
	}
	if len(answer.Files) == 0 {
		return latched
	}
	if _, err := insist(h.world, h.who, "confirm files", machineBudget, func(ctx context.Context, s *service.Service) (*machine.ReportedStatus, error) {
		return s.Checkins.Report(ctx, service.Caller{}, d.Name+"/"+h.key, machine.Report{FilesWritten: true})
	}); err != nil {
		h.require(d.ended(), neverLockedOut, "the machine key of %s was refused: %v", d.BundleKey(), err)
	} else if d.confirmedAt = time.Now(); h.chance(30) {
		_, _ = h.checkIn(d) // which judges the answer
	}
	return latched
}

func (h *host) checkIn(d *delivery) (service.CheckedIn, error) {
	caller := service.Caller{Identity: "arn:aws:sts::123456789012:assumed-role/node/" + h.instance}
	return insist(h.world, h.who, "check in as "+d.BundleKey(), machineBudget, func(ctx context.Context, s *service.Service) (service.CheckedIn, error) {
		began, retry := time.Now(), !d.CheckedInAt.IsZero()
		answer, err := s.Checkins.CheckIn(ctx, caller, service.CheckinRequest{Secret: d.secret, Key: h.key})
		switch reason := refusal.ReasonOf(err); {
		case err == nil:
			h.judgeCheckin(d.life, began, answer)
			if retry && len(answer.Files) > 0 {
				h.seen[filesOnRetry]++
			}
		case reason != "" && !h.pod:
			h.seen[situation("check-in refused as "+reason)]++
			rival := d.KeyHash != "" && d.KeyHash != hashOf(h.key)
			keyGone := h.retired(d.KeyID) && !d.needsKey()
			h.require(d.ended() || rival || keyGone, neverLockedOut, "the check-in of %s, which is %s, was refused: %v", d.BundleKey(), d.State, err)
		}
		return answer, err
	})
}

func (h *host) judgeCheckin(l *life, began time.Time, answer service.CheckedIn) {
	key := l.BundleKey()
	h.require(l.KeyHash == hashOf(h.key), oneKey, "%s accepted a key that it has not stored", key)
	h.require(answer.Machine.PurgedAt.IsZero() || h.deleted[key], trueReceipt, "the check-in says that %s is purged", key)
	if len(answer.Files) == 0 {
		h.require(answer.Machine.State != machine.Registered || !l.owedFiles(), neverLockedOut, "%s did not get its files", key)
		return
	}
	confirmed := !l.confirmedAt.IsZero() && l.confirmedAt.Before(began)
	h.require(l.inTime && !l.registeredAt.IsZero() && !confirmed && began.Sub(l.registeredAt) < machine.ReleaseTime,
		filesGuarded, "%s got files: in time %t, %s, confirmed %t", key, l.inTime, l.State, confirmed)
	h.require(string(answer.Files[0].Contents) == secretValue, neverLockedOut, "%s got an empty file", key)
	if l.RequiredRole == "" {
		return
	}
	if !slices.Contains(h.served[h.instance], h.key) {
		h.served[h.instance] = append(h.served[h.instance], h.key)
	}
	releases := h.releases[h.instance]
	h.require(len(h.served[h.instance]) <= 1+releases, oneKey, "%s got files for a further key, as %s", h.instance, key)
	h.require(!h.pod || releases > 0, oneKey, "a pod got files after its node %s had checked in", h.instance)
}
