package provisioner

import (
	"bytes"
	"fmt"
	"strings"
)

// sealedFile is a file as the agent is to write it.
type sealedFile struct {
	path       string
	contents   []byte
	mode       int
	owner      string // as chown reads it
	overwrites bool
}

// encodePayload writes what write_sealed_files reads: a line for each file, the line "end", and then the
// files' contents with nothing between them. A line is
//
//	TAIL SIZE MODE OWNER OVERWRITES PATH
//
// The contents begin TAIL bytes before the payload's end. MODE is octal, and OVERWRITES is yes or no.
// The format is frozen, because an agent may be older than the service that answers it.
func encodePayload(files []sealedFile) []byte {
	tail := 0
	for _, file := range files {
		tail += len(file.contents)
	}
	var index []byte
	parts := [][]byte{nil}
	for _, file := range files {
		overwrites := "no"
		if file.overwrites {
			overwrites = "yes"
		}
		index = fmt.Appendf(index, "%d %d %04o %s %s %s\n",
			tail, len(file.contents), file.mode, file.owner, overwrites, escapeForPrintf(file.path))
		tail -= len(file.contents)
		parts = append(parts, file.contents)
	}
	parts[0] = append(index, "end\n"...)
	return bytes.Join(parts, nil)
}

// escapeForPrintf makes any text one word of ASCII, which the shell's `printf %b` turns back into the text.
func escapeForPrintf(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '\\' {
			fmt.Fprintf(&escaped, `\0%03o`, c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}
