package service

import (
	"context"
	"errors"
	"fmt"

	"kindling/internal/agent"
	"kindling/internal/fleet"
	"kindling/internal/identity"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/store"
	"kindling/internal/token"
)

// bundles makes and stores the one object that each machine downloads. Deleting it is a purge, which
// machineRecords does.
type bundles struct {
	objects       store.Objects
	canRead       bool
	signingRegion string
}

// render makes a record's bundle. Within one release, the same record and input give the same bytes.
func (b *bundles) render(
	m *machine.Machine, key token.Key, config provisioner.Config, options fleet.Options,
) ([]byte, error) {
	settings := b.settings(m, key, options)
	parts, err := splitConfig(config, options, settings)
	if err != nil {
		return nil, errCannotSeal(m, err)
	}
	//mutant:bundle-holds-open-part
	return provisioner.For(config.Kind.Format).RenderBundle(parts.Open, settings), nil
}

// sealedPart returns what render leaves out of the bundle.
func (b *bundles) sealedPart(
	m *machine.Machine, key token.Key, config provisioner.Config, options fleet.Options,
) ([]byte, error) {
	parts, err := splitConfig(config, options, b.settings(m, key, options))
	if err != nil {
		return nil, errCannotSeal(m, err)
	}
	return parts.Payload, nil
}

// splitConfig makes a config into one machine's own, and takes out what is sealed.
func splitConfig(
	config provisioner.Config, options fleet.Options, settings agent.Settings,
) (provisioner.SealedConfig, error) {
	if options.Template {
		config.Data = settings.Fill(config.Data)
	}
	if !options.IsSealed() {
		return provisioner.SealedConfig{Open: config}, nil
	}
	return provisioner.For(config.Kind.Format).Seal(config, options.Seal)
}

// errCannotSeal is a passing fault. The apply has sealed this config before, so the machine is not to blame.
func errCannotSeal(m *machine.Machine, cause error) error {
	//nolint:errorlint // If the cause were wrapped, the refusal would end the boot.
	return fmt.Errorf("sealing revision %d of fleet %s: %v", m.Origin.Revision, m.Origin.Fleet, cause)
}

func (b *bundles) settings(m *machine.Machine, key token.Key, options fleet.Options) agent.Settings {
	secret := token.Claims{
		Kind: token.Checkin, Machine: m.Name, ID: m.ID, Role: identity.CanonicalRole(m.RequiredRole), Trust: m.Trust,
	}
	settings := agent.Settings{
		Name:        m.Name,
		ID:          m.ID,
		Endpoint:    m.Endpoint,
		Secret:      key.Sign(secret),
		Proxy:       options.Proxy,
		NoProxy:     options.NoProxy,
		CA:          options.CA,
		Cluster:     options.Cluster,
		HasTrust:    m.Trust != "",
		Sealed:      m.Sealed,
		AwaitsFiles: len(options.SecretFiles) > 0,
		TPM:         options.TPM,
		Scrub:       options.Scrub,

		RefreshSecrets: options.RefreshSecrets,
		StatusInterval: options.StatusInterval.Duration(),
	}
	if m.RequiredRole != "" {
		settings.SigningRegion = b.signingRegion
	}
	return settings
}

// put stores a bundle. One that is stored already is never overwritten (rule 1).
func (b *bundles) put(ctx context.Context, m *machine.Machine, bundle []byte) error {
	if m.Origin.FleetID != "" { // it is booting already
		ctx = store.WithShortLife(ctx)
	}
	return putObject(ctx, b.objects, m.BundleKey(), bundle)
}

func (b *bundles) exists(ctx context.Context, m *machine.Machine) (bool, error) {
	return store.Exists(ctx, b.objects, m.BundleKey())
}

// isDamaged reports whether a stored bundle lacks the record's hash, as far as this host can tell.
func (b *bundles) isDamaged(ctx context.Context, m *machine.Machine) (bool, error) {
	if !b.canRead {
		return false, nil
	}
	bundle, err := b.objects.Get(ctx, m.BundleKey())
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && provisioner.Hash(bundle) != m.BundleHash, err
}

// deleteIfDamaged makes room for a bundle that is about to be stored again.
func (b *bundles) deleteIfDamaged(ctx context.Context, m *machine.Machine) error {
	isDamaged, err := b.isDamaged(ctx, m)
	if err != nil || !isDamaged {
		return err
	}
	return deleteObject(ctx, b.objects, m.BundleKey())
}

func (b *bundles) signedURL(ctx context.Context, m *machine.Machine) (string, error) {
	return b.objects.URL(ctx, m.BundleKey())
}
