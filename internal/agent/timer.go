package agent

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"
)

// StatusTimer starts the status reports.
const StatusTimer = "kindling-status.timer"

// longestLead keeps the first report out of the boot, which makes reports of its own.
const longestLead = 2 * time.Minute

// timerText uses nothing that systemd 209 lacks. RandomizedDelaySec is later, and would lengthen every interval.
//
// The first OnActiveSec is the report after a boot. The second moves the machine to its place in the interval, from
// which OnUnitActiveSec goes on.
//
// A daemon-reload starts the count of OnActiveSec again, so frequent ones would put the reports off for ever.
// OnStartupSec ends that, an interval after the machine's place. It cannot stand in for OnActiveSec:
// machines that are approved together after a long wait would all be past it, and report in step from then on.
//
// The default AccuracySec, a minute, would add up to a minute to every interval.
const timerText = `[Unit]
Description=Report to Kindling

[Timer]
OnActiveSec=%dms
OnActiveSec=%dms
OnStartupSec=%dms
OnUnitActiveSec=%dms
AccuracySec=100ms

[Install]
WantedBy=timers.target
`

func (s Settings) statusTimer() Unit {
	lead := min(s.StatusInterval, longestLead)
	place := s.placeInInterval()
	// A machine may come back from a reboot with a new address, on other hardware, or with outdated secrets.
	afterBoot := lead + place%lead
	inPlace := lead + place
	atTheLatest := inPlace + s.StatusInterval
	text := fmt.Sprintf(timerText,
		afterBoot.Milliseconds(), inPlace.Milliseconds(), atTheLatest.Milliseconds(), s.StatusInterval.Milliseconds())
	return newUnit(StatusTimer, text)
}

// placeInInterval gives each machine a place of its own, so that a pool which boots at once reports evenly.
// It comes from the machine's ID, because the same inputs must make the same bundle.
func (s Settings) placeInInterval() time.Duration {
	hash := sha256.Sum256([]byte(s.ID))
	return time.Duration(binary.BigEndian.Uint64(hash[:]) % uint64(s.StatusInterval))
}
