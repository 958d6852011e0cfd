package service

import (
	"context"

	"kindling/internal/machine"
	"kindling/internal/refusal"
)

// Pointer returns the pointer of a machine that was created from the same input, and stores nothing. So
// only someone who has the config gets the pointer, as with a repeated Create.
func (s *Machines) Pointer(ctx context.Context, caller Caller, req CreateRequest) (Created, error) {
	reserved, err := s.validator.memory.reserve(ctx, len(req.Config))
	if err != nil {
		return Created{}, err
	}
	defer reserved.release()
	c, err := s.validateCreation(ctx, caller, req)
	if err != nil {
		return Created{}, err
	}
	m, err := s.Get(ctx, req.Name)
	if err != nil {
		return Created{}, err
	}
	noteMachine(ctx, m)
	c.ring, err = s.ring.load(ctx)
	if err != nil {
		return Created{}, err
	}
	if err := c.checkSameInput(m); err != nil {
		return Created{}, err
	}
	key, _ := c.ring.Find(m.SigningKeyID) // checkSameInput has found it
	if err := s.checkBundleIsStored(ctx, m); err != nil {
		return Created{}, err
	}
	return s.answer(ctx, c, m, key)
}

// checkBundleIsStored keeps rule 1: no pointer is handed out while its bundle may be missing.
func (s *Machines) checkBundleIsStored(ctx context.Context, m *machine.Machine) error {
	if !m.WantsBundle() {
		return nil
	}
	stored, err := s.bundles.exists(ctx, m)
	if err == nil && !stored {
		return refusal.New(refusal.WrongState, "the create of machine %s did not finish: repeat it", m.Name)
	}
	return err
}
