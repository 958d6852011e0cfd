package agent

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"
)

const heredocEnd = "KINDLING_FILE_ENDS"

//go:embed install.sh
var installFunctions string

// Installer returns a shell script that writes the agent's files and units, and then runs the
// agent. It is for a provisioner that can run a script but cannot be given a list of files.
func (s Settings) Installer(provisioner string) []byte {
	var b bytes.Buffer
	writeFile := func(f File) {
		fmt.Fprintf(&b, "write_file %o %s <<'%s'\n%s%[3]s\n", f.Mode, f.Path, heredocEnd, f.Text)
	}
	b.WriteString(installFunctions)
	b.WriteString("\ninstall_agent() {\n")
	for _, f := range s.Files(provisioner) {
		writeFile(f)
	}
	for _, unit := range Units() {
		writeFile(File{UnitDir + unit.Name, 0o644, unit.Text})
		if unit.WantedBy != "" {
			fmt.Fprintf(&b, "enable_unit %s %s\n", unit.Name, unit.WantedBy)
		}
	}
	b.WriteString("}\n\ninstall_agent\nstart_agent\n")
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
