package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

// hop is one request with a fleet's token or a ticket.
type hop struct {
	BootRequest
	claims     token.Claims
	key        token.Key
	fleet      *fleet.Fleet
	generation fleet.Generation
	visit      machine.Visit
}

func (h *hop) issuedAt() time.Time { return time.UnixMilli(h.claims.IssuedAt).UTC() }

// admit reads the fleet of a token or a ticket. With a refusal it still returns the fleet, if there is one.
func (s *Service) admit(ctx context.Context, claims token.Claims, now time.Time) (*fleet.Fleet, fleet.Generation, error) {
	sl, err := s.fleets().get(ctx, claims.Fleet)
	if err != nil {
		return nil, fleet.Generation{}, err
	}
	if sl.Record == nil || sl.Record.ID != claims.ID {
		return nil, fleet.Generation{}, refusal.New(refusal.Deleted, "this fleet was deleted: put the pointer of a fleet that exists into user data")
	}
	generation, err := sl.Record.Admit(claims.Generation, claims.Kind == token.Ticket, now)
	return sl.Record, generation, err
}

// bootFleet answers either hop, and counts a refusal where `fleet show` finds it.
func (s *Service) bootFleet(ctx context.Context, req BootRequest, claims token.Claims, key token.Key) (answer BootAnswer, err error) {
	h := &hop{BootRequest: req, claims: claims, key: key, visit: s.visit(req.Caller)}
	h.fleet, h.generation, err = s.admit(ctx, claims, h.visit.At)
	switch {
	case err != nil:
	case h.generation.KeyID != key.ID:
		err = token.ErrInvalid
	case claims.Kind == token.Fleet:
		answer.Pointer, err = s.issueTicket(h)
	default:
		answer.Location, err = s.enrol(ctx, h)
	}
	if reason := refusal.ReasonOf(err); reason != "" && h.fleet != nil {
		s.countRefusal(ctx, h.fleet, reason)
	}
	return answer, err
}

// issueTicket is the first hop. It writes nothing, so a retry costs nothing: the machine uses
// only the ticket that reaches it.
func (s *Service) issueTicket(h *hop) (string, error) {
	seed, err := fleet.CleanHWID(h.HWID)
	ticket := h.claims
	if ticket.HWID = seed != ""; err == nil && !ticket.HWID {
		seed, err = s.newID()
	}
	if err != nil {
		return "", err
	}
	ticket.Kind, ticket.Machine, ticket.IssuedAt = token.Ticket, h.fleet.MachineName(seed), h.visit.At.UnixMilli()
	return provisioner.Pointer{Kind: h.fleet.Current().Kind, Endpoint: h.generation.Endpoint, Token: h.key.Sign(ticket)}.Render()
}

// enrol is the second hop. It creates the ticket's one record, or finds it.
func (s *Service) enrol(ctx context.Context, h *hop) (location string, err error) {
	placed := false
	fetch := func(m *machine.Machine) error { return s.fetch(ctx, m, h.visit, h.BootRequest) }
	for range maxAttempts {
		sl, err := s.machines().get(ctx, h.claims.Machine)
		if err != nil {
			return "", err
		}
		if err := s.checkTicket(ctx, h, sl); err != nil {
			return "", err
		}
		if sl.Record == nil {
			err = s.createMember(ctx, h, sl, &placed)
		} else if sl, err = s.changeMachineFrom(ctx, sl, sl.Record.ID, fetch); err == nil {
			err = s.ensureBundle(ctx, h.fleet, sl)
		}
		if err == nil {
			return s.Objects.URL(ctx, sl.Record.BundleKey())
		}
		if !errors.Is(err, store.ErrConflict) {
			return "", err
		}
	}
	return "", errContended
}

