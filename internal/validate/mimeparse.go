package validate

import (
	"bytes"
	"errors"
	"io"
	"mime/quotedprintable"
	"regexp"
	"strings"
	"unicode/utf8"
)

// This file splits MIME as Python's email library does, since that is what cloud-init uses. Go's
// mime/multipart differs on mixed line ends, loose headers and a missing last boundary. With it, the
// parts that are checked would not be the parts that the machine gets.

var (
	// mimeStart matches headers up to one that only MIME has. Python may write an mbox "From " line first.
	mimeStart = regexp.MustCompile(
		`(?i)\A(From [^\n]*\n)?([!-9;-~]+:[^\n]*\n([ \t][^\n]*\n)*)*(content-type|mime-version):`)
	headerLine    = regexp.MustCompile(`\A(From |[!-9;-~]*:|[ \t])`)
	boundaryParam = regexp.MustCompile(`(?i);\s*boundary\s*=\s*(?:"([^"]*)"|([^;]*))`)
	filenameParam = regexp.MustCompile(`(?i);\s*filename\s*=\s*(?:"([^"]*)"|([^;]*))`)
)

func isMIME(text []byte) bool { return mimeStart.Match(text[:min(len(text), 4096)]) }

// span is a range of bytes in the document.
type span struct{ start, end int }

func (s span) in(doc []byte) []byte { return doc[s.start:s.end] }

// entity is MIME's word for headers with a body: a whole document, or one of its parts.
type entity struct {
	span
	headers []byte
	body    span
	// lacksEmptyLine is true if the body follows the headers with no empty line between them.
	lacksEmptyLine bool
}

// readEntity splits a range of the document into headers and body.
func readEntity(doc []byte, whole span) entity {
	headersEnd := whole.start
	var nextLine []byte
	for line := range bytes.Lines(whole.in(doc)) {
		if !headerLine.Match(line) {
			nextLine = line
			break
		}
		headersEnd += len(line)
	}
	e := entity{span: whole, headers: doc[whole.start:headersEnd], body: span{headersEnd, whole.end}}
	if len(bytes.Trim(nextLine, "\r\n")) == 0 {
		e.body.start += len(nextLine)
	} else {
		e.lacksEmptyLine = true
	}
	return e
}

// header returns the value of the first header with that name. It keeps spaces at the end, as Python does.
func (e entity) header(name string) string {
	var value []byte
	found := false
	for line := range bytes.Lines(e.headers) {
		if found {
			if !continuesHeader(line) {
				break
			}
			value = append(value, line...)
			continue
		}
		key, rest, _ := bytes.Cut(line, []byte(":"))
		if bytes.EqualFold(key, []byte(name)) {
			found = true
			value = append(value, bytes.TrimLeft(rest, " \t")...)
		}
	}
	return strings.TrimRight(string(value), "\r\n")
}

// continuesHeader reports whether a line is indented, and so belongs to the header above it.
func continuesHeader(line []byte) bool { return line[0] == ' ' || line[0] == '\t' }

// mediaType returns the entity's type in lower case. A missing or malformed type is text/plain.
func (e entity) mediaType() string {
	name, _, _ := strings.Cut(e.header("Content-Type"), ";")
	if strings.Count(name, "/") != 1 {
		return typePlain
	}
	return strings.ToLower(strings.TrimSpace(name))
}

// headerParam returns the value of one of a header's parameters, or "" if the header lacks it.
func headerParam(header string, param *regexp.Regexp) string {
	match := param.FindStringSubmatch(header)
	if match == nil {
		return ""
	}
	quoted, unquoted := match[1], match[2] // At least one of them is empty.
	return strings.TrimSpace(quoted + unquoted)
}

// multipartBody is the body of a multipart entity, cut at its boundary lines.
type multipartBody struct {
	before      span // This precedes the first boundary.
	parts       []span
	after       span // This follows the last boundary.
	hasBoundary bool
	closed      bool // The last boundary ends in "--", as it should.
}

// splitMultipart cuts a body at its boundary lines. It stops once it has more than maxParts parts.
func splitMultipart(doc []byte, body span, boundary string) multipartBody {
	var result multipartBody
	delimiter := []byte("--" + boundary)
	pieceStart, lineEnd := body.start, body.start
	for line := range bytes.Lines(body.in(doc)) {
		lineStart := lineEnd
		lineEnd += len(line)
		rest, hasDelimiter := bytes.CutPrefix(bytes.TrimRight(line, " \t\r\n"), delimiter)
		isClosing := string(rest) == "--"
		isBoundary := hasDelimiter && (len(rest) == 0 || isClosing)
		if !isBoundary {
			continue
		}
		piece := withoutLastLineEnd(doc, span{pieceStart, lineStart})
		if result.hasBoundary {
			result.parts = append(result.parts, piece)
		} else {
			result.before = piece
		}
		result.hasBoundary = true
		result.closed = isClosing
		pieceStart = lineEnd
		if result.closed || len(result.parts) > maxParts {
			break
		}
	}
	result.after = span{pieceStart, body.end}
	return result
}

// withoutLastLineEnd shortens a part by the line end before the next boundary, which belongs to that boundary.
func withoutLastLineEnd(doc []byte, part span) span {
	text := bytes.TrimSuffix(part.in(doc), []byte("\n"))
	text = bytes.TrimSuffix(text, []byte("\r"))
	return span{part.start, part.start + len(text)}
}

var (
	errOnlyPythonDecodes = errors.New("only Python can decode the body")
	errStrayCharacters   = errors.New("characters were skipped") // The text that comes with it is good.
	notBase64            = regexp.MustCompile(`[^A-Za-z0-9+/=]+`)
)

// decodeBody undoes a part's transfer encoding. Like Python, it takes an unknown encoding for none.
func decodeBody(encoding string, body []byte) ([]byte, error) {
	encoding = strings.ToLower(encoding)
	switch encoding {
	case "base64":
		return decodeBase64Body(body)
	case "quoted-printable":
		text, err := io.ReadAll(quotedprintable.NewReader(bytes.NewReader(body)))
		if err != nil {
			return nil, errOnlyPythonDecodes // Python refuses nothing in this encoding.
		}
		return text, nil
	case "uuencode", "x-uuencode", "uue", "x-uue":
		return nil, errOnlyPythonDecodes
	}
	if strings.Contains(encoding, "base64") || strings.Contains(encoding, "quoted") ||
		strings.Contains(encoding, "uue") {
		// Python needs the exact name, and would hand cloud-init the body still encoded.
		return nil, errors.ErrUnsupported
	}
	return body, nil
}

// decodeBase64Body skips stray characters as Python does, if what is left gives text or gzip.
func decodeBase64Body(body []byte) ([]byte, error) {
	text, err := decodeBase64(body)
	if err == nil {
		return text, nil
	}
	text, err = decodeBase64(notBase64.ReplaceAll(body, nil))
	isUsable := len(text) > 0 && (utf8.Valid(text) || isGzip(text))
	if err != nil || !isUsable {
		return nil, errors.ErrUnsupported
	}
	return text, errStrayCharacters
}
