package simulation

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/service"
)

func (h *host) makeMachineKey() { h.machineKey = fmt.Sprintf("%064x", h.Uint64()) }

func (h *host) machineKeyHash() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(h.machineKey))) }

// runAgent checks in, waits for the secret files and confirms them. It reports whether the instance's
// latch must be closed now.
func (h *host) runAgent(b *bundle) (latched bool) {
	h.makeMachineKey()
	answer, err := h.checkIn(b)
	// A secret whose key is retired cannot be told from a forged one, so it latches nothing.
	latched = b.machine.stored.RequiredRole != "" && refusal.ReasonOf(err) != refusal.Unauthorized

	// The agent asks again while files are owed, and sometimes for no reason.
	for range 3 {
		if err == nil && (answer.Machine.Files.State == machine.FilesOwed || h.chance(15)) {
			h.sleepTicks(1)
			answer, err = h.checkIn(b)
		}
	}
	if len(answer.Files) > 0 {
		h.confirmFiles(b)
	}
	return latched
}

// confirmFiles reports that the files are written, and sometimes asks for them again.
func (h *host) confirmFiles(b *bundle) {
	m := b.machine
	report := func(ctx context.Context, s *service.Service) (*machine.ReportedStatus, error) {
		credential := m.stored.Name + "/" + h.machineKey
		return s.Checkins.Report(ctx, service.Caller{}, credential, machine.Report{FilesWritten: true})
	}
	_, err := callWithRetries(h.world, h.who, "confirm files", machineTimeout, report)
	if err != nil {
		h.require(m.hasLostCredentials(), neverLockedOut, "the machine key of %s was refused: %v", m.bundleKey, err)
		return
	}
	m.filesConfirmedAt = time.Now()
	if h.chance(30) {
		_, _ = h.checkIn(b) // checkIn requires that no files come now
	}
}

// checkIn checks in as the instance, and checks the service's answer to every try.
func (h *host) checkIn(b *bundle) (service.CheckedIn, error) {
	m := b.machine
	caller := service.Caller{Identity: "arn:aws:sts::123456789012:assumed-role/node/" + h.instance}
	req := service.CheckinRequest{Secret: b.checkinSecret, Key: h.machineKey}
	try := func(ctx context.Context, s *service.Service) (service.CheckedIn, error) {
		began := time.Now()
		isRepeat := !m.stored.CheckedInAt.IsZero()
		answer, err := s.Checkins.CheckIn(ctx, caller, req)
		if err != nil {
			h.checkCheckinError(m, err)
			return answer, err
		}
		h.checkCheckinAnswer(m, began, answer)
		if isRepeat && len(answer.Files) > 0 {
			h.seen[filesOnRetry]++
		}
		return answer, nil
	}
	return callWithRetries(h.world, h.who, "check in as "+m.bundleKey, machineTimeout, try)
}

// checkCheckinError requires a good reason for refusing a host that is not a pod.
func (h *host) checkCheckinError(m *machineHistory, err error) {
	reason := refusal.ReasonOf(err)
	if reason == "" || h.isPod {
		return
	}
	h.seen[checkinRefused(reason)]++
	anotherHostWasFirst := m.stored.MachineKeyHash != "" && m.stored.MachineKeyHash != h.machineKeyHash()
	keyRightlyRetired := h.isRetired(m.stored.SigningKeyID) && !m.needsSigningKey()
	h.require(m.hasLostCredentials() || anotherHostWasFirst || keyRightlyRetired, neverLockedOut,
		"the check-in of %s, which is %s, was refused: %v", m.bundleKey, m.stored.State, err)
}

func (h *host) checkCheckinAnswer(m *machineHistory, began time.Time, answer service.CheckedIn) {
	key := m.bundleKey
	h.require(m.stored.MachineKeyHash == h.machineKeyHash(), oneKeyPerInstance,
		"%s accepted a key that it has not stored", key)
	h.require(answer.Machine.PurgedAt.IsZero() || h.everDeleted[key], receiptIsTrue,
		"the check-in says that %s is purged", key)
	if len(answer.Files) == 0 {
		h.require(answer.Machine.State != machine.Registered || !m.isOwedFiles(), neverLockedOut,
			"%s did not get its files", key)
		return
	}

	released := m.checkedInOnTime && !m.registeredAt.IsZero() && began.Sub(m.registeredAt) < machine.ReleaseLifetime
	confirmed := !m.filesConfirmedAt.IsZero() && m.filesConfirmedAt.Before(began)
	h.require(released && !confirmed, filesNeedRelease,
		"%s got files: in time %t, %s, confirmed %t", key, m.checkedInOnTime, m.stored.State, confirmed)
	h.require(string(answer.Files[0].Contents) == secretValue, neverLockedOut, "%s got an empty file", key)
	if m.stored.RequiredRole != "" {
		h.instanceGotFiles(m)
	}
}

// instanceGotFiles notes which machine key got files, and checks the latch: one key of an instance may
// get them, and one more for each time that an operator has released the instance.
func (h *host) instanceGotFiles(m *machineHistory) {
	if !slices.Contains(h.keysWithFiles[h.instance], h.machineKey) {
		h.keysWithFiles[h.instance] = append(h.keysWithFiles[h.instance], h.machineKey)
	}
	timesReleased := h.timesReleased[h.instance]
	h.require(len(h.keysWithFiles[h.instance]) <= 1+timesReleased, oneKeyPerInstance,
		"%s got files for a further key, as %s", h.instance, m.bundleKey)
	h.require(!h.isPod || timesReleased > 0, oneKeyPerInstance,
		"a pod got files after its node %s had checked in", h.instance)
}
