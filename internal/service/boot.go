package service

import (
	"context"
	"fmt"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/token"
)

// BootRequest is a GET of /v1/boot.
type BootRequest struct {
	Caller
	Token      string
	HWID       string // optional, with a fleet's token
	ClientSpec string // the newest Ignition spec that the client says it reads
}

// BootAnswer is where the machine goes next.
type BootAnswer struct {
	Location string // the bundle's signed URL
	Pointer  string // or, on a fleet's first hop, a pointer with a ticket
}

// Boot answers a machine that presents a pointer's token.
func (s *Service) Boot(ctx context.Context, req BootRequest) (BootAnswer, error) {
	claims, key, err := s.keys.Verify(ctx, req.Token)
	if err != nil {
		return BootAnswer{}, err
	}
	if claims.Kind == token.Fleet || claims.Kind == token.Ticket {
		return s.bootFleet(ctx, req, claims, key)
	}
	if claims.Kind != token.Boot {
		return BootAnswer{}, token.ErrInvalid
	}
	v := s.visit(req.Caller)
	sl, err := s.changeMachineBy(ctx, claims, key, func(m *machine.Machine) error { return s.fetch(ctx, m, v, req) })
	if err != nil {
		return BootAnswer{}, err
	}
	location, err := s.Objects.URL(ctx, sl.Record.BundleKey())
	return BootAnswer{Location: location}, err
}

// fetch applies the transition, and logs a fetch for which the timeline has no room, so that each
// can be traced to its machine.
func (s *Service) fetch(ctx context.Context, m *machine.Machine, v machine.Visit, req BootRequest) error {
	known := len(m.Timeline)
	err := m.Fetch(v, req.specNote(m))
	if len(m.Timeline) == known {
		s.Log.InfoContext(ctx, "fetch not on the timeline", "machine", m.Name, "id", m.ID, "address", v.Address, "refused", err != nil)
	}
	return err
}

// specNote explains ahead a boot that will fail on the machine, where nobody sees why.
func (req BootRequest) specNote(m *machine.Machine) string {
	if !provisioner.SpecNewer(m.Spec, req.ClientSpec) {
		return ""
	}
	return fmt.Sprintf("the config is Ignition spec %s and this client reads up to %s, so it will fail: use an older spec or a newer image",
		m.Spec, req.ClientSpec)
}
