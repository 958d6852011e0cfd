package machine

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"

	"kindling/internal/refusal"
)

// fingerprintLength is short enough to compare by eye, in hex digits.
const fingerprintLength = 24

// Checkin is a check-in whose secret has been verified.
type Checkin struct {
	Trigger
	Key string // the machine key; a machine with no agent may send none
	// Instance is set only if the caller has proven which instance it is, and that instance is
	// latched to this record.
	Instance string
	Status   *Status
}

// CheckIn spends the token and binds the machine key. The first key wins, and the same key again is
// a success.
func (m *Machine) CheckIn(c Checkin) error {
	if c.Key == "" && m.HasAgent() {
		return refusal.New(refusal.InvalidRequest, "key is missing: send 32 random bytes in hex, and keep them")
	}
	m.ApplyDeadlines(c.At)
	if err := m.checkSecretUsable(); err != nil {
		return err
	}
	//mutant:checkin-needs-instance
	if m.RequiresProof() && c.Instance == "" {
		return m.RefuseProof(c.Trigger, refusal.Forbidden, m.DescribeRequiredProof())
	}
	if !m.HasCheckedIn() {
		m.acceptFirstCheckin(c)
		return nil
	}
	//mutant:first-key-wins
	if m.MachineKeyHash != HashKey(c.Key) || m.InstanceID != c.Instance {
		return m.RecordConflict(c.Trigger,
			"another machine key checked in first; a pointer boots one machine, so use a fleet for many")
	}
	return nil
}

// checkSecretUsable refuses the check-in secret of a machine that never fetched its bundle, or that
// is revoked or terminated. A machine that expired after its fetch may still check in, late.
func (m *Machine) checkSecretUsable() error {
	switch {
	case m.State == Pending:
		return refusal.New(refusal.WrongState, "the bundle has not been fetched: fetch it, then check in")
	case !m.HasFetched(), m.isRevokedOrTerminated():
		return m.deadTokenError()
	case m.KeyIsHeld:
		return errKeyIsHeld
	default:
		return nil
	}
}

func (m *Machine) acceptFirstCheckin(c Checkin) {
	detail := ""
	if !m.WantsBundle() {
		detail = "after the window"
	}
	// A sealed machine has a deadline of its own, which ApplyDeadlines has seen to.
	//mutant:sealed-outlasts-window
	late := !m.WantsBundle() && !m.Sealed
	state := Registered
	if m.NeedsApproval {
		state = Unapproved
	}
	m.CheckedInAt = c.At
	m.MachineKeyHash = HashKey(c.Key)
	m.InstanceID = c.Instance
	//mutant:first-checkin
	m.moveTo(state, c.Trigger, EventCheckedIn, detail)

	// Rule 7: the decision about the secret files is stored in the same write as the key.
	if late {
		m.withholdFiles(c.At, "the check-in came after the window: create the machine again, with a longer `window`")
	} else if state == Registered {
		//mutant:release-with-key
		m.releaseFiles(c.At)
	}

	if c.Status != nil {
		// The invalid fields are dropped, because an odd host name must not cost a machine its boot.
		status, _ := c.Status.validFields()
		m.storeStatus(c.Trigger, status)
	}
}

// Approve registers a machine that was held after its check-in. A fingerprint, if one is given, must
// be that of its machine key.
func (m *Machine) Approve(t Trigger, fingerprint string) error {
	m.ApplyDeadlines(t.At)
	if m.State != Unapproved && m.State != Registered {
		return refusal.New(refusal.WrongState,
			"machine %s is %s, and only one that has checked in can be approved", m.Name, m.State)
	}
	if fingerprint != "" && fingerprint != m.KeyFingerprint() {
		return refusal.New(refusal.WrongState,
			"machine %s checked in with key fingerprint %s: if its console shows another, revoke it",
			m.Name, m.KeyFingerprint())
	}
	if m.State == Unapproved {
		m.moveTo(Registered, t, EventApproved, "")
		m.KeyIsHeld = false
		m.releaseFiles(t.At)
	}
	return nil
}

// AttestationKey is the public half of a key that the machine says is in its TPM.
type AttestationKey struct {
	PEM         string `json:"pem"`
	Fingerprint string `json:"fingerprint"`
	Public      []byte `json:"public"` // its TPMT_PUBLIC
}

// BindAttestationKey binds a key, before the check-in or after it. The first one wins.
func (m *Machine) BindAttestationKey(t Trigger, key AttestationKey) error {
	m.ApplyDeadlines(t.At)
	if err := m.checkSecretUsable(); err != nil {
		return err
	}
	if m.AttestationKey == nil {
		m.AttestationKey = &key
		m.addEvent(t, EventAttestationKey, key.Fingerprint)
	}
	if m.AttestationKey.Fingerprint != key.Fingerprint {
		return m.RecordConflict(t, "another attestation key is bound to this machine already")
	}
	return nil
}

// RecordConflict notes that two parties claim this machine, and returns the refusal for the second.
func (m *Machine) RecordConflict(t Trigger, detail string) error {
	m.addEvent(t, EventConflict, detail)
	return refusal.New(refusal.Conflict, "%s", detail)
}

// ErrWrongKey is the answer both to a wrong machine key and to a name that has no record.
var ErrWrongKey = refusal.New(refusal.Unauthorized,
	"no machine has this name and key: send `Authorization: Bearer NAME/KEY`, after checking in")

// Authenticate accepts the machine key, unless the machine is revoked or terminated, or a restore holds the key.
func (m *Machine) Authenticate(key string) error {
	if key == "" || subtle.ConstantTimeCompare([]byte(m.MachineKeyHash), []byte(HashKey(key))) != 1 {
		return ErrWrongKey
	}
	if m.isRevokedOrTerminated() {
		return m.deadTokenError()
	}
	if m.KeyIsHeld {
		return errKeyIsHeld
	}
	return nil
}

// KeyFingerprint returns the start of the machine key's hash, or "" if no key is bound.
func (m *Machine) KeyFingerprint() string {
	return m.MachineKeyHash[:min(len(m.MachineKeyHash), fingerprintLength)]
}

// HashKey returns the form in which a machine key is stored, or "" for no key.
func HashKey(key string) string {
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}
