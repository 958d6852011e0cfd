package machine

import (
	"encoding/base64"
	"net/netip"
	"slices"

	"golang.org/x/crypto/ssh"

	"kindling/internal/charset"
	"kindling/internal/refusal"
)

const (
	maxHostname  = 253
	maxAddresses = 16
	maxOS        = 128
	maxHostKey   = 1500 // enough for an RSA key of 8,192 bits
	maxFailure   = 512
)

// Status is what a machine says of itself. The service does not verify it, and decides nothing by it.
type Status struct {
	Hostname   string   `json:"hostname,omitempty"`
	Addresses  []string `json:"addresses,omitempty"`
	OS         string   `json:"os,omitempty"`
	SSHHostKey string   `json:"sshHostKey,omitempty"`
	Failed     string   `json:"failed,omitempty"`

	Outcome      Outcome  `json:"outcome,omitempty"`
	FailedSteps  []string `json:"failedSteps,omitempty"`
	HardwareHash string   `json:"hardwareHash,omitempty"`
}

// validFields returns the status without its invalid fields, and an error if it had any. What it
// returns is safe in a hosts file, a known_hosts file and a terminal.
func (s Status) validFields() (Status, error) {
	var err error
	invalid := func(rule string, args ...any) { err = refusal.New(refusal.InvalidRequest, rule, args...) }

	if len(s.Hostname) > maxHostname || !charset.Only(s.Hostname, charset.Alphanumeric+"-._") {
		s.Hostname = ""
		invalid("`hostname` is at most %d letters, digits, hyphens, dots and underscores", maxHostname)
	}
	if !isOneLine(s.OS, maxOS) {
		s.OS = ""
		invalid("`os` is one line of at most %d bytes, with no control characters", maxOS)
	}
	if !isOneLine(s.Failed, maxFailure) {
		s.Failed = ""
		invalid("`failed` is one line of at most %d bytes, with no control characters", maxFailure)
	}
	if s.SSHHostKey != "" && !isHostKey(s.SSHHostKey) {
		s.SSHHostKey = ""
		invalid("`sshHostKey` is `TYPE BASE64` with no comment, in at most %d characters", maxHostKey)
	}
	addresses, allValid := validAddresses(s.Addresses)
	s.Addresses = addresses
	if !allValid {
		invalid("`addresses` is at most %d IP addresses, with no prefix length, port or zone", maxAddresses)
	}
	s.FailedSteps, allValid = validFailedSteps(s.FailedSteps, s.Outcome)
	if !allValid {
		invalid("`failedSteps` goes with `outcome: failed`, and is at most %d names of 1 to %d letters, "+
			`digits and :_.@\-`, maxFailedSteps, maxStepName)
	}
	if s.Outcome != "" && outcomeEvents[s.Outcome] == "" {
		s.Outcome = ""
		invalid("`outcome` is %s or %s, or is left out until provisioning has ended", OutcomeOK, OutcomeFailed)
	}
	if s.HardwareHash != "" && !isHardwareHash(s.HardwareHash) {
		s.HardwareHash = ""
		invalid("`hardwareHash` is %d lower-case hex digits", hardwareHashLength)
	}
	return s, err
}

// keeping returns the status with the last one's outcome and hardware hash, where it has none of its
// own. Two processes of the agent report at the same time, and only one of them may know the outcome.
func (s Status) keeping(last Status) Status {
	if s.Outcome == "" {
		s.Outcome = last.Outcome
		s.FailedSteps = last.FailedSteps
	}
	if s.HardwareHash == "" {
		s.HardwareHash = last.HardwareHash
	}
	return s
}

// validAddresses returns each valid address once, in its standard spelling.
func validAddresses(given []string) (valid []string, allValid bool) {
	allValid = len(given) <= maxAddresses
	for _, text := range given[:min(len(given), maxAddresses)] {
		address, err := netip.ParseAddr(text)
		if err != nil || address.Zone() != "" {
			allValid = false
			continue
		}
		standard := address.Unmap().String()
		if !slices.Contains(valid, standard) {
			valid = append(valid, standard)
		}
	}
	return valid, allValid
}

func isOneLine(text string, maxBytes int) bool {
	return len(text) <= maxBytes && charset.IsPrintable(text)
}

var hostKeyTypes = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoRSA, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
}

// isHostKey reports whether text is a host key and nothing else: no comment, option or line break.
func isHostKey(text string) bool {
	if len(text) > maxHostKey {
		return false
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil || !slices.Contains(hostKeyTypes, key.Type()) {
		return false
	}
	return text == key.Type()+" "+base64.StdEncoding.EncodeToString(key.Marshal())
}
