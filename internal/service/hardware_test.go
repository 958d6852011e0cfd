package service_test

import (
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	. "kindling/internal/testkit"
)

var (
	original = api.Status{HardwareHash: strings.Repeat("a", 64)}
	clone    = api.Status{HardwareHash: strings.Repeat("b", 64)}
)

func TestOtherHardwareIsNotedInTheTimeline(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Create("a", plain)
	Check(t, m.Fetch(t.Context()))
	checkInWith(w, m, original)
	for range 2 {
		w.Advance(time.Hour)
		Check(t, reportStatus(m, clone))
	}
	got := w.Expect("a", api.StateRegistered, "created fetched checked-in purged hardware-changed")
	Contains(t, got.Timeline[4].Detail, "may have been cloned or moved", "was aaaaaaaaaaaa and is now bbbbbbbbbbbb")
	if got.Reported.HardwareHash != clone.HardwareHash {
		t.Errorf("got %+v", got.Reported)
	}
}

func TestNeitherAnEmptyHardwareHashNorTheFirstIsAChange(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := registered(w)
	for _, status := range []api.Status{{}, original, {}, original, {}} {
		w.Advance(time.Hour)
		Check(t, reportStatus(m, status))
	}
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged")
	Check(t, reportStatus(m, clone))
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged hardware-changed")
}

func TestAnOriginalAndItsCloneCauseBoundedEventsAndWrites(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := registered(w)
	for range 10 {
		Check(t, reportStatus(m, original))
		w.Advance(time.Minute)
		Check(t, reportStatus(m, clone))
		w.Advance(time.Minute)
	}
	calls := w.Calls(func() {
		for range 50 {
			_ = reportStatus(m, original)
			_ = reportStatus(m, clone)
		}
	})
	if writes := len(calls) - 100; writes != 20 { // each report also reads the record once
		t.Errorf("%d writes in a minute", writes)
	}
	changes := strings.Repeat(" hardware-changed", machine.MaxEventsPerType)
	w.Expect("a", api.StateRegistered, "created fetched checked-in purged"+changes)
}

func TestAReportWithAnInvalidHardwareHashIsRefused(t *testing.T) {
	t.Parallel()
	m := registered(New(t))
	for _, hash := range []string{Marker, strings.Repeat("A", 64), strings.Repeat("a", 63), strings.Repeat("a", 65)} {
		Refused(t, reportStatus(m, api.Status{HardwareHash: hash}), 400, api.ReasonInvalidRequest, "hardwareHash")
	}
}
