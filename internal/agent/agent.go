// Package agent holds the shell agent that every bundle installs, with its systemd units and the
// files that tell it which machine it runs on.
package agent

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	dir          = "/etc/kindling/"
	secretPath   = dir + "checkin-secret"
	machinePath  = dir + "machine.env"
	settingsPath = dir + "agent.env"
)

// Settings is what the agent on one machine is told.
type Settings struct {
	Name     string
	ID       string
	Endpoint string
	Secret   string // the check-in secret

	Proxy   string
	NoProxy []string
	CA      string // in PEM

	Cluster       string
	SigningRegion string // set only if the check-in must be signed with the instance's role
	HasTrust      bool   // whether the check-in must answer a challenge
	Sealed        bool   // whether a sealed config comes with the check-in
	AwaitsFiles   bool   // whether secret files come with the check-in
	TPM           bool
	Scrub         []string

	RefreshSecrets bool          // whether a secret file is replaced when its secret changes
	StatusInterval time.Duration // between two reports; zero for a machine that has no timer

	ConfigUnits []string // the systemd units whose failure is the config's
}

// File is a file that a bundle writes on the machine.
type File struct {
	Path string
	Mode int
	Text string // ends in a newline
	// Gzipped is the same text in gzip. Only the agent's own script has it.
	Gzipped []byte
}

// Files returns the agent and its settings. The provisioner is the format of the machine's config.
func (s Settings) Files(provisioner string) []File {
	identity := fmt.Sprintf("KINDLING_MACHINE_NAME=%s\nKINDLING_MACHINE_ID=%s\nKINDLING_CLUSTER=%s\n",
		s.Name, s.ID, s.Cluster)
	settings := assignments(
		"endpoint", s.Endpoint,
		"provisioner", provisioner,
		"proxy", s.Proxy,
		"noproxy", strings.Join(s.NoProxy, ","),
		"sign_for", s.SigningRegion,
		"trust", yesOrEmpty(s.HasTrust),
		"sealed", yesOrEmpty(s.Sealed),
		"owes_files", yesOrEmpty(s.AwaitsFiles),
		"refresh", yesOrEmpty(s.RefreshSecrets),
		"tpm", yesOrEmpty(s.TPM),
		"scrub", strings.Join(s.Scrub, " "),
		"interval", strconv.Itoa(int(s.StatusInterval.Seconds())),
		"units", strings.Join(s.ConfigUnits, " "),
	)
	program := s.program(provisioner)
	files := []File{
		{Path: dir + "agent", Mode: 0o755, Text: program.text, Gzipped: program.gzipped},
		{Path: machinePath, Mode: 0o644, Text: identity},
		{Path: settingsPath, Mode: 0o600, Text: settings},
		{Path: secretPath, Mode: 0o600, Text: s.Secret + "\n"},
	}
	if s.CA != "" {
		files = append(files, File{Path: dir + "ca.pem", Mode: 0o644, Text: s.CA})
	}
	return files
}

// StateDir returns the folder in which the agent keeps what it must remember across boots.
func (s Settings) StateDir() string { return dir + "state/" + s.ID }

// Installed is the contents of the agent's files, by path, as read back from a bundle.
type Installed map[string][]byte

// Secret returns the check-in secret.
func (files Installed) Secret() string { return string(bytes.TrimSpace(files[secretPath])) }

// Machine returns the machine that the files are for, or empty strings if there are no files.
func (files Installed) Machine() (name, id string) {
	_, _ = fmt.Sscanf(string(files[machinePath]), "KINDLING_MACHINE_NAME=%s\nKINDLING_MACHINE_ID=%s", &name, &id)
	return name, id
}

// HasTrust reports whether the agent is told to prove its instance under a trust.
func (files Installed) HasTrust() bool { return files.isSet("trust") }

// IsSealed reports whether the agent is told that a sealed config comes with the check-in.
func (files Installed) IsSealed() bool { return files.isSet("sealed") }

func (files Installed) isSet(setting string) bool {
	return bytes.Contains(files[settingsPath], []byte("\n"+assignments(setting, yesOrEmpty(true))))
}

func yesOrEmpty(set bool) string {
	if set {
		return "yes"
	}
	return ""
}

// assignments writes pairs of name and value for sh to read. It leaves out those whose value is empty.
func assignments(pairs ...string) string {
	var b strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			b.WriteString(pairs[i] + "=" + ShellQuote(pairs[i+1]) + "\n")
		}
	}
	return b.String()
}

// ShellQuote makes any text one word for sh.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
