package service

import (
	"context"

	"kindling/internal/fleet"
	"kindling/internal/identity"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/store"
)

// validator checks a config together with its options, for a machine and for a fleet alike.
type validator struct {
	checkConfig           ValidateFunc
	readUnchecked         ValidateFunc
	secrets               store.Secrets
	trusts                store.Table[Trust]
	verifiesAWSSignatures bool
	// memory is apart from that of the boots, which must not wait for an operator.
	memory *memory
}

// validate returns the config and the options in the form in which they are hashed and stored. The
// options are checked even with noCheck.
func (v *validator) validate(
	ctx context.Context, caller Caller, data []byte, options fleet.Options, noCheck bool,
) (config provisioner.Config, _ fleet.Options, err error) {
	if err := options.CheckNeedsNoAgent(); err != nil {
		return config, options, err
	}
	options.Options, err = options.Normalize()
	if err != nil {
		return config, options, err
	}
	if err := v.checkRole(caller, options.RequireRole); err != nil {
		return config, options, err
	}
	for _, f := range options.SecretFiles {
		if err := v.secrets.CheckName(f.Secret); err != nil {
			return config, options, err
		}
	}
	readConfig := v.checkConfig
	if noCheck {
		readConfig = v.readUnchecked
	}
	config, err = readConfig(data, options.Format, options.Template)
	if err != nil {
		return config, options, err
	}
	options.Format = config.Kind.Format
	if err := v.checkTrustExists(ctx, options.Trust); err != nil {
		return config, options, err
	}
	config.Warnings = append(config.Warnings, networkWarnings(config.Kind, options.Network)...)
	config.Warnings = append(config.Warnings, secretFileWarnings(options.Options)...)
	return config, options, nil
}

func (v *validator) checkRole(caller Caller, role string) error {
	if role == "" {
		return nil
	}
	if !v.verifiesAWSSignatures {
		return refusal.New(refusal.InvalidRequest, "`requireRole` needs the stack, because only API Gateway "+
			"can verify an instance's AWS signature: with `kindling serve`, use `trust` or `approve`")
	}
	return identity.CheckRole(role, caller.Identity)
}

func (v *validator) checkTrustExists(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	trust, err := v.trusts.Find(ctx, name)
	if err == nil && trust == nil {
		return refusal.New(refusal.InvalidRequest,
			"`trust` names %s, which does not exist: set that trust first (see `kindling trust set --help`)", name)
	}
	return err
}

func networkWarnings(kind machine.ConfigKind, network machine.Network) []string {
	switch {
	case network.IsDefault():
		return nil
	case !pointerCarriesNetwork(kind):
		return []string{"only the agent gets the proxy and the CA: a pointer can carry them from Ignition spec 3.1, " +
			"so this machine's image must have them for the fetch"}
	case network.ProxyHasCredentials():
		return []string{"the proxy's user and password stand in the pointer, readable in user data"}
	default:
		return nil
	}
}

func pointerCarriesNetwork(kind machine.ConfigKind) bool {
	return provisioner.For(kind.Format).PointerCarriesNetwork(kind)
}
