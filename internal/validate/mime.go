package validate

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"kindling/internal/provisioner"
)

const (
	maxMIMEDepth     = 5
	transferEncoding = "Content-Transfer-Encoding"
)

// gzipTypes are the types of the parts that cloud-init decompresses.
var gzipTypes = []string{
	"application/gzip", "application/gzip-compressed", "application/gzipped", "application/x-compress",
	"application/x-compressed", "application/x-gunzip", "application/x-gzip", "application/x-gzip-compressed",
}

// typesOverriddenByFirstLine are the types that cloud-init replaces if it recognizes a part's first line.
var typesOverriddenByFirstLine = []string{typePlain, typeNotMultipart, typeScript}

// checkMIME checks every part of a MIME document. It returns the document unchanged, unless cloud-init
// would corrupt a part, which alone is then put in base64, or the last boundary is missing, which is added.
func checkMIME(doc []byte, r *report) []byte {
	if hasOnlyBareCR(doc) {
		r.warn("the parts of a MIME document with such line ends were not validated: %s", useLF)
		return doc
	}
	checker := mimeChecker{report: r, doc: doc, gzipBytesLeft: provisioner.MaxConfig}
	checker.scripts = map[scriptPlace]numberedScript{}
	checker.checkEntity(readEntity(doc, span{0, len(doc)}), 0)
	r.prefix = ""
	if checker.repaired == nil && checker.missingEnd == "" {
		return doc
	}
	repaired := slices.Concat(checker.repaired, doc[checker.repairedUpTo:], []byte(checker.missingEnd))
	if len(repaired) > provisioner.MaxConfig {
		r.failAlways("once it is mended, %v", provisioner.ErrTooLarge)
	}
	return repaired
}

// mimeChecker holds the state of one walk through a MIME document.
type mimeChecker struct {
	report *report
	doc    []byte
	// partNumber is the number of the part that is being checked. Nested parts count too.
	partNumber int
	// gzipBytesLeft is how much the remaining gzip parts may hold once they are decompressed.
	gzipBytesLeft int
	// scripts holds the last script that was seen for each place that cloud-init writes scripts to.
	scripts map[scriptPlace]numberedScript
	// missingEnd is the closing boundary that the document lacks, if any.
	missingEnd string
	// repaired is doc[:repairedUpTo] with some parts put in base64. It is nil until a part needs that.
	repaired     []byte
	repairedUpTo int
}

func (c *mimeChecker) checkEntity(e entity, depth int) {
	body := e.body.in(c.doc)
	isMultipart := strings.HasPrefix(e.mediaType(), "multipart/")
	// Python begins the body at the first line that is no header. Without an empty line before it, that
	// line is probably a broken header, unless it is a known first line or a boundary.
	bodyIsRecognized := typeByFirstLine(body) != "" || (isMultipart && bytes.HasPrefix(body, []byte("--")))
	if e.lacksEmptyLine && !bodyIsRecognized {
		const problem = "the MIME headers are broken: each is `Name: value`, and an empty line must follow them"
		_, hidesPart := findPartStart(body)
		if hidesPart && slices.Contains(typesOverriddenByFirstLine, e.mediaType()) {
			c.failAt(e.body.start, problem)
			return
		}
		c.report.warn("line %d: %s", lineAt(c.doc, e.body.start), problem)
	}
	if isMultipart {
		c.checkMultipart(e, depth+1)
	} else {
		c.checkSinglePart(e)
	}
}

// failAt adds an error that names the line of an offset in the document.
func (c *mimeChecker) failAt(offset int, format string, args ...any) {
	c.report.fail("line %d: %s", lineAt(c.doc, offset), fmt.Sprintf(format, args...))
}

