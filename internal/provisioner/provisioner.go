// Package provisioner writes what a machine receives, the pointer and the bundle, in the format of
// the program that sets the machine up. It also reads both back.
//
// The same input always gives the same bytes, because a pointer pins its bundle's hash.
package provisioner

import (
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"slices"

	"kindling/internal/agent"
	"kindling/internal/machine"
	"kindling/internal/refusal"
)

// Provisioner is what Kindling must know of a program that applies a config at the first boot.
type Provisioner interface {
	// RenderPointer writes the user data. Its output for a given input is frozen: if a repeated create
	// gave other bytes after an upgrade, that would replace every instance whose user data it is.
	RenderPointer(Pointer) string
	// ParsePointer is the inverse of RenderPointer. It reports false for any other text.
	ParsePointer(text []byte) (Pointer, bool)
	// PointerCarriesNetwork reports whether the pointer for such a config can name a proxy and a CA.
	PointerCarriesNetwork(machine.ConfigKind) bool

	// RenderBundle joins the config, byte for byte, with the agent.
	RenderBundle(Config, agent.Settings) []byte
	// OpenBundle is the inverse of RenderBundle. It fails for a bundle that was cut short.
	OpenBundle(bundle []byte) (Contents, error)

	// Seal splits a config into what its bundle may hold and what is released at the check-in. The same input
	// always gives the same result. A refusal names the pattern and the position, and never quotes the config.
	// Each boot seals its stored revision again, so what one release has accepted, no later one may refuse.
	Seal(config Config, patterns []string) (SealedConfig, error)

	// Copies lists where the program keeps the config on the machine, unless it is scrubbed.
	Copies() []Copy
}

var byFormat = map[string]Provisioner{
	machine.Ignition:  ignition{},
	machine.CloudInit: cloudInit{},
	machine.Raw:       raw{},
}

var formats = slices.Sorted(maps.Keys(byFormat))

// IsFormat reports whether a provisioner has the format.
func IsFormat(format string) bool { return byFormat[format] != nil }

// For returns the provisioner of a format. A format that has none is treated as raw.
func For(format string) Provisioner {
	if p, ok := byFormat[format]; ok {
		return p
	}
	return raw{}
}

// MaxConfig is the largest config. In base64 it still fits into Lambda's 6 MB request.
const MaxConfig = 4 << 20

// ErrTooLarge refuses a config over MaxConfig.
var ErrTooLarge = refusal.New(refusal.TooLarge, "the config is larger than the limit of 4 MiB (%d bytes): "+
	"let the machine download large files instead of embedding them", MaxConfig)

// Config is a user's config that has been validated.
type Config struct {
	Kind     machine.ConfigKind
	Data     []byte
	Warnings []string
}

// Contents is an opened bundle.
type Contents struct {
	Config []byte
	Files  agent.Installed // what the bundle puts on the machine beside the config
}

// Copy is a place on a machine that holds some of its config.
type Copy struct {
	Where string
	What  string
}

var errNotBundle = errors.New("the download is not a whole Kindling bundle")

// Hash returns a bundle's hash in the form that Ignition reads. Every spec knows SHA-512.
func Hash(bundle []byte) string {
	sum := sha512.Sum512(bundle)
	return hashPrefix + hex.EncodeToString(sum[:])
}

const hashPrefix = "sha512-"

// HashStream is Hash for a bundle that is not in memory.
func HashStream(bundle io.Reader) (string, error) {
	hash := sha512.New()
	_, err := io.Copy(hash, bundle)
	return hashPrefix + hex.EncodeToString(hash.Sum(nil)), err
}
