package agent

import (
	"bytes"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const heredocEnd = "KINDLING_FILE_ENDS"

//go:embed install.sh
var installFunctions string

// holdScript is what cloud-init runs, through a link, before the config's scripts.
var holdScript = File{dir + "hold", 0o755, "#!/bin/sh\nexec sh " + dir + "agent cloud-init hold\n"}

// Installer returns a shell script that writes the agent's files and units, and then runs the
// agent. It is for cloud-init, where a list of files would replace the config's own.
func (s Settings) Installer(provisioner string) []byte {
	var b bytes.Buffer
	writeFile := func(f File) {
		fmt.Fprintf(&b, "write_file %o %s <<'%s'\n%s%[3]s\n", f.Mode, f.Path, heredocEnd, f.Text)
	}
	b.WriteString(installFunctions)
	b.WriteString("\nwrite_agent_files() {\n")
	for _, f := range s.Files(provisioner) {
		writeFile(f)
	}
	writeFile(holdScript)
	wanted := map[string][]string{}
	for _, unit := range Units() {
		writeFile(File{UnitDir + unit.Name, 0o644, unit.Text})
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

// ReadInstaller returns the files that an installer would write, without running it.
func ReadInstaller(installer []byte) Installed {
	files := Installed{}
	for chunk := range strings.SplitSeq(string(installer), heredocEnd+"\n") {
		command, text, found := strings.Cut(chunk, " <<'"+heredocEnd+"'\n")
		if found {
			path := command[strings.LastIndexByte(command, ' ')+1:]
			files[path] = []byte(text)
		}
	}
	return files
}
