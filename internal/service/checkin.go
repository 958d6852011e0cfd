package service

import (
	"context"
	"errors"
	"fmt"

	"kindling/api"
	"kindling/internal/identity"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/store"
	"kindling/internal/token"
)

// CheckIn spends a machine's token, binds its key, purges its bundle, and hands over the secret
// files that the record has released.
func (s *Service) CheckIn(ctx context.Context, c Caller, req api.Checkin) (api.CheckedIn, error) {
	claims, key, err := s.keys.Verify(ctx, req.Secret)
	if err != nil {
		return api.CheckedIn{}, err
	}
	if claims.Kind != token.Checkin && claims.Kind != token.Boot {
		return api.CheckedIn{}, token.ErrInvalid
	}
	if req.Key != "" && !machine.IsKey(req.Key) {
		return api.CheckedIn{}, refusal.New(refusal.InvalidRequest, "key must be 32 random bytes in lower-case hex")
	}
	checkin := machine.Checkin{Visit: s.visit(c), Key: req.Key, Status: req.Status, Instance: machine.InstanceOf(c.Identity, claims.Role)}
	if checkin.Instance != "" {
		if err := s.takeLatch(ctx, checkin, claims); err != nil {
			return api.CheckedIn{}, err
		}
	}
	sl, err := s.changeMachineBy(ctx, claims, key, func(m *machine.Machine) error {
		// Only a raw bundle has no secret in it, so only there may the pointer's token stand in.
		if claims.Kind == token.Boot && !m.Raw() {
			return refusal.New(refusal.Unauthorized, "this is the pointer's token: check in with the bundle's secret, /etc/kindling/checkin-secret")
		}
		return m.CheckIn(checkin)
	})
	if err != nil {
		return api.CheckedIn{}, err
	}
	m := s.tryPurge(ctx, sl)
	answer := api.CheckedIn{
		Name: m.Name, ID: m.ID, State: m.State, KeyFingerprint: m.Fingerprint(), Purged: !m.PurgedAt.IsZero(),
		FileState: m.Files.State, FileReason: m.Files.Reason,
	}
	// The stored decision alone counts, so a retry gets what the first try would have (rule 7).
	if m.Files.State == machine.FilesReleased {
		answer.Files, err = s.readFiles(ctx, m)
	}
	return answer, err
}

// readFiles fails as a passing fault even for a secret that does not exist, since an operator can
// still create it while the machine waits.
func (s *Service) readFiles(ctx context.Context, m *machine.Machine) ([]api.File, error) {
	files := make([]api.File, len(m.Files.List))
	_, err := s.forEach(ctx, len(files), func(i int) (err error) {
		wanted := m.Files.List[i]
		files[i].Path = wanted.Path
		if files[i].Contents, err = s.Secrets.Read(ctx, wanted.Secret); err == nil {
			return nil
		}
		cause := "could not be read, and the log says why"
		if errors.Is(err, store.ErrNotFound) {
			cause = "does not exist"
		}
		_, _ = s.changeMachine(ctx, m.Name, m.ID, func(m *machine.Machine) error { // the answer is a 503 either way
			m.SecretUnreadable(s.now(), wanted.Secret, cause)
			return nil
		})
		return fmt.Errorf("reading the secret %s: %v", wanted.Secret, err) //nolint:errorlint // a refusal inside must not become the answer
	})
	return files, err
}

// BindAttestationKey binds a TPM's key to the machine whose check-in secret comes with it.
func (s *Service) BindAttestationKey(ctx context.Context, c Caller, req api.BindKey) (machine.AttestationKey, error) {
	claims, key, err := s.keys.Verify(ctx, req.Secret)
	if err != nil {
		return machine.AttestationKey{}, err
	}
	if claims.Kind != token.Checkin {
		return machine.AttestationKey{}, token.ErrInvalid
	}
	bound, err := identity.Parse(req.Public)
	if err != nil {
		return bound, err
	}
	v := s.visit(c)
	_, err = s.changeMachineBy(ctx, claims, key, func(m *machine.Machine) error { return m.BindAttestationKey(v, bound) })
	return bound, err
}
