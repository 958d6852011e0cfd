package provisioner

import (
	"crypto/sha256"
	"sync"

	"kindling/internal/agent"
)

// These bound knownHolds, which is emptied when it is full.
const (
	maxKnownConfigs = 256
	maxKnownUnits   = 200 // of one config
)

// hold is what a bundle needs to know of its config's units. It has their names, and nothing else of the config.
type hold struct {
	unitNames     []string
	files         []agent.File
	overlapsAgent bool
}

type holdKey struct {
	config   [sha256.Size]byte
	isSealed bool
}

// knownHolds spares all but the first machine of a fleet the parsing of its config.
var knownHolds = struct {
	sync.Mutex
	byConfig map[holdKey]hold
}{byConfig: map[holdKey]hold{}}

// holdFor returns slices that are shared, and must not be changed.
func holdFor(config []byte, isSealed bool) hold {
	key := holdKey{sha256.Sum256(config), isSealed}
	knownHolds.Lock()
	h, isKnown := knownHolds.byConfig[key]
	knownHolds.Unlock()
	if isKnown {
		return h
	}
	found := searchConfig(config)
	units := found.units
	h.unitNames, h.overlapsAgent = units.names(), found.overlapsAgent
	if isSealed {
		h.files = units.sealedHoldFiles()
	} else {
		h.files = units.holdFiles()
	}
	if len(units) > maxKnownUnits {
		return h
	}
	knownHolds.Lock()
	defer knownHolds.Unlock()
	if len(knownHolds.byConfig) >= maxKnownConfigs {
		clear(knownHolds.byConfig)
	}
	knownHolds.byConfig[key] = h
	return h
}
