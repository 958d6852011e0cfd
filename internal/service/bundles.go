package service

import (
	"context"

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
	signingRegion string
}

// render makes a record's bundle. Within one release, the same record and input give the same bytes.
func (b *bundles) render(m *machine.Machine, key token.Key, config provisioner.Config, options fleet.Options) []byte {
	secret := token.Claims{Kind: token.Checkin, Machine: m.Name, ID: m.ID, Role: identity.CanonicalRole(m.RequiredRole)}
	settings := agent.Settings{
		Name:        m.Name,
		ID:          m.ID,
		Endpoint:    m.Endpoint,
		Secret:      key.Sign(secret),
		Proxy:       options.Proxy,
		NoProxy:     options.NoProxy,
		CA:          options.CA,
		Cluster:     options.Cluster,
		AwaitsFiles: len(options.SecretFiles) > 0,
		TPM:         options.TPM,
		Scrub:       options.Scrub,
	}
	if m.RequiredRole != "" {
		settings.SigningRegion = b.signingRegion
	}
	if options.Template {
		config.Data = settings.Fill(config.Data)
	}
	return provisioner.For(config.Kind.Format).RenderBundle(config, settings)
}

// put stores a bundle. One that is stored already is never overwritten (rule 1).
func (b *bundles) put(ctx context.Context, m *machine.Machine, bundle []byte) error {
	return putObject(ctx, b.objects, m.BundleKey(), bundle)
}

func (b *bundles) exists(ctx context.Context, m *machine.Machine) (bool, error) {
	return store.Exists(ctx, b.objects, m.BundleKey())
}

func (b *bundles) signedURL(ctx context.Context, m *machine.Machine) (string, error) {
	return b.objects.URL(ctx, m.BundleKey())
}
