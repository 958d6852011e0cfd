//go:build vm && vmall

package vm

import "slices"

// choose returns the setups on which a test runs. In `make vm-all` they are both kinds of pointer, on every system
// that has the provisioner of a setup that the test names.
func choose(named ...setup) (all []setup) {
	for _, s := range systems {
		if slices.ContainsFunc(named, func(n setup) bool { return n.system.ignition == s.ignition }) {
			all = append(all, setup{s, oneMachine}, setup{s, fleet})
		}
	}
	return all
}
