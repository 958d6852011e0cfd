package bootclient

import (
	"context"
	"fmt"

	"kindling/api"
)

// Prover answers a challenge with the proof that a check-in carries.
type Prover func(api.Challenge) (proof string, err error)

// Challenge asks what the machine has to prove.
func (m *Machine) Challenge(ctx context.Context) (api.Challenge, error) {
	service, err := m.Client()
	if err != nil {
		return api.Challenge{}, err
	}
	return service.Challenge(ctx, api.ChallengeRequest{
		Secret: m.Secret(), Key: m.Key, EndorsementKey: m.EndorsementKey, ObjectName: m.ObjectName,
	})
}

// sendCheckin checks in, with a fresh proof if the machine has a Prover.
func (m *Machine) sendCheckin(ctx context.Context, sealedFrom *int) (api.CheckinResponse, error) {
	req := api.CheckinRequest{Secret: m.Secret(), Key: m.Key, SealedFrom: sealedFrom}
	if m.Prove != nil {
		challenge, err := m.Challenge(ctx)
		if err != nil {
			return api.CheckinResponse{}, err
		}
		req.Proof, err = m.Prove(challenge)
		if err != nil {
			return api.CheckinResponse{}, fmt.Errorf("making the proof: %w", err)
		}
	}
	service, err := m.Client()
	if err != nil {
		return api.CheckinResponse{}, err
	}
	return service.CheckIn(ctx, req)
}
