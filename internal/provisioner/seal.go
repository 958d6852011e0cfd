package provisioner

import "kindling/internal/refusal"

// sealAll is the pattern that seals a whole config.
const sealAll = "all"

// SealedConfig is a config in two parts.
type SealedConfig struct {
	// Open goes into the bundle. Its warnings are the config's own, followed by those about the seal.
	Open Config
	// Payload is released to the agent at the check-in.
	Payload []byte
	// Readable says in plain words what Open still holds.
	Readable []string
}

// Seal takes the whole config, since the part handler can give all of it to cloud-init.
func (cloudInit) Seal(config Config, patterns []string) (SealedConfig, error) {
	if len(patterns) != 1 || patterns[0] != sealAll {
		return SealedConfig{}, refusal.New(refusal.InvalidRequest,
			"a cloud-init config is sealed whole, not by paths: use `seal: all` alone")
	}
	return SealedConfig{Open: Config{Kind: config.Kind, Warnings: config.Warnings}, Payload: config.Data}, nil
}

func (raw) Seal(Config, []string) (SealedConfig, error) {
	return SealedConfig{}, refusal.New(refusal.InvalidRequest,
		"a raw config cannot be sealed, because its machine has no agent to check in: "+
			"leave out `seal`, or use a cloud-init or Ignition config")
}
