package simulation

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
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

// pointer is a parsed pointer or ticket.
type pointer struct {
	token.Claims
	token      string
	bundleHash string // set only for a single machine
}

func (w *world) readPointer(text, bundleHash string) pointer {
	parsed, err := provisioner.ParsePointer([]byte(text))
	if err != nil {
		panic(err)
	}
	unverified, _ := token.Parse(parsed.Token)
	claims, err := unverified.Verify(w.allSigningKeys[unverified.KeyID])
	if err != nil {
		panic(err)
	}
	return pointer{Claims: claims, token: parsed.Token, bundleHash: bundleHash}
}

// bundle is what a host keeps of a download.
type bundle struct {
	machine       *machineHistory
	checkinSecret string
}

// boot follows a pointer to its bundle, which is nil if the host gets none. It also returns the last
// pointer that it used, which is the ticket if the fleet gave one.
func (h *host) boot(p pointer) (*bundle, pointer) {
	waitsForLimit := 0
	for {
		answer, err := h.requestBoot(p)
		switch {
		case refusal.ReasonOf(err) == refusal.OverLimit && waitsForLimit < 2:
			h.seen[waitedForLimit]++
			waitsForLimit++
			h.sleep(40 * time.Minute)
		case err != nil:
			return nil, p
		case answer.Location == "":
			isRaw := h.fleetByID(p.ID).stored.PointerKind.Format == machine.Raw
			h.require(isRaw == (answer.TicketURL != ""), neverLockedOut, "a ticket that its client cannot follow")
			p = h.readPointer(cmp.Or(answer.Pointer, answer.TicketURL), "")
			h.sleepTicks(pick(h.world, 0, 0, 0, 1, 2))
			if h.chance(25) {
				h.spawnDuplicateBoot(p)
			}
		default:
			h.sleep(h.upTo(pick(h.world, 50*time.Millisecond, h.jitter, min(h.tick, store.URLLife))))
			return h.download(p, h.machineAt(answer.Location)), p
		}
	}
}

// spawnDuplicateBoot presents the ticket a second time at almost the same moment, as a client does when
// it gives up on a request that is still running.
func (h *host) spawnDuplicateBoot(ticket pointer) {
	twin := &host{world: h.world, who: "twin of " + h.who}
	h.spawn(h.upTo(100*time.Millisecond), func() { twin.boot(ticket) })
}

// requestBoot makes one hop, and checks the service's answer to every try.
func (h *host) requestBoot(p pointer) (service.BootAnswer, error) {
	try := func(ctx context.Context, s *service.Service) (service.BootAnswer, error) {
		began := time.Now()
		generationWasLive := p.Fleet == "" || h.fleetByID(p.ID).mustAccept(p.Generation, p.Kind)
		answer, err := s.Boots.Boot(ctx, service.BootRequest{Token: p.token, HWID: h.hwid})
		if err != nil {
			h.checkBootError(p, began, err)
			return answer, err
		}
		h.require(generationWasLive, spentStaysSpent, "a %s token of a generation that had ended was accepted", p.Kind)
		if answer.Location != "" {
			h.checkRedirect(p, began, h.machineAt(answer.Location))
		}
		return answer, nil
	}
	return callWithRetries(h.world, h.who, "boot with "+string(p.Kind), machineTimeout, try)
}

// machineAt returns the machine whose bundle a redirect leads to.
func (w *world) machineAt(location string) *machineHistory {
	u, _ := url.Parse(location)
	return w.machineByKey[strings.TrimPrefix(u.Path, "/")]
}

// checkBootError requires a good reason for a refusal that is final.
func (w *world) checkBootError(p pointer, began time.Time, err error) {
	reason := refusal.ReasonOf(err)
	if reason == "" || reason == refusal.OverLimit || reason == refusal.Unavailable {
		return
	}
	w.seen[bootRefused(reason)]++
	if p.Kind == token.Ticket && w.fleetByID(p.ID).mustAccept(p.Generation, p.Kind) && w.wasIssuedBeforeDelete(p) {
		w.seen[ticketAfterDelete]++
	}
	w.require(!w.mustBoot(p, began), neverLockedOut, "a good %s token for %s was refused: %v", p.Kind, p.Machine, err)
}

