package validate

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"kindling/internal/provisioner"
)

const transferEncoding = "Content-Transfer-Encoding"

// gzipTypes are the parts that cloud-init decompresses.
var gzipTypes = strings.Fields(`application/gzip application/gzip-compressed application/gzipped application/x-compress
	application/x-compressed application/x-gunzip application/x-gzip application/x-gzip-compressed`)

// checkMIME validates every part. It returns the document unchanged, unless cloud-init would
// corrupt a part: then that part alone is put in base64.
func checkMIME(doc []byte, r *report) []byte {
	w := mimeWalk{r: r, doc: doc, room: provisioner.MaxConfig, scripts: map[string]int{}}
	w.entity(readEntity(doc, span{0, len(doc)}), 0)
	r.place = ""
	if w.out == nil {
		return doc
	}
	out := append(w.out, doc[w.copied:]...)
	if len(out) > provisioner.MaxConfig {
		r.fail("with its non-ASCII parts in base64, %v", provisioner.ErrTooLarge)
	}
	return out
}

type mimeWalk struct {
	r       *report
	doc     []byte
	parts   int
	room    int            // bytes left for parts that are compressed
	scripts map[string]int // the part that has each type and file name
	out     []byte         // doc[:copied] with parts recoded, or nil if none was
	copied  int
}

func (w *mimeWalk) entity(e entity, depth int) {
	body := w.doc[e.body.start:e.body.end]
	switch multipart := strings.HasPrefix(e.mediaType(), "multipart/"); {
	case !e.separated && firstLineType(body) == "" && (!multipart || !bytes.HasPrefix(body, []byte("--"))):
		w.r.fail("line %d: the MIME headers are broken: each is `Name: value`, and an empty line must follow them", lineAt(w.doc, e.body.start))
	case multipart:
		w.multipart(e, depth+1)
	default:
		w.leaf(e, body)
	}
}

func (w *mimeWalk) multipart(e entity, depth int) {
	boundary := param(boundaryParam, e.field("Content-Type"))
	if boundary == "" || depth > maxMIMENest {
		w.r.fail("line %d: a MIME multipart needs a boundary, and nests at most %d deep", lineAt(w.doc, e.start), maxMIMENest)
		return
	}
	pieces, closed := splitParts(w.doc, e.body, boundary)
	if len(pieces) < 3 && (closed || len(pieces) == 1) {
		w.r.fail("line %d: the MIME document has no part: check that its --BOUNDARY lines match the Content-Type", lineAt(w.doc, e.start))
		return
	}
	if w.parts+len(pieces)-2 > maxParts {
		w.r.fail("the MIME document has more than %d parts: join some", maxParts)
		return
	}
	last := pieces[len(pieces)-1]
	switch {
	case closed:
		w.outside(last, "after the last")
	case len(pieces) > 2 && len(bytes.TrimSpace(w.doc[last.start:last.end])) == 0:
		w.r.warn("the last MIME boundary does not end in --: check that no part is missing after it")
	default:
		w.r.fail("line %d: the MIME document is cut off: it must end in --BOUNDARY--", lineAt(w.doc, last.end-1))
		return
	}
	w.outside(pieces[0], "before the first")
	for _, part := range pieces[1 : len(pieces)-1] {
		if w.parts++; w.parts > maxParts {
			w.r.fail("the MIME document has more than %d parts: join some", maxParts)
			return
		}
		w.r.place = fmt.Sprintf("MIME part %d: ", w.parts)
		w.entity(readEntity(w.doc, part), depth)
	}
}

// outside refuses a part that stands where MIME allows only a remark.
func (w *mimeWalk) outside(s span, where string) {
	for line := range bytes.Lines(w.doc[s.start:s.end]) {
		if firstLineType(line) != "" || bytes.EqualFold(line[:min(len(line), 13)], []byte("content-type:")) {
			w.r.fail("line %d: cloud-init would drop what stands %s MIME boundary: check the --BOUNDARY lines", lineAt(w.doc, s.start), where)
			return
		}
		s.start += len(line)
	}
}

func (w *mimeWalk) leaf(e entity, raw []byte) {
	text, err := decodeBody(e.field(transferEncoding), raw)
	if err != nil {
		w.r.fail("its body is not valid for its %s, or that header has more than the encoding's name: encode it again", transferEncoding)
		return
	}
	if !isASCII(raw) {
		w.r.warn("put it in base64, because cloud-init corrupts non-ASCII text in any other encoding")
		w.recode(e, text)
	}
	mediaType := e.mediaType()
	if slices.Contains(gzipTypes, mediaType) {
		if text, err = w.decompress(text); err != nil {
			w.r.fail("%v", err)
			return
		}
		mediaType = typePlain
	}
	if bytes.HasPrefix(text, []byte("\xef\xbb\xbf")) && mediaType != typeCloudConfig {
		w.r.fail("it begins with a byte-order mark, which hides its first line: save it without one")
		return
	}
	if byLine := firstLineType(text); byLine != "" && slices.Contains([]string{typePlain, "text/x-not-multipart", typeScript}, mediaType) {
		mediaType = byLine
	}
	if name := param(filenameParam, e.field("Content-Disposition")); name != "" && strings.HasPrefix(mediaType, typeScript) {
		if earlier, taken := w.scripts[mediaType+"/"+name]; taken {
			w.r.fail("it has the filename of part %d, and cloud-init would run only this script: rename one", earlier)
		}
		w.scripts[mediaType+"/"+name] = w.parts
	}
	checkPart(mediaType, text, w.r)
}

func (w *mimeWalk) decompress(data []byte) ([]byte, error) {
	text, err := gunzip(data, w.room)
	switch {
	case err != nil:
		w.room = 0 // a damaged part may have cost all of it
		return nil, err
	case len(text) > w.room:
		w.room = 0
		return nil, fmt.Errorf("decompressed, %w", provisioner.ErrTooLarge)
	}
	if w.room -= len(text); !isASCII(text) {
		return nil, invalid("cloud-init corrupts non-ASCII text in a compressed part: give the part uncompressed")
	}
	return text, nil
}

func (w *mimeWalk) recode(e entity, text []byte) {
	w.out = append(w.out, w.doc[w.copied:e.start]...)
	drop := false
	for line := range bytes.Lines(e.header) {
		if line[0] != ' ' && line[0] != '\t' {
			name, _, _ := bytes.Cut(line, []byte(":"))
			drop = bytes.EqualFold(name, []byte(transferEncoding))
		}
		if !drop {
			w.out = append(w.out, line...)
		}
	}
	w.out, w.copied = provisioner.AppendBase64Lines(append(w.out, transferEncoding+": base64\n\n"...), text), e.end
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}
