package bolt_test

import (
	"bytes"
	"syscall"
	"testing"

	"kindling/internal/store"
	. "kindling/internal/testkit"
)

// A limit on the size of files stands for a full disk. It binds the whole process, so this test is not parallel.
func TestAPutThatFindsTheDiskFullLeavesNoPartOfItsBundle(t *testing.T) {
	const slotSize, bundles = 64 << 10, 32
	f, dir := openWithSlots(t, bundles)
	var usual syscall.Rlimit
	Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bundles*slotSize + 4096, Max: usual.Max}))
	err := f.Objects.Put(store.WithShortLife(t.Context()), keyOf(999), bundleOf(999))
	Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if err == nil || bytes.Contains(slotsIn(t, dir), []byte("secret 999")) {
		t.Errorf("the put returned %v, or a part of it is left", err)
	}
	if _, err := f.Objects.Get(t.Context(), keyOf(999)); err == nil {
		t.Error("it still has its slot")
	}
}