// mustBoot reports whether the service had to accept the token in a request that began at that time.
func (w *world) mustBoot(p pointer, began time.Time) bool {
	switch p.Kind {
	case token.Boot:
		return w.machineByKey[machine.BundlePrefix+p.Machine+"/"+p.ID].tokenMustWork()
	case token.Fleet:
		return w.fleetByID(p.ID).mustAccept(p.Generation, p.Kind)
	default:
		return w.ticketMustBoot(p, began)
	}
}

func (w *world) ticketMustBoot(ticket pointer, began time.Time) bool {
	if !w.fleetByID(ticket.ID).mustAccept(ticket.Generation, ticket.Kind) || w.wasIssuedBeforeDelete(ticket) {
		return false
	}
	issuedAt := time.UnixMilli(ticket.IssuedAt)
	fresh := time.Since(issuedAt) < fleet.TicketLife
	m := w.machineByName[ticket.Machine]
	if m == nil {
		// After a recent delete, the request may have been refused by the record that has since gone.
		return fresh && time.Since(w.lastDeletedAt[ticket.Machine]) > machineTimeout
	}
	// A ticket that is too old to make a machine still fetches the bundle of the one that it has made.
	madeThisMachine := m.stored.Origin.TicketAt.Equal(issuedAt) && m.firstStoredAt.Before(began)
	return m.tokenMustWork() && (fresh || madeThisMachine)
}

func (w *world) wasIssuedBeforeDelete(ticket pointer) bool {
	return !time.UnixMilli(ticket.IssuedAt).After(w.lastDeletedAt[ticket.Machine])
}

// checkRedirect requires that the token is this machine's, and that it worked when the request began.
func (w *world) checkRedirect(p pointer, began time.Time, m *machineHistory) {
	wasUnspent := !m.isSpent() || m.spentAt.After(began)
	w.require(wasUnspent && began.Before(m.stored.Deadline), spentStaysSpent,
		"a redirect to %s, which is %s", m.bundleKey, m.stored.State)
	if p.Kind == token.Ticket {
		w.ticketUsed(p.Machine, time.UnixMilli(p.IssuedAt), m)
	} else {
		w.require(m.stored.ID == p.ID, spentStaysSpent, "the token of %s led to %s", p.ID, m.bundleKey)
	}
}

// download reads the machine's bundle and checks it. It returns nil if the bundle is gone.
func (w *world) download(p pointer, m *machineHistory) *bundle {
	key := m.bundleKey
	o := w.bucket[key]
	if o == nil {
		w.seen[purgedBeforeDownload]++
		w.require(m.isSpent(), redirectFindsBundle, "%s is %s, and its bundle is missing", key, m.stored.State)
		return nil
	}
	if !m.stored.PurgedAt.IsZero() {
		// A URL from before the purge can read a write that landed after it. docs/security.md names this gap.
		w.seen[lateWriteRead]++
		w.require(o.landedAfterDelete, spentStaysSpent, "%s was read after its purge", key)
	}
	opened, err := provisioner.For(m.stored.Format).OpenBundle(o.data)
	w.require(err == nil, bundleIsPinned, "%s: %v", key, err)
	if p.Kind == token.Boot {
		w.require(o.hash() == p.bundleHash, bundleIsPinned, "%s does not have the pointer's hash", key)
	} else {
		w.checkFleetBundle(m, o, opened.Config)
	}
	if m.stored.Format == machine.Raw {
		return &bundle{machine: m, checkinSecret: p.token}
	}
	return &bundle{machine: m, checkinSecret: opened.Files.Secret()}
}

func (w *world) checkFleetBundle(m *machineHistory, o *object, config []byte) {
	if m.isSealed {
		w.require(len(config) == 0, sealedStaysOut, "%s holds a config", m.bundleKey)
	} else {
		w.require(bytes.Equal(config, m.config), bundleIsPinned,
			"%s does not hold revision %d", m.bundleKey, m.stored.Origin.Revision)
	}
	// Two releases that race to store one bundle can leave the loser's hash in the record.
	// A fleet's pointer pins no hash, so no boot depends on it.
	w.require(o.hash() == m.stored.BundleHash || m.hashChanged, bundleIsPinned,
		"%s does not have its record's hash", m.bundleKey)
	if m.hashChanged {
		w.seen[bundleHashChanged]++
	}
}
