package provisioner

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"kindling/internal/agent"
	"kindling/internal/machine"
)

// cloudInit's pointer is an include. Its bundle is a MIME document with three parts: a part handler,
// the config, and a script that installs the agent. The handler runs that script at once.
type cloudInit struct{}

//go:embed handler.py
var partHandler string

// includeOnce has cloud-init fetch the URL only once. Several clouds hand it the user data at every
// boot, when the token has long been spent.
const includeOnce = "#include-once"

const (
	mimeStart = `Content-Type: multipart/mixed; boundary="`

	// The handler has no name, so that cloud-init calls it part-001. The scrub finds the config's scripts by the
	// names in cloud-init's copy, which is written before the handler gives that name back to the config.
	handlerHeader = "Content-Type: text/part-handler; charset=\"us-ascii\"\n" +
		"X-Kindling-Part: handler\n\n"

	// The config is text/plain, so that cloud-init types it by its first line as it would plain user
	// data. It is in base64, because cloud-init corrupts non-ASCII text in any other part.
	configHeader = "Content-Type: text/plain; charset=\"utf-8\"\n" +
		"Content-Transfer-Encoding: base64\n" +
		"X-Kindling-Part: config\n\n"

	// The installer is a script that sorts early, for a cloud-init whose Python is too old for the handler.
	// It is in ASCII, since every setting is.
	installerHeader = "Content-Type: text/x-shellscript; charset=\"us-ascii\"\n" +
		"Content-Disposition: attachment; filename=\"00-000-kindling\"\n" +
		"X-Kindling-Part: installer\n\n"
)

func (cloudInit) RenderPointer(p Pointer) string { return includeOnce + "\n" + p.URL() + "\n" }

func (cloudInit) ParsePointer(text []byte) (Pointer, bool) {
	words := strings.Fields(string(text))
	if len(words) != 2 || words[0] != includeOnce {
		return Pointer{}, false
	}
	p, ok := parseBootURL(words[1])
	return p, ok && p.Token != ""
}

func (cloudInit) PointerCarriesNetwork(machine.ConfigKind) bool { return false }

// RenderBundle puts the installer last. cloud-init accepts a download that was cut short, and this way
// a machine with half a config cannot check in.
func (cloudInit) RenderBundle(config Config, settings agent.Settings) []byte {
	// The config cannot hold the boundary, which comes from a secret that was made after the config.
	sum := sha256.Sum256([]byte(settings.Secret))
	boundary := fmt.Sprintf("kindling-%x", sum[:16])
	installer := settings.Installer(machine.CloudInit)
	handler := partHandler
	if settings.Sealed {
		handler = unsealingHandler
	}

	// Base64 in lines makes its input about 1.35 times as long.
	out := make([]byte, 0, len(config.Data)*7/5+len(installer)+len(handler)+2048)
	out = fmt.Appendf(out, "%s%s\"\nMIME-Version: 1.0\n\n--%s\n", mimeStart, boundary, boundary)
	out = fmt.Appendf(out, "%s%s\n--%s\n", handlerHeader, handler, boundary)
	switch {
	case settings.Sealed:
		out = appendFailingScript(out, settings)
	case config.Kind.MIME:
		out = append(out, config.Data...) // it has headers of its own
	default:
		out = append(out, configHeader...)
		out = AppendBase64Lines(out, config.Data)
	}
	out = fmt.Appendf(out, "\n--%s\n%s", boundary, installerHeader)
	out = append(out, installer...)
	return fmt.Appendf(out, "\n--%s--\n", boundary)
}

// AppendBase64Lines appends data as the body of a MIME part.
func AppendBase64Lines(out, data []byte) []byte {
	const bytesPerLine = 57 // which make 76 characters
	for line := range slices.Chunk(data, bytesPerLine) {
		out = base64.StdEncoding.AppendEncode(out, line)
		out = append(out, '\n')
	}
	return out
}

func (cloudInit) OpenBundle(bundle []byte) (Contents, error) {
	rest, hasStart := bytes.CutPrefix(bundle, []byte(mimeStart))
	boundary, _, _ := bytes.Cut(rest, []byte(`"`))
	delimiter := "\n--" + string(boundary)
	rest, hasEnd := bytes.CutSuffix(rest, []byte(delimiter+"--\n"))
	sections := bytes.SplitN(rest, []byte(delimiter+"\n"), 5)[1:]
	// A bundle that an earlier release stored has no handler.
	if len(sections) == 3 && bytes.HasPrefix(sections[0], []byte(handlerHeader)) {
		sections = sections[1:]
	}
	if !hasStart || !hasEnd || len(sections) != 2 {
		return Contents{}, errNotBundle
	}
	config := sections[0]
	header, installer, _ := bytes.Cut(sections[1], []byte("\n\n"))

	if bytes.HasPrefix(config, []byte(failingScriptHeader)) {
		config = nil // It is sealed.
	} else if encoded, inBase64 := bytes.CutPrefix(config, []byte(configHeader)); inBase64 {
		decoded, err := base64.StdEncoding.AppendDecode(nil, encoded)
		if err != nil {
			return Contents{}, errNotBundle
		}
		config = decoded
	}
	if bytes.Contains(header, []byte("base64")) { // as an earlier release stored it
		decoded, err := base64.StdEncoding.AppendDecode(nil, installer)
		if err != nil {
			return Contents{}, errNotBundle
		}
		installer = decoded
	}
	return Contents{Config: config, Files: agent.ReadInstaller(installer)}, nil
}

func (cloudInit) Copies() []Copy {
	return []Copy{
		{
			"/var/lib/cloud/instances/ID/",
			"the whole config, in user-data.txt.i, cloud-config.txt, obj.pkl, data/urlcache/ and scripts/",
		},
		{"/etc/kindling/state/ID/sealed-config", "the whole config, if it was sealed"},
		{"/run/cloud-init/", "the merged cloud-config"},
		{"/var/log/cloud-init*.log", "whatever the config's commands printed"},
	}
}
