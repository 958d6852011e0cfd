// Package provisioner renders what a machine receives, the pointer and the bundle, and reads both
// back. Rendering is deterministic, because a pointer pins its bundle's hash.
package provisioner

import (
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"

	"kindling/internal/agent"
	"kindling/internal/refusal"
)

// The formats.
const (
	Ignition  = "ignition"
	CloudInit = "cloud-init"
	Raw       = "raw"
)

// MaxConfig is the largest config. In base64 it still fits Lambda's 6 MB request.
const MaxConfig = 4 << 20

// ErrTooLarge refuses a config over MaxConfig.
var ErrTooLarge = refusal.New(refusal.TooLarge,
	"the config is larger than the limit of 4 MiB (%d bytes): let the machine download large files instead of embedding them", MaxConfig)

// Kind is what rendering needs to know of a config.
type Kind struct {
	Format string `json:"format"`
	Spec   string `json:"spec,omitempty"` // an Ignition config's version
	MIME   bool   `json:"mime,omitempty"` // whether cloud-init user data is a MIME document
}

// Config is a user's config that has been validated.
type Config struct {
	Kind
	Data     []byte
	Warnings []string
}

// Render makes a bundle: the config, byte for byte, then the agent.
func Render(kind Kind, config []byte, settings agent.Settings) []byte {
	switch kind.Format {
	case Ignition:
		return renderIgnition(kind.Spec, config, settings)
	case CloudInit:
		return renderMIME(kind.MIME, config, settings)
	default:
		return config
	}
}

// Hash is a bundle's hash as Ignition writes it. Every spec knows SHA-512.
func Hash(bundle []byte) string {
	sum := sha512.Sum512(bundle)
	return "sha512-" + hex.EncodeToString(sum[:])
}

// Contents is an opened bundle.
type Contents struct {
	Config []byte
	Files  agent.Installed // what the bundle puts on the machine beside the config, by path
}

var errNotBundle = errors.New("the download is not a whole Kindling bundle")

// Open is the inverse of Render.
func Open(format string, bundle []byte) (Contents, error) {
	switch format {
	case Ignition:
		return openIgnition(bundle)
	case CloudInit:
		return openMIME(bundle)
	default:
		return Contents{Config: bundle}, nil
	}
}

// Secret is the check-in secret.
func (c Contents) Secret() string { return c.Files.Secret() }

// Machine is whose bundle it is.
func (c Contents) Machine() (name, id string) { return c.Files.Machine() }

// SpecNewer reports whether the Ignition spec a is newer than b, by major and minor version.
func SpecNewer(a, b string) bool {
	var x, y [2]int
	_, errA := fmt.Sscanf(a, "%d.%d", &x[0], &x[1])
	_, errB := fmt.Sscanf(b, "%d.%d", &y[0], &y[1])
	return errA == nil && errB == nil && (x[0] > y[0] || x[0] == y[0] && x[1] > y[1])
}
