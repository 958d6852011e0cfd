package validate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"unicode"
	"unicode/utf8"

	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

const maxWrappings = 4

// unwrap removes every wrapping from a file: a byte-order mark, UTF-16, gzip or base64. Editors and
// pipelines add these, and the machine would not remove them. The result is UTF-8 text that is not
// blank. A file with no wrapping comes back untouched.
func unwrap(data []byte, r *report) ([]byte, error) {
	text, err := removeWrappings(data, r)
	if err != nil {
		return nil, err
	}
	return text, checkPlainText(text, r)
}

// removeWrappings returns what is inside a file's wrappings. With an error, it returns what it has reached.
func removeWrappings(data []byte, r *report) ([]byte, error) {
	for range maxWrappings + 1 {
		inner, wrapping, err := unwrapOnce(data)
		if err != nil || wrapping == "" {
			return data, err
		}
		if len(inner) > provisioner.MaxConfig {
			return data, refusal.New(refusal.TooLarge, "without its %s, %v", wrapping, provisioner.ErrTooLarge)
		}
		r.warnAlways("removed the file's %s; the machine gets plain UTF-8", wrapping)
		data = inner
	}
	return data, invalid("the config is compressed or encoded more than %d times over: give the plain file",
		maxWrappings)
}

// unwrapOnce removes the outermost wrapping and returns its name, which is empty if there is none.
func unwrapOnce(data []byte) (inner []byte, wrapping string, err error) {
	if isGzip(data) {
		inner, err = gunzip(data, provisioner.MaxConfig)
		return inner, "gzip compression", err
	}
	inner, err = decodeByMark(data)
	switch {
	case err != nil:
		return nil, "", invalid("%v", err)
	case bytes.HasPrefix(data, []byte(utf8ByteOrderMark)):
		return inner, "byte-order mark", nil
	case !bytes.Equal(inner, data):
		return inner, "UTF-16 encoding", nil
	}
	if inner, ok := unwrapBase64(data); ok {
		return inner, "base64 encoding", nil
	}
	return data, "", nil
}

// unwrapBase64 decodes data if it is the base64 of gzip or of text. The contents matter because a
// few plain words can be valid base64 by chance.
func unwrapBase64(data []byte) (inner []byte, ok bool) {
	// Every plain config has one of these characters, and base64 has none of them.
	if bytes.ContainsAny(data, "{#:") {
		return nil, false
	}
	inner, err := decodeBase64(data)
	if err != nil || len(inner) == 0 {
		return nil, false
	}
	if isGzip(inner) {
		return inner, true
	}
	text, err := decodeByMark(inner)
	return inner, err == nil && utf8.Valid(text)
}

// decodeBase64 decodes standard base64. It allows white space anywhere, and missing padding.
func decodeBase64(text []byte) ([]byte, error) {
	dropSpace := func(c rune) rune {
		if c <= unicode.MaxASCII && unicode.IsSpace(c) {
			return -1
		}
		return c
	}
	text = bytes.Map(dropSpace, text)
	text = bytes.TrimRight(text, "=")
	return base64.RawStdEncoding.AppendDecode(nil, text)
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

var errDamagedGzip = invalid("the gzip data is damaged or cut off: compress the file again, or give it plain")

// gunzip decompresses data. It stops one byte past the limit, which is enough for the caller to refuse.
func gunzip(data []byte, limit int) ([]byte, error) {
	var inner bytes.Buffer
	var member gzip.Reader
	for len(data) > 0 && inner.Len() <= limit {
		source := bytes.NewBuffer(data)
		if err := member.Reset(source); err != nil {
			return nil, errDamagedGzip
		}
		member.Multistream(false)
		if _, err := inner.ReadFrom(io.LimitReader(&member, int64(limit-inner.Len())+1)); err != nil {
			return nil, errDamagedGzip
		}
		data = bytes.TrimLeft(source.Bytes(), "\x00") // cloud-init skips zeros that pad the file to a block.
	}
	return inner.Bytes(), nil
}

// unsupportedFileTypes names the kinds of file that are not unwrapped, by their first bytes.
var unsupportedFileTypes = map[string]string{
	"PK\x03\x04":       "a zip archive",
	"BZh9":             "bzip2 data",
	"\xfd7zXZ":         "xz data",
	"\x28\xb5\x2f\xfd": "zstd data",
	`{\rtf`:            "a rich text document",
}

// checkPlainText refuses an unwrapped file that is blank, or is not text that the machine can read.
func checkPlainText(data []byte, r *report) error {
	trimmed := bytes.TrimSpace(data)
	if len(trimmed) == 0 {
		return errEmpty
	}
	for firstBytes, name := range unsupportedFileTypes {
		if bytes.HasPrefix(data, []byte(firstBytes)) {
			return invalid("this is %s: give the plain text of the config", name)
		}
	}
	err := checkUTF8(data)
	switch {
	case err == nil:
		return checkBareCR(trimmed, r)
	case utf8.Valid(data) && typeByFirstLine(data) == typeScript:
		r.warn("the script holds a NUL byte: check that the file is not damaged")
		return nil
	case trimmed[0] == '{' && json.Valid(data):
		r.warn("%v, or Ignition puts U+FFFD in place of each such byte", err)
		return nil
	default:
		return invalid("%v, or add `format: raw` if it is meant to be binary", err)
	}
}

func hasOnlyBareCR(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.Contains(text, []byte("\r")) && !bytes.Contains(text, []byte("\n"))
}

// cloudInitReadsBareCR reports whether all of a text is read by Python, and none of it by a shell.
func cloudInitReadsBareCR(text []byte) bool {
	switch typeByFirstLine(text) {
	case "":
		holdsScript := bytes.Contains(text, []byte("\r#!"))
		return isMIME(text) && !holdsScript
	case typeScript, typeBoothook, typeJinja:
		return false
	default:
		return true
	}
}

// checkBareCR refuses a text whose lines all end in a bare CR, unless its reader takes that as a line end.
func checkBareCR(text []byte, r *report) error {
	const problem = "the lines end in a bare carriage return"
	isJSON := text[0] == '{' // JSON takes a carriage return as white space.
	switch {
	case !hasOnlyBareCR(text) || isJSON:
		return nil
	case !cloudInitReadsBareCR(text):
		return invalid("%s: %s", problem, useLF)
	default:
		r.warn("%s, which cloud-init reads in this format but few other tools do", problem)
		return nil
	}
}
