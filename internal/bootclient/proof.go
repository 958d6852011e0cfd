package bootclient

import (
	"context"
	"fmt"

	"kindling/api"
	"kindling/internal/retry"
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

// sendCheckin checks in, with a fresh proof if the machine has a Prover. Like the agent, it makes
// another proof if the first was stale.
func (m *Machine) sendCheckin(ctx context.Context, sealedFrom *int) (answer api.CheckinResponse, err error) {
	isStale := func(err error) bool { return api.ReasonOf(err) == api.ReasonStaleProof }
	err = retry.Backoff(m.RetryFor).While(ctx, isStale, func() (err error) {
		answer, err = m.proveAndCheckIn(ctx, sealedFrom)
		return err
	})
	return answer, err
}

func (m *Machine) proveAndCheckIn(ctx context.Context, sealedFrom *int) (api.CheckinResponse, error) {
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
