package validate

import "bytes"

// checkScript checks a script's first line and its line ends.
//
// cloud-init converts CRLF to LF only if the first line ends in CRLF, and never in a per-boot,
// per-instance or per-once script. The shell takes any CR that is left as part of the command.
func checkScript(mediaType string, text []byte, r *report) {
	const useLF = "save the file with LF line ends"
	convertsCRLF := mediaType == typeScript
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	firstCRLF := bytes.Index(text, []byte("\r\n"))
	switch {
	case !bytes.HasPrefix(text, []byte("#!")):
		r.fail("line 1: a script must begin with #!, or cloud-init cannot run it")
	case bytes.HasSuffix(firstLine, []byte("\r\r")):
		r.fail("line 1 ends in two carriage returns: %s", useLF)
	case !convertsCRLF && bytes.HasSuffix(firstLine, []byte("\r")):
		r.fail("line 1 ends in CRLF, which cloud-init does not convert in a part of this type: %s", useLF)
	case firstCRLF > len(firstLine):
		r.fail("line %d ends in CRLF and line 1 does not, so the shell would take the CR as text: %s",
			lineAt(text, firstCRLF), useLF)
	case bytes.HasSuffix(bytes.TrimSpace(text), []byte("\x1a")):
		r.fail("the script ends in a Ctrl-Z character, which the shell would try to run: remove it")
	}
}
