//go:build vm && !vmall

package vm

// choose returns the setups on which a test runs. In `make vm` they are only those that the test names.
func choose(named ...setup) []setup { return named }
