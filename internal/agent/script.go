package agent

import (
	"embed"
	"slices"
	"strings"
	"sync"
)

// The agent's source is the folder script, which has a part for each job. The numbers in the names
// give the order in which the parts are joined, and a good order to read them in:
//
//	00  the header, with the usage text
//	1x  start-up and messages
//	2x  what every job uses: durable files, state, retries, HTTP, and writing where other users can
//	3x  the machine key, and the calls that it authorises
//	4x  proofs of identity: a required role, and a part for each kind of trust
//	5x  the check-in and its steps, and the refresh of secret files
//	6x  scrubbing, a part for each target, and forgetting
//	7x  the course of a boot: cloud-init's steps, and the outcome
//	80  the commands
//	90  main
//
// The parts are POSIX sh, for dash, bash and BusyBox, and follow these rules:
//
//   - sh has no local variables. A name in upper case is shared between parts. A name in lower case
//     belongs to the one function that sets it, or to one part if that sets it outside any function.
//   - There is no `set -e`. A step that must succeed is followed by `|| return`.
//   - A secret may be an argument of a function or of printf, but never of another program.
//   - Tabs are dropped, and so is a line that begins with # in any part but the header, even inside a string.
//   - The lines between `#if FEATURE...` and `#end` are only in the agent of a machine that has one of those
//     features. Such blocks do not nest. Settings.features has the names.
//   - A function that nothing names is dropped, and so is a variable that no function names. unused.go does that.
//
//go:embed script/*.sh
var scriptParts embed.FS

const headerPart = "00-header.sh"

// features returns what the script's `#if` lines can ask about the machine.
func (s Settings) features(provisioner string) []string {
	features := []string{provisioner}
	addIf := func(isSet bool, feature string) {
		if isSet {
			features = append(features, feature)
		}
	}
	addIf(s.Cluster != "", "cluster")
	addIf(s.SigningRegion != "", "role")
	addIf(s.HasTrust, "trust")
	addIf(s.TPM, "tpm")
	addIf(s.AwaitsFiles, "files")
	addIf(s.Sealed, "sealed")
	addIf(s.RefreshSecrets, "refresh")
	addIf(len(s.Scrub) > 0, "scrub")
	return features
}

// program is /etc/kindling/agent. Every bundle holds a copy, so it has only what its machine needs.
type program struct {
	text    string
	gzipped []byte
}

// programs has each program that has been made, by its features.
var programs sync.Map

func (s Settings) program(provisioner string) *program {
	features := s.features(provisioner)
	key := strings.Join(features, " ")
	if known, found := programs.Load(key); found {
		return known.(*program)
	}
	text := joinParts(features)
	made := &program{text: text, gzipped: Gzip([]byte(text))}
	programs.Store(key, made)
	return made
}

func joinParts(features []string) string {
	var header, code []string
	parts, _ := scriptParts.ReadDir("script") // sorted by name; embedded files can always be read
	for _, part := range parts {
		text, _ := scriptParts.ReadFile("script/" + part.Name())
		lines := selectLines(string(text), features)
		if part.Name() == headerPart {
			header = lines
		} else {
			code = append(code, slices.DeleteFunc(lines, isComment)...)
		}
	}
	text := strings.Join(append(header, dropUnused(code)...), "")
	return strings.ReplaceAll(text, "\t", "")
}

// selectLines leaves out blank lines, and the blocks of other features.
func selectLines(text string, features []string) (selected []string) {
	isWanted := true
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case words[0] == "#if":
			isWanted = slices.ContainsFunc(words[1:], func(f string) bool { return slices.Contains(features, f) })
		case words[0] == "#end":
			isWanted = true
		case isWanted:
			selected = append(selected, line)
		}
	}
	return selected
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") }
