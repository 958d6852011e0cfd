package provisioner

import (
	"maps"
	"slices"
	"strings"

	"kindling/internal/agent"
)

// This file decides which of a config's units wait for the check-in. systemd breaks an ordering cycle
// by dropping a unit, so one that might close a cycle is not held.

const networkOnline = "network-online.target"

// beforeCheckin are the units that a service with the network online could precede, and that the check-in follows.
var beforeCheckin = []string{
	agent.CheckinUnit, networkOnline, "network.target", "basic.target", "sysinit.target",
	"coreos-ignition-firstboot-complete.service", "ignition-firstboot-complete.service",
}

// lateUnits are those of an image that are known never to precede the check-in.
var lateUnits = []string{
	"multi-user.target", "graphical.target", "default.target", "shutdown.target", "zincati.service",
	"kubelet.service", "containerd.service", "crio.service", "docker.service",
}

// holdFiles returns the drop-ins that order the config's network services and containers after the check-in.
func (units configUnits) holdFiles() []agent.File {
	var files []agent.File
	var before strings.Builder
	for _, name := range units.held() {
		if strings.HasSuffix(name, "@.service") {
			// Another unit cannot name all of a template's instances.
			files = append(files, dropIn(name, "After="+agent.CheckinUnit+"\n"))
		} else {
			before.WriteString("Before=" + name + "\n")
		}
	}
	if before.Len() > 0 {
		files = append(files, dropIn(agent.CheckinUnit, before.String()))
	}
	return files
}

func dropIn(unit, lines string) agent.File {
	return agent.File{Path: agent.UnitDir + unit + ".d/kindling-hold.conf", Mode: 0o644, Text: "[Unit]\n" + lines}
}

func (units configUnits) names() []string { return slices.Sorted(maps.Keys(units)) }

func (units configUnits) held() []string {
	predecessors := units.predecessors()
	surelyEarly := reachable(predecessors, beforeCheckin)
	possiblyEarly := reachable(predecessors, units.unknownUnits(predecessors))

	return slices.DeleteFunc(units.names(), func(name string) bool {
		unit := units[name]
		switch {
		case !strings.HasSuffix(name, ".service"), surelyEarly[templateOf(name)], unit.lacksDefaultDependencies():
			return true
		case unit.follows(networkOnline):
			return false
		default:
			return possiblyEarly[templateOf(name)] || !unit.isContainer && !unit.follows("network.target")
		}
	})
}

func (u *configUnit) follows(name string) bool { return slices.Contains(u.settings["After"], name) }

func (u *configUnit) lacksDefaultDependencies() bool {
	return slices.ContainsFunc(u.settings["DefaultDependencies"], func(value string) bool {
		return !slices.Contains([]string{"1", "yes", "true", "on"}, strings.ToLower(value))
	})
}

// predecessors returns, for each unit, those that the config starts before it. A template stands for its instances.
func (units configUnits) predecessors() map[string][]string {
	before := map[string][]string{}
	order := func(first, second string) {
		before[templateOf(second)] = append(before[templateOf(second)], templateOf(first))
	}
	for name, unit := range units {
		for _, later := range unit.settings["Before"] {
			order(name, later)
		}
		for _, earlier := range unit.settings["After"] {
			order(earlier, name)
		}
		// A target waits for what it wants.
		for _, wanting := range slices.Concat(unit.settings["WantedBy"], unit.settings["RequiredBy"]) {
			if strings.HasSuffix(wanting, ".target") {
				order(name, wanting)
			}
		}
		if strings.HasSuffix(name, ".target") {
			for _, wanted := range slices.Concat(unit.settings["Wants"], unit.settings["Requires"]) {
				order(wanted, name)
			}
		}
	}
	return before
}

// unknownUnits returns the image's units whose place in the boot is unknown, and those that may start very early.
func (units configUnits) unknownUnits(predecessors map[string][]string) []string {
	var unknown []string
	for name := range predecessors {
		unit := units[name]
		isKnown := unit != nil && unit.defined && !unit.lacksDefaultDependencies()
		if !isKnown && !slices.Contains(lateUnits, name) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// reachable returns the units, and every one that precedes them.
func reachable(predecessors map[string][]string, units []string) map[string]bool {
	found := map[string]bool{}
	queue := slices.Clone(units)
	for len(queue) > 0 {
		name := queue[0]
		queue = queue[1:]
		if !found[name] {
			found[name] = true
			queue = append(queue, predecessors[name]...)
		}
	}
	return found
}

// templateOf returns a@.service for a@b.service, and any other name as it is.
func templateOf(name string) string {
	prefix, instance, isInstance := strings.Cut(name, "@")
	if !isInstance {
		return name
	}
	return prefix + "@" + instance[max(strings.LastIndexByte(instance, '.'), 0):]
}
