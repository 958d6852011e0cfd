package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

// timeToStore is how much of its time a request must have left to take a place and store a record.
const timeToStore = time.Second

var errNoTimeLeft = refusal.New(refusal.Unavailable, "the service is slow at the moment: try again")

// fleetBoots takes a machine of a fleet through its two hops. The first trades the fleet's token for a
// ticket, and the second trades the ticket for a record and a bundle of the machine's own.
type fleetBoots struct {
	ring     *keyRing
	fleets   *fleetRecords
	machines *machineRecords
	bundles  *bundles
	counters *counters
	clock    clock
	random   io.Reader
}

// hop is one request with a fleet's token or a ticket.
type hop struct {
	BootRequest
	claims     token.Claims
	key        token.Key
	trigger    machine.Trigger
	fleet      *fleet.Fleet
	generation fleet.Generation

	hasPlace bool // whether this request has taken a place under the fleet's limit
}

func (h *hop) ticketIssuedAt() time.Time { return time.UnixMilli(h.claims.IssuedAt).UTC() }

// acceptedBy returns the generation of the hop's token, or the reason why the fleet refuses it.
func (h *hop) acceptedBy(f *fleet.Fleet) (fleet.Generation, error) {
	if h.claims.Kind == token.Ticket {
		return f.AcceptTicket(h.claims.Generation, h.trigger.At)
	}
	return f.AcceptPointer(h.claims.Generation, h.trigger.At)
}

// boot answers either hop, and counts a refusal so that operators can see why machines do not join.
func (s *fleetBoots) boot(
	ctx context.Context, req BootRequest, claims token.Claims, key token.Key,
) (BootAnswer, error) {
	trigger := s.clock.trigger(req.Caller)
	f, err := s.fleets.findByToken(ctx, claims)
	if err != nil {
		return BootAnswer{}, err
	}
	answer, err := s.answer(ctx, &hop{BootRequest: req, claims: claims, key: key, trigger: trigger, fleet: f})
	if refusal.Is(err) {
		s.counters.countRefusal(ctx, f.ID, f.Name, string(refusal.ReasonOf(err)))
	}
	return answer, err
}

func (s *fleetBoots) answer(ctx context.Context, h *hop) (answer BootAnswer, err error) {
	h.generation, err = h.acceptedBy(h.fleet)
	if err != nil {
		return answer, err
	}
	if h.generation.KeyID != h.key.ID {
		return answer, token.ErrInvalid
	}
	if h.claims.Kind == token.Fleet {
		return s.issueTicket(h)
	}
	answer.Location, err = s.redeemTicket(ctx, h)
	return answer, err
}

// issueTicket is the first hop. It writes nothing, so a retry costs nothing: the machine uses only
// the ticket that reaches it.
func (s *fleetBoots) issueTicket(h *hop) (answer BootAnswer, err error) {
	hwid, err := fleet.NormalizeHWID(h.HWID)
	if err != nil {
		return answer, err
	}
	seed := hwid
	if hwid == "" {
		seed, err = machine.NewID(s.random)
		if err != nil {
			return answer, err
		}
	}
	ticket := h.claims
	ticket.Kind = token.Ticket
	ticket.Machine = h.fleet.MachineName(seed)
	ticket.NamedByHWID = hwid != ""
	ticket.HWID = hwid
	ticket.IssuedAt = h.trigger.At.UnixMilli()
	second := provisioner.Pointer{
		Kind: h.fleet.CurrentRevision().Kind, Endpoint: h.generation.Endpoint, Token: h.key.Sign(ticket),
	}
	if h.fleet.Options.IsRaw() {
		return BootAnswer{TicketURL: second.URL()}, nil
	}
	answer.Pointer, err = second.Render()
	return answer, err
}

