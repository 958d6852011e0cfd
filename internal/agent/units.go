package agent

import (
	"embed"
	"slices"
	"strings"
	"sync"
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

func newUnit(name, text string) Unit {
	_, target, _ := strings.Cut(text, "\nWantedBy=")
	return Unit{Name: name, Text: text, WantedBy: strings.TrimSpace(target)}
}

// Units returns all the agent's units: the shared ones, and then its own.
func (s Settings) Units() []Unit { return slices.Concat(SharedUnits(), s.OwnUnits()) }

// OwnUnits returns the units that differ between machines, which is the timer if there is one.
func (s Settings) OwnUnits() []Unit {
	if s.StatusInterval == 0 {
		return nil
	}
	return []Unit{s.statusTimer()}
}

// SharedUnits returns the units that every machine has, in the order of their names. The caller must not change them.
var SharedUnits = sync.OnceValue(func() (units []Unit) {
	entries, _ := unitFiles.ReadDir("units") // embedded files can always be read
	for _, entry := range entries {
		text, _ := unitFiles.ReadFile("units/" + entry.Name())
		units = append(units, newUnit(entry.Name(), withoutComments(string(text))))
	}
	return units
})

func withoutComments(text string) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), isComment), "")
}
