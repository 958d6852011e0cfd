package provisioner

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
)

// This file finds secrets in text, and in what the text holds in base64, in gzip or in a data URL.

const (
	privateKey   = "a private key"
	kubeadmToken = "a Kubernetes bootstrap token"
	rancherToken = "a k3s or RKE2 token"

	// literalValue is a token that is written out, and is no variable, placeholder or path.
	literalValue = `["']?[A-Za-z0-9][\w.:+/=-]{7}`
)

// secretPatterns each begin with fixed text, which keeps a search quick. Each asks for the secret's body too, so
// that a script that only looks for one raises no alarm.
var secretPatterns = []struct {
	what, pattern string
	needsRancher  bool
}{
	{what: privateKey, pattern: `-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----` +
		`(?:\s|\\[rn]|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)*[A-Za-z0-9+/]{20}`},
	{what: privateKey, pattern: `AGE-SECRET-KEY-1[A-Z0-9]{58}`},
	{what: privateKey, pattern: `PrivateKey *= *[A-Za-z0-9+/]{43}=`},  // WireGuard
	{what: privateKey, pattern: `private-key *= *[A-Za-z0-9+/]{43}=`}, // WireGuard in NetworkManager
	{what: "a kubeadm certificate key", pattern: `certificate(?:Key:|-key)[ ="']+[0-9a-f]{64}`},
	{what: rancherToken, pattern: `K10[0-9a-f]{64}::\w`},
	{what: rancherToken, pattern: `K3S_(?:AGENT_)?TOKEN=` + literalValue},
	{what: rancherToken, pattern: `RKE2_(?:AGENT_)?TOKEN=` + literalValue},
	{what: rancherToken, pattern: `token"?: +` + literalValue, needsRancher: true},
	{what: "a Docker Swarm token", pattern: `SWMTKN-1-[0-9a-z]{40,}-[0-9a-z]{20}`},
	{what: "a Tailscale key", pattern: `tskey-(?:auth|client)-[A-Za-z0-9]+-[A-Za-z0-9]{16}`},
}

const (
	// maxEncodings is how many encodings deep a secret is found. A key in a kubeconfig in a gzipped file of a
	// gzipped child config is five deep.
	maxEncodings = 8
	// maxDecodedBytes bounds the work for one config. Once it is spent, only plain text is searched.
	maxDecodedBytes = 8 * MaxConfig
	// gzipCost is what opening a gzip stream counts for, in bytes.
	gzipCost = 4096
	// shortestBase64 is the length of the shortest secret in base64.
	shortestBase64 = 30
	// shortestWrappedLine is the least width at which tools wrap base64.
	shortestWrappedLine = 60
)

type secretScanner struct {
	patterns  []*regexp.Regexp // as in secretPatterns
	bytesLeft int
}

// secretHit is a secret, and where it or the encoded text that holds it begins.
type secretHit struct {
	what   string
	offset int
}

// newSecretScanner compiles the patterns, so that a function that never searches does not pay for them as it starts.
func newSecretScanner() *secretScanner {
	s := &secretScanner{bytesLeft: maxDecodedBytes}
	for _, secret := range secretPatterns {
		s.patterns = append(s.patterns, regexp.MustCompile(secret.pattern))
	}
	return s
}

// mentionsRancher reports whether a `token:` may be in the settings of k3s or RKE2. Their tokens can be any text.
func mentionsRancher(text []byte) bool { return bytes.Contains(text, []byte("/etc/rancher/")) }

// scan returns the secrets in the text, in order.
func (s *secretScanner) scan(text []byte, isRancher bool) []secretHit {
	hits := s.scanToDepth(text, isRancher, maxEncodings)
	slices.SortStableFunc(hits, func(a, b secretHit) int { return cmp.Compare(a.offset, b.offset) })
	return hits
}

func (s *secretScanner) scanToDepth(text []byte, isRancher bool, depthLeft int) []secretHit {
	hits := s.scanPlain(text, isRancher)
	if depthLeft == 0 {
		return hits
	}
	scanDecoded := func(offset int, decoded []byte) {
		if s.bytesLeft <= 0 {
			return
		}
		s.bytesLeft -= len(decoded)
		known := len(hits)
		for _, inner := range s.scanToDepth(decoded, isRancher || mentionsRancher(decoded), depthLeft-1) {
			if hit := (secretHit{inner.what, offset}); !slices.Contains(hits[known:], hit) {
				hits = append(hits, hit)
			}
		}
	}
	if bytes.HasPrefix(text, []byte("\x1f\x8b")) && s.bytesLeft > 0 {
		s.bytesLeft -= gzipCost
		// One stream gets only a part of what is left, so that it cannot hide all that follows.
		unpacked, _ := gunzip(text, s.bytesLeft/2) // What precedes any damage is still worth a search.
		scanDecoded(0, unpacked)
		return hits
	}
	forEachEscapedDataURL(text, scanDecoded)
	forEachBase64(text, scanDecoded)
	return hits
}

