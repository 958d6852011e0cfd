package validate

import (
	"bytes"
	"cmp"
)

const useLF = "save the file with LF line ends"

// checkScript refuses a script that cannot start. It only warns of the later lines, because what they
// mean is up to the interpreter, and they may be data.
func checkScript(text []byte, r *report) {
	switch {
	case hasOnlyComments(text) && !bytes.HasPrefix(text, []byte("#!")):
		r.warn("the script is empty: cloud-init reports that it cannot run it, and runs the other scripts")
	case !bytes.HasPrefix(text, []byte("#!")):
		r.fail("line 1: %s",
			cmp.Or(adviceForOtherSystem(text), "a script must begin with #!, or cloud-init cannot run it"))
	default:
		checkScriptLineEnds(text, r)
	}
}

// hasOnlyComments reports whether every line of a text is blank or begins with #.
func hasOnlyComments(text []byte) bool {
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '#' {
			return false
		}
	}
	return true
}

// checkScriptLineEnds looks for what Windows editors leave. cloud-init converts CRLF to LF only if the
// first line ends in CRLF. The shell takes any CR that is left as part of the command.
func checkScriptLineEnds(text []byte, r *report) {
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	firstCRLF := bytes.Index(text, []byte("\r\n"))
	switch {
	case bytes.HasSuffix(firstLine, []byte("\r\r")):
		r.fail("line 1 ends in two carriage returns: %s", useLF)
	case firstCRLF > len(firstLine):
		r.warn("line %d ends in CRLF and line 1 does not, so a shell takes the CR as text: "+
			"unless that is meant, %s", lineAt(text, firstCRLF), useLF)
	case bytes.HasSuffix(bytes.TrimSpace(text), []byte("\x1a")):
		r.warn("the script ends in a Ctrl-Z character, which a shell tries to run, and then fails: remove it")
	}
}
