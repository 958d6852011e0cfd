package provisioner

import (
	"errors"
	"net/url"
	"strings"

	"kindling/internal/machine"
	"kindling/internal/refusal"
)

// MaxPointer is EC2's limit on user data.
const MaxPointer = 16384

// BootPath is the route that every pointer names.
const BootPath = "/v1/boot"

// Pointer is what goes into user data.
type Pointer struct {
	Kind     machine.ConfigKind
	Endpoint string
	Token    string
	Hash     string // of the bundle; only Ignition can check one
	Network  machine.Network
}

// URL returns the address to fetch, for a client that cannot send a header.
func (p Pointer) URL() string { return p.Endpoint + BootPath + "?token=" + p.Token }

// Render writes the pointer, and refuses one that is too large for user data.
func (p Pointer) Render() (string, error) {
	text := For(p.Kind.Format).RenderPointer(p)
	if len(text) > MaxPointer {
		return "", refusal.New(refusal.TooLarge, "the pointer would be %d bytes and user data holds %d: "+
			"give `ca` only the certificates that this service and its bucket need", len(text), MaxPointer)
	}
	return text, nil
}

// ErrNotPointer is the error of ParsePointer.
var ErrNotPointer = errors.New("not a Kindling pointer")

// ParsePointer reads a pointer of any format. Its white space may have been changed.
func ParsePointer(text []byte) (Pointer, error) {
	if len(text) > 2*MaxPointer {
		return Pointer{}, ErrNotPointer
	}
	for _, format := range formats {
		if p, ok := For(format).ParsePointer(text); ok {
			p.Kind.Format = format
			return p, nil
		}
	}
	return Pointer{}, ErrNotPointer
}

// parseBootURL returns a pointer with the URL's endpoint, and with its token if it has one.
func parseBootURL(address string) (Pointer, bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || !strings.HasSuffix(u.Path, BootPath) {
		return Pointer{}, false
	}
	endpoint := u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), BootPath)
	return Pointer{Endpoint: endpoint, Token: u.Query().Get("token")}, true
}