func (s *secretScanner) scanPlain(text []byte, isRancher bool) []secretHit {
	var hits []secretHit
	for i, secret := range secretPatterns {
		if secret.needsRancher && !isRancher {
			continue
		}
		for _, match := range s.patterns[i].FindAllIndex(text, -1) {
			hits = append(hits, secretHit{secret.what, match[0]})
		}
	}
	for offset, c := range text {
		if c == '.' && isBootstrapToken(text, offset) {
			hits = append(hits, secretHit{kubeadmToken, offset})
		}
	}
	return hits
}

// isBootstrapToken reports whether the dot is that of a word like abcdef.0123456789abcdef. Almost every token has
// a digit, and a word without one is more likely a name.
func isBootstrapToken(text []byte, dot int) bool {
	start, end := dot-6, dot+1+16
	if start < 0 || end > len(text) {
		return false
	}
	continuesName := func(i int) bool {
		return i >= 0 && i < len(text) && (isAlphanumeric(text[i]) || bytes.IndexByte([]byte("./_-"), text[i]) >= 0)
	}
	if continuesName(start-1) || continuesName(end) {
		return false
	}
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	word := text[start:end]
	return string(bytes.Trim(word, digits+letters)) == "." &&
		bytes.ContainsAny(word, digits) && bytes.ContainsAny(word, letters)
}

// forEachEscapedDataURL undoes the percent signs of each data URL that has any.
func forEachEscapedDataURL(text []byte, visit func(offset int, decoded []byte)) {
	for start := 0; ; {
		found := bytes.Index(text[start:], []byte("data:"))
		if found < 0 {
			return
		}
		start += found
		length := bytes.IndexAny(text[start:], " \t\r\n\"")
		if length < 0 {
			length = len(text) - start
		}
		_, data, _ := bytes.Cut(text[start:start+length], []byte(","))
		if bytes.IndexByte(data, '%') >= 0 {
			decoded, _ := url.PathUnescape(string(data)) // A broken URL has no contents.
			visit(start, []byte(decoded))
		}
		start += length
	}
}

// forEachBase64 decodes each stretch of base64, which may be wrapped and indented.
func forEachBase64(text []byte, visit func(offset int, decoded []byte)) {
	for start := 0; start < len(text); {
		switch {
		case text[start] == '\\':
			start += 2 // The letter of an escape such as \n begins nothing.
		case !isBase64(text[start]):
			start++
		default:
			end := endOfBase64(text, start)
			if end-start >= shortestBase64 {
				visit(start, decodeBase64(text[start:end]))
			}
			start = end
		}
	}
}

func endOfBase64(text []byte, start int) int {
	for {
		end := start
		for end < len(text) && isBase64(text[end]) {
			end++
		}
		next := skipLineBreak(text, end)
		if end-start < shortestWrappedLine || next == end || next == len(text) || !isBase64(text[next]) {
			return end
		}
		start = next
	}
}

// skipLineBreak returns the offset after one line break, real or escaped, and the indentation that follows it.
// Where there is none it returns the offset as it is.
func skipLineBreak(text []byte, offset int) int {
	for _, lineBreak := range []string{"\n", "\r\n", `\n`, `\r\n`} {
		if rest, found := bytes.CutPrefix(text[offset:], []byte(lineBreak)); found {
			return len(text) - len(bytes.TrimLeft(rest, " \t"))
		}
	}
	return offset
}

func isBase64(c byte) bool { return isAlphanumeric(c) || c == '+' || c == '/' }

// decodeBase64 passes over escapes, padding and white space, and decodes as much as it can.
func decodeBase64(text []byte) []byte {
	bare := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if isBase64(text[i]) {
			bare = append(bare, text[i])
		}
	}
	decoded, _ := base64.RawStdEncoding.AppendDecode(nil, bare) // Only the last character can be wrong.
	return decoded
}