func (c *mimeChecker) checkMultipart(e entity, depth int) {
	const tooManyParts = "the MIME document has more than %d parts: join some"
	boundary := headerParam(e.header("Content-Type"), boundaryParam)
	if boundary == "" || depth > maxMIMEDepth {
		c.failAt(e.start, "a MIME multipart needs a boundary, and nests at most %d deep", maxMIMEDepth)
		return
	}
	body := splitMultipart(c.doc, e.body, boundary)
	switch {
	case !body.hasBoundary && !isBlank(e.body.in(c.doc)):
		c.failAt(e.start, "the MIME document has no part: check that its --BOUNDARY lines match the Content-Type")
		return
	case c.partNumber+len(body.parts) > maxParts:
		c.report.fail(tooManyParts, maxParts)
		return
	case body.closed:
		c.checkOutsideBoundaries(body.after, "after the last")
	case !isBlank(body.after.in(c.doc)):
		body.parts = append(body.parts, c.closeLastPart(body.after, boundary, depth))
	case len(body.parts) > 0:
		c.report.warn("the last MIME boundary does not end in --: check that no part is missing after it")
	}
	if len(body.parts) == 0 {
		c.report.warn("the MIME document has no part, so it does nothing")
	}
	c.checkOutsideBoundaries(body.before, "before the first")
	for _, part := range body.parts {
		c.partNumber++
		if c.partNumber > maxParts { // Nested parts can pass the limit after the check above.
			c.report.fail(tooManyParts, maxParts)
			return
		}
		c.report.prefix = fmt.Sprintf("MIME part %d: ", c.partNumber)
		c.checkEntity(readEntity(c.doc, part), depth)
	}
}

// closeLastPart returns the range of a last part that no boundary follows. At the top of the document it
// adds that boundary: cloud-init drops such a part's last line end, and inside a bundle it would not.
func (c *mimeChecker) closeLastPart(part span, boundary string, depth int) span {
	const advice = "check that the file is not cut off"
	if depth > 1 {
		c.report.warn("its last boundary, --BOUNDARY--, is missing: %s", advice)
		return part
	}
	c.report.warnAlways("added the last MIME boundary, --BOUNDARY--, which was missing: %s", advice)
	c.missingEnd = "--" + boundary + "--\n"
	if c.doc[part.end-1] != '\n' {
		c.missingEnd = "\n" + c.missingEnd
	}
	return withoutLastLineEnd(c.doc, part)
}

// checkOutsideBoundaries refuses what looks like a part before the first boundary or after the last.
// MIME takes any text there for a remark, so cloud-init would drop it.
func (c *mimeChecker) checkOutsideBoundaries(outside span, where string) {
	if offset, found := findPartStart(outside.in(c.doc)); found {
		c.failAt(outside.start+offset,
			"cloud-init would drop what stands %s MIME boundary: check the --BOUNDARY lines", where)
	}
}

// findPartStart returns the offset of the first line with which a part or its text could begin.
func findPartStart(text []byte) (offset int, found bool) {
	const contentType = "content-type:"
	for line := range bytes.Lines(text) {
		isContentType := bytes.EqualFold(line[:min(len(line), len(contentType))], []byte(contentType))
		if isContentType || typeByFirstLine(line) != "" {
			return offset, true
		}
		offset += len(line)
	}
	return 0, false
}

// checkSinglePart decodes a part that holds no other parts, and checks it by its type.
func (c *mimeChecker) checkSinglePart(e entity) {
	body := e.body.in(c.doc)
	text, err := decodeBody(e.header(transferEncoding), body)
	switch {
	case errors.Is(err, errOnlyPythonDecodes):
		c.report.warn("it was not validated: only the machine can undo its %s", transferEncoding)
		return
	case errors.Is(err, errStrayCharacters):
		c.report.warn("its base64 holds other characters, which cloud-init skips: check that it is not damaged")
	case err != nil:
		c.report.fail("its body is not valid for its %s, or that header has more than the encoding's name: "+
			"encode it again", transferEncoding)
		return
	}
	if !isASCII(body) {
		c.report.warnAlways("put it in base64, because cloud-init corrupts non-ASCII text in any other encoding")
		c.putInBase64(e, text)
	}
	mediaType := e.mediaType()
	if slices.Contains(gzipTypes, mediaType) {
		text, err = c.decompress(text)
		if err != nil {
			c.report.fail("%v", err)
			return
		}
		mediaType = typePlain
	}
	if isHiddenByMark(mediaType, text) {
		c.report.fail("it begins with a byte-order mark, which hides its first line: save it without one")
		return
	}
	detectedType := typeByFirstLine(text)
	if detectedType != "" && slices.Contains(typesOverriddenByFirstLine, mediaType) {
		mediaType = detectedType
	}
	if isScriptType(mediaType) {
		c.checkScriptFilename(e, mediaType, text)
	}
	checkPart(mediaType, text, c.report)
}

