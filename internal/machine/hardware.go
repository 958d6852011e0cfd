package machine

import (
	"fmt"

	"kindling/internal/charset"
)

const (
	hardwareHashLength = 64
	// shortHardwareHash is enough hex digits to tell a machine from its clones in a timeline.
	shortHardwareHash = 12
)

func isHardwareHash(text string) bool {
	return len(text) == hardwareHashLength && charset.Only(text, charset.Hex)
}

// noteHardwareChange adds an event if a report comes from other hardware than the last one did. An
// original and its clone can take turns for ever, and the timeline keeps the first few turns.
func (m *Machine) noteHardwareChange(t Trigger, known, reported string) {
	if known == "" || known == reported {
		return
	}
	detail := fmt.Sprintf("the disk may have been cloned or moved: the hardware was %.*s and is now %.*s",
		shortHardwareHash, known, shortHardwareHash, reported)
	m.addEvent(t, EventHardwareChanged, detail)
}
