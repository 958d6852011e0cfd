package provisioner

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

const (
	mimeStart = `Content-Type: multipart/mixed; boundary="`
	// cloud-init types a text/plain part by its first line, as it does plain user data, and
	// corrupts non-ASCII text in a part that is not base64.
	configHeader = "Content-Type: text/plain; charset=\"utf-8\"\nContent-Transfer-Encoding: base64\nX-Kindling-Part: config\n\n"
	// Scripts run in the order of their names, so this one precedes runcmd and the user's.
	agentHeader = "Content-Type: text/x-shellscript; charset=\"utf-8\"\nContent-Transfer-Encoding: base64\n" +
		"Content-Disposition: attachment; filename=\"00-000-kindling\"\n\n"
	heredocEnd = "KINDLING_FILE_ENDS"
)

// renderMIME puts the agent last. cloud-init accepts a download that was cut short, and this
// way a machine with half a config cannot check in.
func renderMIME(nested bool, config []byte, agent Agent) []byte {
	// A config cannot hold the boundary, which comes from a secret made after it was written.
	sum := sha256.Sum256([]byte(agent.Secret))
	boundary := fmt.Sprintf("kindling-%x", sum[:16])
	script := installer(agent)

	out := make([]byte, 0, (len(config)+len(script))*7/5+1024)
	out = fmt.Appendf(out, "%s%s\"\nMIME-Version: 1.0\n\n--%[2]s\n", mimeStart, boundary)
	if nested {
		out = append(out, config...)
	} else {
		out = AppendBase64Lines(append(out, configHeader...), config)
	}
	out = AppendBase64Lines(fmt.Appendf(out, "\n--%s\n%s", boundary, agentHeader), script)
	return fmt.Appendf(out, "\n--%s--\n", boundary)
}

// AppendBase64Lines appends data as the body of a MIME part.
func AppendBase64Lines(out, data []byte) []byte {
	const lineBytes = 57 // 76 characters
	for ; len(data) > 0; data = data[min(lineBytes, len(data)):] {
		out = append(base64.StdEncoding.AppendEncode(out, data[:min(lineBytes, len(data))]), '\n')
	}
	return out
}

// installer is the script that writes the agent and runs it. A second #cloud-config part could
// not do it: that would replace the user's write_files and runcmd.
func installer(agent Agent) []byte {
	var b bytes.Buffer
	b.WriteString(asset("install.sh"))
	b.WriteString("\nunpack() {\n")
	put := func(path string, mode int, text string) {
		fmt.Fprintf(&b, "put %o %s <<'%s'\n%s%[3]s\n", mode, path, heredocEnd, text)
	}
	for _, f := range agent.files(CloudInit) {
		put(f.path, f.mode, f.text)
	}
	for _, u := range units() {
		put(unitDir+u.name, 0o644, u.text)
		if u.wantedBy != "" {
			fmt.Fprintf(&b, "enable_unit %s %s\n", u.name, u.wantedBy)
		}
	}
	b.WriteString("}\n\nunpack\nstart\n")
	return b.Bytes()
}

func openMIME(bundle []byte) (Contents, error) {
	rest, ok := bytes.CutPrefix(bundle, []byte(mimeStart))
	boundary, _, _ := bytes.Cut(rest, []byte(`"`))
	delimiter := "\n--" + string(boundary)
	rest, whole := bytes.CutSuffix(rest, []byte(delimiter+"--\n"))
	parts := bytes.SplitN(rest, []byte(delimiter+"\n"), 4)
	if !ok || !whole || len(parts) != 3 {
		return Contents{}, errNotBundle
	}
	config := parts[1]
	if encoded, plain := bytes.CutPrefix(config, []byte(configHeader)); plain {
		var err error
		if config, err = base64.StdEncoding.AppendDecode(nil, encoded); err != nil {
			return Contents{}, errNotBundle
		}
	}
	script, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimPrefix(parts[2], []byte(agentHeader)))
	if err != nil {
		return Contents{}, errNotBundle
	}
	contents := Contents{Config: config, Files: map[string][]byte{}}
	for chunk := range strings.SplitSeq(string(script), heredocEnd+"\n") {
		if command, text, ok := strings.Cut(chunk, " <<'"+heredocEnd+"'\n"); ok {
			contents.Files[command[strings.LastIndexByte(command, ' ')+1:]] = []byte(text)
		}
	}
	return contents, nil
}
