package provisioner

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"kindling/internal/agent"
)

const (
	mimeStart = `Content-Type: multipart/mixed; boundary="`
	// cloud-init types a text/plain part by its first line, as it does plain user data, and
	// corrupts non-ASCII text in a part that is not base64.
	configHeader = "Content-Type: text/plain; charset=\"utf-8\"\nContent-Transfer-Encoding: base64\nX-Kindling-Part: config\n\n"
	// Scripts run in the order of their names, so this one precedes runcmd and the user's.
	agentHeader = "Content-Type: text/x-shellscript; charset=\"utf-8\"\nContent-Transfer-Encoding: base64\n" +
		"Content-Disposition: attachment; filename=\"00-000-kindling\"\n\n"
)

// renderMIME puts the agent last. cloud-init accepts a download that was cut short, and this
// way a machine with half a config cannot check in.
func renderMIME(nested bool, config []byte, settings agent.Settings) []byte {
	// A config cannot hold the boundary, which comes from a secret made after it was written.
	sum := sha256.Sum256([]byte(settings.Secret))
	boundary := fmt.Sprintf("kindling-%x", sum[:16])
	script := settings.Installer(CloudInit)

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
	return Contents{Config: config, Files: agent.ReadInstaller(script)}, nil
}
