package agent

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

//go:embed install.sh
var installSource string

var installFunctions = sync.OnceValue(func() string { return "#!/bin/sh\n" + withoutComments(installSource) })

// packedLine is the length of a line of base64, as in MIME.
const packedLine = 76

// holdScript is what cloud-init runs, through a link, before the config's scripts.
var holdScript = File{Path: dir + "hold", Mode: 0o755, Text: "#!/bin/sh\nexec sh " + dir + "agent cloud-init hold\n"}

// Installer returns a shell script that writes the agent's files and units, and then runs the
// agent. It is for cloud-init, where a list of files would replace the config's own.
func (s Settings) Installer(provisioner string) []byte {
	var b bytes.Buffer
	var programs []string
	writeFile := func(f File) {
		if f.Gzipped != nil {
			fmt.Fprintf(&b, "unpack_file %s '%s'\n", f.Path, base64Lines(f.Gzipped))
		} else {
			fmt.Fprintf(&b, "write_file %03o %s %s\n", 0o666&^f.Mode, f.Path, ShellQuote(f.Text))
		}
		if f.Mode&0o100 != 0 {
			programs = append(programs, f.Path)
		}
	}
	b.WriteString(installFunctions())
	b.WriteString("\nwrite_agent_files() {\n")
	for _, f := range append(s.Files(provisioner), holdScript) {
		writeFile(f)
	}
	fmt.Fprintf(&b, "chmod 755 %s\n", strings.Join(programs, " "))
	wanted := map[string][]string{}
	for _, unit := range s.Units() {
		writeFile(File{Path: UnitDir + unit.Name, Mode: 0o644, Text: unit.Text})
		if unit.WantedBy != "" {
			wanted[unit.WantedBy] = append(wanted[unit.WantedBy], UnitDir+unit.Name)
		}
	}
	for _, target := range slices.Sorted(maps.Keys(wanted)) {
		fmt.Fprintf(&b, "enable_units %s %s\n", target, strings.Join(wanted[target], " "))
	}
	// The braces make the last line a syntax error if it is cut short.
	fmt.Fprintf(&b, "}\n\n{ main %s \"$@\"; }\n", ShellQuote(s.ID))
	return b.Bytes()
}

func base64Lines(data []byte) (lines []byte) {
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, data), packedLine) {
		lines = append(append(lines, line...), '\n')
	}
	return lines
}

// ReadInstaller returns the files that an installer would write, without running it.
func ReadInstaller(installer []byte) Installed {
	_, rest, found := strings.Cut(string(installer), "\nwrite_agent_files() {\n")
	if !found {
		return readHeredocs(string(installer))
	}
	files := Installed{}
	// Every file ends in a newline. A quote inside one is followed by a backslash, never by another newline.
	for call := range strings.SplitSeq(rest, "\n'\n") {
		command, quoted, found := strings.Cut(call, " '")
		if found && strings.Contains(command, "write_file ") {
			files[lastWord(command)] = []byte(strings.ReplaceAll(quoted, `'\''`, "'") + "\n")
		} else if found && strings.Contains(command, "unpack_file ") {
			files[lastWord(command)], _ = Gunzip(base64.NewDecoder(base64.StdEncoding, strings.NewReader(quoted)))
		}
	}
	return files
}

// readHeredocs reads an installer that an earlier release stored.
func readHeredocs(installer string) Installed {
	const heredocEnd = "KINDLING_FILE_ENDS"
	files := Installed{}
	for chunk := range strings.SplitSeq(installer, heredocEnd+"\n") {
		command, text, found := strings.Cut(chunk, " <<'"+heredocEnd+"'\n")
		if found {
			files[lastWord(command)] = []byte(text)
		}
	}
	return files
}

func lastWord(command string) string { return command[strings.LastIndexByte(command, ' ')+1:] }