// redeemTicket is the second hop. It creates the ticket's one record, or finds it.
func (s *fleetBoots) redeemTicket(ctx context.Context, h *hop) (location string, err error) {
	var m *machine.Machine
	err = store.RetryOnConflict(func() error {
		slot, err := s.machines.Get(ctx, h.claims.Machine)
		if err != nil {
			return err
		}
		if err := s.checkTicket(ctx, h, slot); err != nil {
			return err
		}
		if slot.Record == nil {
			m, err = s.createMachine(ctx, h, slot)
		} else {
			m, err = s.fetchAgain(ctx, h, slot)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return s.bundles.signedURL(ctx, m)
}

func (s *fleetBoots) checkTicket(ctx context.Context, h *hop, slot *machineSlot) error {
	issuedAt := h.ticketIssuedAt()
	// Rule 3: a deleted machine's name is used again only by a newer ticket, and only a hardware ID
	// can give a newer ticket the same name.
	isNewerThanDelete := h.claims.NamedByHWID && issuedAt.After(slot.DeletedAt)
	//mutant:tombstone-refuses-ticket
	if !slot.DeletedAt.IsZero() && !isNewerThanDelete {
		return errMachineDeleted
	}
	m := slot.Record
	if m != nil && m.Origin.FleetID != h.fleet.ID {
		return errMachineDeleted
	}
	if m != nil && m.Origin.TicketAt.Equal(issuedAt) {
		return nil // once a ticket has made its record, the record's window decides
	}
	expiry, err := s.counters.ticketExpiry(ctx, h.fleet, issuedAt, h.trigger.At)
	if err != nil {
		return err
	}
	if !h.trigger.At.Before(expiry) {
		return refusal.New(refusal.Expired,
			"the ticket expired at %s: boot the machine again for a new one", expiry.Format(time.RFC3339))
	}
	return nil
}

// createMachine fills an empty slot, and stores the bundle.
func (s *fleetBoots) createMachine(ctx context.Context, h *hop, slot *machineSlot) (*machine.Machine, error) {
	revision := h.fleet.CurrentRevision()
	// The limit is looked at first, so that a full fleet reads no config.
	if !h.hasPlace {
		if err := s.counters.checkPlaceFree(ctx, h.fleet, h.trigger.At); err != nil {
			return nil, err
		}
	}
	loaded, err := s.fleets.loadRevision(ctx, h.fleet, revision)
	if err != nil {
		return nil, err
	}
	defer loaded.release()
	config, options := loaded.config, loaded.options
	id, err := machine.NewID(s.random) // rule 2: new on every attempt
	if err != nil {
		return nil, err
	}
	createdBy := machine.Trigger{At: h.trigger.At, By: "fleet " + h.fleet.Name}
	m := machine.New(h.claims.Machine, id, config.Kind, options.Options, time.Duration(options.Window), createdBy)
	m.Endpoint = h.generation.Endpoint
	m.SigningKeyID = h.key.ID
	m.Origin = machine.FleetOrigin{
		Fleet:      h.fleet.Name,
		FleetID:    h.fleet.ID,
		Revision:   revision.Number,
		Generation: h.generation.Number,
		TicketAt:   h.ticketIssuedAt(),
	}
	if options.IsSealed() {
		m.OweSealedConfig()
	}
	fetch := s.machines.fetchTransition(ctx, h.trigger, h.ClientSpec, h.claims.HWID)
	if err := fetch(m); err != nil {
		return nil, err
	}
	bundle, err := s.bundles.render(m, h.key, config, options)
	if err != nil {
		return nil, err
	}
	m.BundleHash = provisioner.Hash(bundle)

	ctx, cancel := outlastCaller(ctx)
	defer cancel()
	if err := s.takePlace(ctx, h); err != nil {
		return nil, err
	}
	if err := s.machines.saveNew(ctx, slot, m); err != nil {
		return nil, err
	}
	if err := s.revokeIfFleetClosed(ctx, h, m); err != nil {
		return nil, err
	}
	return m, s.bundles.put(ctx, m, bundle)
}

// takePlace comes after all the slow steps, so that a request which runs out of time wastes no place. One that tries
// again keeps the place that it has.
func (s *fleetBoots) takePlace(ctx context.Context, h *hop) error {
	if h.hasPlace {
		return nil
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < timeToStore {
		return errNoTimeLeft
	}
	err := s.counters.takePlace(ctx, h.fleet, h.trigger.At)
	h.hasPlace = err == nil
	return err
}

// outlastCaller keeps a context's deadline, and goes on if the caller hangs up.
func outlastCaller(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(context.WithoutCancel(ctx), deadline)
	}
	return ctx, func() {}
}

// revokeIfFleetClosed reads the fleet again, now that the machine's record is stored. If the fleet is
// revoked, or rotated with no grace, then either that shows here or its search finds this record.
// So neither leaves a boot under way.
func (s *fleetBoots) revokeIfFleetClosed(ctx context.Context, h *hop, m *machine.Machine) error {
	f, err := s.fleets.findByToken(ctx, h.claims)
	if err == nil {
		_, err = h.acceptedBy(f)
	}
	if !refusal.Is(err) {
		return err
	}
	revokeErr := s.machines.changeAndPurge(ctx, m.Name, m.ID, func(m *machine.Machine) {
		m.Revoke(machine.Trigger{At: s.clock.now(), By: m.CreatedBy})
	})
	return cmp.Or(revokeErr, err)
}

// fetchAgain answers a ticket whose record exists.
func (s *fleetBoots) fetchAgain(ctx context.Context, h *hop, slot *machineSlot) (*machine.Machine, error) {
	fetch := s.machines.fetchTransition(ctx, h.trigger, h.ClientSpec, h.claims.HWID)
	slot, err := s.machines.changeSlot(ctx, slot, slot.Record.ID, fetch)
	if err != nil {
		return nil, err
	}
	// Rule 1: the request that made the record may have got no further.
	//mutant:repeated-hop-stores-bundle
	err = s.ensureBundle(ctx, h.fleet, slot)
	return slot.Record, err
}

// ensureBundle stores a missing bundle, from the revision that the record names.
func (s *fleetBoots) ensureBundle(ctx context.Context, f *fleet.Fleet, slot *machineSlot) error {
	m := slot.Record
	stored, err := s.bundles.exists(ctx, m)
	if err != nil || stored {
		return err
	}
	//mutant:bundle-from-own-revision
	revision := f.WantedRevision(m.Origin.Revision)
	if revision == nil {
		return fmt.Errorf("revision %d of fleet %s is not in the record as it was read", m.Origin.Revision, f.Name)
	}
	loaded, err := s.fleets.loadRevision(ctx, f, revision)
	if err != nil {
		return err
	}
	defer loaded.release()
	key, err := s.ring.key(ctx, m.SigningKeyID)
	if err != nil {
		return err
	}
	bundle, err := s.bundles.render(m, key, loaded.config, loaded.options)
	if err != nil {
		return err
	}
	if hash := provisioner.Hash(bundle); hash != m.BundleHash {
		// Another release made the record. A fleet's pointer pins no hash, so the record can be corrected.
		m.BundleHash = hash
		if err := s.machines.Save(ctx, slot); err != nil {
			return err
		}
	}
	return s.bundles.put(ctx, m, bundle)
}
