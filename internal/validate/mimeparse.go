package validate

import (
	"bytes"
	"errors"
	"io"
	"mime/quotedprintable"
	"regexp"
	"strings"
)

// This file splits MIME as Python's mail library does, since that is what cloud-init uses.
// mime/multipart differs on mixed line ends, loose headers and a missing last boundary, and
// would validate other parts than the machine gets.

var (
	// Python can begin a document with an mbox "From " line.
	mimeStart     = regexp.MustCompile(`(?i)\A(From [^\n]*\n)?([!-9;-~]+:[^\n]*\n([ \t][^\n]*\n)*)*(content-type|mime-version):`)
	headerLine    = regexp.MustCompile(`\A(From |[!-9;-~]*:|[ \t])`)
	boundaryParam = regexp.MustCompile(`(?i);\s*boundary\s*=\s*(?:"([^"]*)"|([^;]*))`)
	filenameParam = regexp.MustCompile(`(?i);\s*filename\s*=\s*(?:"([^"]*)"|([^;]*))`)
)

func isMIME(text []byte) bool { return mimeStart.Match(text[:min(len(text), 4096)]) }

// span is a range of the document.
type span struct{ start, end int }

// entity is a document or one of its parts.
type entity struct {
	span
	header    []byte
	body      span
	separated bool // by an empty line
}

func readEntity(doc []byte, s span) entity {
	at := s.start
	for line := range bytes.Lines(doc[s.start:s.end]) {
		if !headerLine.Match(line) {
			e := entity{span: s, header: doc[s.start:at], separated: len(bytes.Trim(line, "\r\n")) == 0}
			if e.separated {
				at += len(line)
			}
			e.body = span{at, s.end}
			return e
		}
		at += len(line)
	}
	return entity{span: s, header: doc[s.start:at], body: span{at, at}, separated: true}
}

// field returns the first header of that name. White space at its end is kept, as Python keeps it.
func (e entity) field(name string) string {
	var value []byte
	found := false
	for line := range bytes.Lines(e.header) {
		switch key, rest, _ := bytes.Cut(line, []byte(":")); {
		case found && (line[0] == ' ' || line[0] == '\t'):
			value = append(value, line...)
		case found:
			return strings.TrimRight(string(value), "\r\n")
		case bytes.EqualFold(key, []byte(name)):
			value, found = append(value, bytes.TrimLeft(rest, " \t")...), true
		}
	}
	return strings.TrimRight(string(value), "\r\n")
}

func (e entity) mediaType() string {
	name, _, _ := strings.Cut(e.field("Content-Type"), ";")
	if strings.Count(name, "/") != 1 {
		return typePlain
	}
	return strings.ToLower(strings.TrimSpace(name))
}

func param(pattern *regexp.Regexp, field string) string {
	if m := pattern.FindStringSubmatch(field); m != nil {
		return strings.TrimSpace(m[1] + m[2])
	}
	return ""
}

// splitParts cuts a multipart body at its boundaries, and gives up after more than maxParts.
// The first piece is what precedes them and the last is what follows them.
func splitParts(doc []byte, body span, boundary string) (pieces []span, closed bool) {
	delimiter, start, at := []byte("--"+boundary), body.start, body.start
	for line := range bytes.Lines(doc[body.start:body.end]) {
		rest, ok := bytes.CutPrefix(bytes.TrimRight(line, " \t\r\n"), delimiter)
		if closed = ok && string(rest) == "--"; closed || ok && len(rest) == 0 {
			// The line end before a boundary belongs to the boundary.
			piece := bytes.TrimSuffix(bytes.TrimSuffix(doc[start:at], []byte("\n")), []byte("\r"))
			pieces, start = append(pieces, span{start, start + len(piece)}), at+len(line)
		}
		if at += len(line); closed || len(pieces) > maxParts+1 {
			break
		}
	}
	return append(pieces, span{start, body.end}), closed
}

func decodeBody(encoding string, raw []byte) ([]byte, error) {
	switch encoding = strings.ToLower(encoding); {
	case encoding == "base64":
		return decodeBase64(raw)
	case encoding == "quoted-printable":
		return io.ReadAll(quotedprintable.NewReader(bytes.NewReader(raw)))
	case strings.Contains(encoding, "base64"), strings.Contains(encoding, "quoted"), strings.Contains(encoding, "uue"):
		return nil, errors.ErrUnsupported
	default:
		return raw, nil
	}
}