func (s *Service) checkTicket(ctx context.Context, h *hop, sl *machineSlot) error {
	// Rule 3. Only a hardware ID can give a deleted machine's name a newer ticket.
	if !sl.DeletedAt.IsZero() && (!h.claims.HWID || !h.issuedAt().After(sl.DeletedAt)) {
		return errDeleted
	}
	switch m := sl.Record; {
	case m != nil && m.Origin.FleetID != h.fleet.ID:
		return errDeleted
	case m != nil && m.Origin.TicketAt.Equal(h.issuedAt()):
		return nil // from its first use on, the record's window decides
	}
	expiry, err := s.ticketExpiry(ctx, h.fleet, h.issuedAt(), h.visit.At)
	if err == nil && !h.visit.At.Before(expiry) {
		return refusal.New(refusal.Expired, "the ticket expired at %s: boot the machine again for a new one", expiry.Format(time.RFC3339))
	}
	return err
}

// createMember fills the empty slot. A request that loses a race and tries again keeps its place
// under the limit.
func (s *Service) createMember(ctx context.Context, h *hop, sl *machineSlot, placed *bool) error {
	if !*placed {
		if err := s.checkRoom(ctx, h.fleet, h.visit.At); err != nil {
			return err
		}
	}
	revision := h.fleet.Current()
	config, options, err := s.loadRevision(ctx, h.fleet, revision)
	if err != nil {
		return err
	}
	if !*placed {
		if err := s.takePlace(ctx, h.fleet, h.visit.At); err != nil {
			return err
		}
		*placed = true
	}
	id, err := s.newID() // rule 2
	if err != nil {
		return err
	}
	m := newMachine(h.claims.Machine, id, config.Kind, options.Options)
	m.Endpoint, m.KeyID = h.generation.Endpoint, h.key.ID
	m.Origin = machine.Origin{Fleet: h.fleet.Name, FleetID: h.fleet.ID, Revision: revision.Number, Generation: h.generation.Number, TicketAt: h.issuedAt()}
	m.Start(machine.Visit{At: h.visit.At, By: "fleet " + h.fleet.Name}, m.Window)
	if err := s.fetch(ctx, m, h.visit, h.BootRequest); err != nil {
		return err
	}
	data := s.render(m, h.key, config, options)
	m.BundleHash, sl.Record = provisioner.Hash(data), m
	if err := s.machines().save(ctx, sl); err != nil {
		return err
	}
	s.announce(ctx, m, 0)
	if err := s.checkStillActive(ctx, h, m); err != nil {
		return err
	}
	return s.putObject(ctx, m.BundleKey(), data)
}

// checkStillActive reads the fleet again once a machine's record is stored. A revocation, or a
// rotation with no grace, either shows here or finds that record, so none leaves a boot under way.
func (s *Service) checkStillActive(ctx context.Context, h *hop, m *machine.Machine) error {
	_, _, err := s.admit(ctx, h.claims, h.visit.At)
	if refusal.ReasonOf(err) == "" {
		return err
	}
	return cmp.Or(s.settle(ctx, m.Name, m.ID, func(m *machine.Machine) { m.Revoke(machine.Visit{At: s.now(), By: m.CreatedBy}) }), err)
}

// ensureBundle finishes for a request that made the record and may have got no further (rule 1).
func (s *Service) ensureBundle(ctx context.Context, f *fleet.Fleet, sl *machineSlot) error {
	m := sl.Record
	if stored, err := store.Exists(ctx, s.Objects, m.BundleKey()); err != nil || stored {
		return err
	}
	revision := f.Numbered(m.Origin.Revision)
	if revision == nil {
		return fmt.Errorf("revision %d of fleet %s is not in the record as it was read", m.Origin.Revision, f.Name)
	}
	config, options, err := s.loadRevision(ctx, f, revision)
	if err != nil {
		return err
	}
	key, err := s.keys.Key(ctx, m.KeyID)
	if err != nil {
		return err
	}
	data := s.render(m, key, config, options)
	if hash := provisioner.Hash(data); hash != m.BundleHash {
		// Another release made the record. A fleet's pointer pins no hash, so the receipt can follow.
		m.BundleHash = hash
		if err := s.machines().save(ctx, sl); err != nil {
			return err
		}
	}
	return s.putObject(ctx, m.BundleKey(), data)
}