// isHiddenByMark reports whether a part begins with a byte-order mark that keeps cloud-init from using it.
// YAML and Python skip the mark, and a part that cloud-init would ignore anyway loses nothing.
func isHiddenByMark(mediaType string, text []byte) bool {
	rest, hasMark := bytes.CutPrefix(text, []byte(utf8ByteOrderMark))
	switch mediaType {
	case typeCloudConfig, typeArchive, typePartHandler:
		return false
	case typePlain, typeNotMultipart:
		return hasMark && typeByFirstLine(rest) != ""
	default:
		return hasMark && (isKnownType(mediaType) || isScriptType(mediaType))
	}
}

// scriptPlace tells where a script is written. A machine gets the parts of only one launch index.
type scriptPlace struct{ mediaType, filename, launchIndex string }

type numberedScript struct {
	partNumber int
	text       []byte
}

// checkScriptFilename refuses a script that would overwrite a different, earlier one.
func (c *mimeChecker) checkScriptFilename(e entity, mediaType string, text []byte) {
	filename := headerParam(e.header("Content-Disposition"), filenameParam)
	if filename == "" {
		return
	}
	place := scriptPlace{mediaType, filename, e.header("Launch-Index")}
	earlier, isTaken := c.scripts[place]
	c.scripts[place] = numberedScript{c.partNumber, text}
	switch {
	case !isTaken:
	case bytes.Equal(earlier.text, text) || isBlank(earlier.text):
		c.report.warn("it has the filename of part %d, and cloud-init runs only this script", earlier.partNumber)
	default:
		c.report.fail("it has the filename of part %d, and cloud-init would run only this script: rename one",
			earlier.partNumber)
	}
}

// decompress returns the text of a gzip part. All of a document's gzip parts share one size limit.
func (c *mimeChecker) decompress(data []byte) ([]byte, error) {
	text, err := gunzip(data, c.gzipBytesLeft)
	if err != nil {
		c.gzipBytesLeft = 0 // A damaged part may have been read up to the limit before it failed.
		return nil, err
	}
	if len(text) > c.gzipBytesLeft {
		c.gzipBytesLeft = 0
		return nil, fmt.Errorf("decompressed, %w", provisioner.ErrTooLarge)
	}
	c.gzipBytesLeft -= len(text)
	if !isASCII(text) {
		return nil, invalid("cloud-init corrupts non-ASCII text in a compressed part: give the part uncompressed")
	}
	return text, nil
}

// putInBase64 extends the repaired document to the end of a part, with that part's text in base64.
// The part keeps every header but its transfer encoding.
func (c *mimeChecker) putInBase64(e entity, text []byte) {
	c.repaired = append(c.repaired, c.doc[c.repairedUpTo:e.start]...)
	inTransferEncoding := false
	for line := range bytes.Lines(e.headers) {
		if !continuesHeader(line) {
			name, _, _ := bytes.Cut(line, []byte(":"))
			inTransferEncoding = bytes.EqualFold(name, []byte(transferEncoding))
		}
		if !inTransferEncoding {
			c.repaired = append(c.repaired, line...)
		}
	}
	c.repaired = append(c.repaired, transferEncoding+": base64\n\n"...)
	c.repaired = provisioner.AppendBase64Lines(c.repaired, text)
	c.repairedUpTo = e.end
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}
