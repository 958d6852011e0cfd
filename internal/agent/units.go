package agent

import (
	"embed"
	"strings"
)

// UnitDir is where the units are installed.
const UnitDir = "/etc/systemd/system/"

// CheckinUnit checks in. What must wait for the check-in is ordered after it.
const CheckinUnit = "kindling-checkin.service"

//go:embed units
var unitFiles embed.FS

// Unit is one of the agent's systemd units.
type Unit struct {
	Name     string
	Text     string
	WantedBy string // the target that enables it; empty for a unit that another one starts
}

// Units returns the agent's units, in the order of their names.
func Units() []Unit {
	var units []Unit
	entries, _ := unitFiles.ReadDir("units") // embedded files can always be read
	for _, entry := range entries {
		data, _ := unitFiles.ReadFile("units/" + entry.Name())
		text := string(data)
		_, target, _ := strings.Cut(text, "\nWantedBy=")
		units = append(units, Unit{Name: entry.Name(), Text: text, WantedBy: strings.TrimSpace(target)})
	}
	return units
}
