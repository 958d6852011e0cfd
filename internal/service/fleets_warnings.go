package service

import (
	"slices"

	"kindling/internal/fleet"
	"kindling/internal/identity"
	"kindling/internal/machine"
	"kindling/internal/naming"
	"kindling/internal/provisioner"
)

// This file has the warnings of an apply: what the config gives away, and what a change does not reach.

func (a *validApply) warnings(before, after *fleet.Fleet) []string {
	warnings := []string{a.warnOfReadableSecrets(), a.warnOfPointerSpec(after), a.warnOfNamePlaceholder()}
	if before.Revision != 0 {
		warnings = append(warnings, a.warnOfUnlatchedInstances(before.Options), a.warnOfNewSeal(before.Options))
	}
	return slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
}

func (a *validApply) warnOfReadableSecrets() string {
	found := provisioner.FindSecrets(a.parts.Open)
	if len(found) == 0 {
		return ""
	}
	fix := "add `seal: all`"
	switch a.config.Kind.Format {
	case machine.Ignition:
		fix = "give `seal` the path of each such file, and move any other secret into a file first"
	case machine.Raw:
		fix = "keep the pointer as secret as the config, and once the machines are up, " +
			"run `kindling fleet rotate " + a.name + " --grace 0`"
	}
	return "whoever reads the user data can get what seems to be " + naming.Summarize(found) + ": " + fix
}

func (a *validApply) warnOfPointerSpec(after *fleet.Fleet) string {
	if !pointerCarriesNetwork(after.PointerKind) || pointerCarriesNetwork(a.config.Kind) {
		return ""
	}
	return "the pointer stays at Ignition spec 3.1.0, which is newer than this config: " +
		"for an image that reads only 3.0.0, run `kindling fleet rotate " + a.name + " --grace 7d` " +
		"and use the new pointer"
}

// warnOfDroppedNetwork is for a pointer that was made for an older spec than the config's. It is not changed unasked,
// since that would replace every instance of a launch template.
func warnOfDroppedNetwork(f *fleet.Fleet) []string {
	couldCarry := pointerCarriesNetwork(f.CurrentRevision().Kind)
	if f.Options.IsDefault() || !couldCarry || pointerCarriesNetwork(f.PointerKind) {
		return nil
	}
	return []string{"the pointer stays at Ignition spec 3.0.0, so it carries neither the proxy nor the CA: " +
		"for one that does, run `kindling fleet rotate " + f.Name + " --grace 7d` and use the new pointer"}
}

func (a *validApply) warnOfNamePlaceholder() string {
	if a.options.Approve || !a.options.UsesPlaceholder(machine.NamePlaceholder) {
		return ""
	}
	return "a fleet's machine has no name until it boots, so it will wait for its secret of " +
		machine.NamePlaceholder + ", and one that is named by its hwid gets no secret file: " +
		"add `approve`, or use " + machine.InstancePlaceholder
}

func (a *validApply) warnOfUnlatchedInstances(before fleet.Options) string {
	sameRole := identity.CanonicalRole(a.options.RequireRole) == identity.CanonicalRole(before.RequireRole)
	if !a.options.RequiresProof() || sameRole && a.options.Trust == before.Trust {
		return ""
	}
	return "instances that booted before this proof was required may not be latched, " +
		"so a workload on one that can give it still gets the secret files and what is sealed: " +
		"run `kindling fleet rotate " + a.name + " --grace 0` now, and put the new pointer into user data"
}

func (a *validApply) warnOfNewSeal(before fleet.Options) string {
	if before.IsSealed() || !a.options.IsSealed() {
		return ""
	}
	return "the fleet was not sealed until now, so any reader of its user data may have the earlier config: " +
		"change the secrets that were in it"
}
