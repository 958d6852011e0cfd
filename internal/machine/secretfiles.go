package machine

import (
	"path"
	"slices"
	"strings"
	"time"

	"kindling/internal/refusal"
)

const (
	maxSecretFiles = 16
	maxPath        = 255
	// ReleaseLifetime is how long a machine may go on asking for files that it has not confirmed.
	ReleaseLifetime = time.Hour
)

// SecretFile names a secret and its path on the machine. The value is read at the check-in, and is
// in no bundle.
type SecretFile struct {
	Path   string `json:"path"`
	Secret string `json:"secret"`
}

// FileState says how far a machine's secret files have got.
type FileState string

// The states of secret files.
const (
	FilesOwed      FileState = "owed"      // waiting for the check-in, or for the approval
	FilesReleased  FileState = "released"  // given to the machine key as often as it asks
	FilesDelivered FileState = "delivered" // confirmed by the agent, and given no more
	FilesWithheld  FileState = "withheld"  // never to be given
)

// SecretFiles is a machine's secret files and the decision about them. It is zero if there are none.
type SecretFiles struct {
	List   []SecretFile `json:"list"`
	State  FileState    `json:"state"`
	Until  time.Time    `json:"until,omitzero"`   // when a release that is not confirmed ends
	Reason string       `json:"reason,omitempty"` // why they were withheld
}

func (m *Machine) releaseFiles(now time.Time) {
	if m.Files.State != FilesOwed {
		return
	}
	m.Files.State = FilesReleased
	m.Files.Until = now.Add(ReleaseLifetime)
	m.addEvent(Trigger{At: now}, EventFilesReleased, "")
}

func (m *Machine) withholdFiles(now time.Time, reason string) {
	if m.Files.State != FilesOwed && m.Files.State != FilesReleased {
		return
	}
	m.Files.State = FilesWithheld
	m.Files.Until = time.Time{}
	m.Files.Reason = reason
	m.addEvent(Trigger{At: now}, EventFilesWithheld, reason)
}

func (m *Machine) withholdFilesIfUnconfirmed(now time.Time) {
	if m.Files.State == FilesReleased && !now.Before(m.Files.Until) {
		m.withholdFiles(m.Files.Until, "the agent did not confirm them within an hour of their release")
	}
}

func (m *Machine) confirmFiles(t Trigger) {
	if m.Files.State != FilesReleased {
		return
	}
	m.Files.State = FilesDelivered
	m.Files.Until = time.Time{}
	m.addEvent(t, EventFilesDelivered, "")
}

// RecordUnreadableSecret notes in the timeline why the machine is waiting, once for each secret.
func (m *Machine) RecordUnreadableSecret(now time.Time, secret, cause string) {
	detail := "the secret " + secret + " " + cause + "; the machine goes on asking"
	if !slices.ContainsFunc(m.Timeline, func(e Event) bool { return e.Detail == detail }) {
		m.addEvent(Trigger{At: now}, EventFilesDelayed, detail)
	}
}

// normalizeSecretFiles checks the paths, and sorts the files by them.
func normalizeSecretFiles(files []SecretFile) ([]SecretFile, error) {
	if len(files) > maxSecretFiles {
		return nil, refusal.New(refusal.TooLarge,
			"there are %d secret files and the limit is %d", len(files), maxSecretFiles)
	}
	for i, f := range files {
		if !isPlainAbsolutePath(f.Path) {
			return nil, refusal.New(refusal.InvalidRequest,
				"secret file %d needs a plain absolute path of at most %d bytes, like /etc/join-token", i+1, maxPath)
		}
		if belongsToAgent(f.Path) {
			return nil, refusal.New(refusal.InvalidRequest, "%s is the agent's own: choose another path", f.Path)
		}
		for _, earlier := range files[:i] {
			if isWithin(f.Path, earlier.Path) || isWithin(earlier.Path, f.Path) {
				return nil, refusal.New(refusal.InvalidRequest,
					"%s collides with an earlier secret file: give each its own path", f.Path)
			}
		}
	}
	byPath := func(a, b SecretFile) int { return strings.Compare(a.Path, b.Path) }
	return slices.SortedFunc(slices.Values(files), byPath), nil
}

func isPlainAbsolutePath(p string) bool {
	return path.IsAbs(p) && p != "/" && path.Clean(p) == p && strings.TrimSpace(p) == p && isOneLine(p, maxPath)
}

const agentDir = "/etc/kindling"

// agentFiles are the names in agentDir that the agent owns.
var agentFiles = []string{
	"agent", "agent.env", "machine.env", "checkin-secret", "ca.pem", "state", "ak.pub", "ak.priv",
	"directory.json", "hosts", "known_hosts", "ca-fingerprint", "hold",
}

// belongsToAgent reports whether a file at the path would replace one of the agent's, or a folder above them.
func belongsToAgent(p string) bool {
	for _, name := range agentFiles {
		if isWithin(p, agentDir+"/"+name) {
			return true
		}
	}
	return isWithin(agentDir, p)
}

// isWithin reports whether the path inner is outer, or is below it.
func isWithin(inner, outer string) bool { return strings.HasPrefix(inner+"/", outer+"/") }
