package validate

import (
	"bytes"
	"compress/gzip"
	"io"
	"unicode/utf8"

	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/textfile"
)

const maxWrappings = 4

// unwrap undoes what editors and pipelines do to a file and no client would undo, and returns
// UTF-8 text that is not blank. A clean file comes back untouched.
func unwrap(data []byte, r *report) ([]byte, error) {
	for range maxWrappings + 1 {
		inner, wrapping, err := peel(data)
		if err != nil {
			return nil, err
		}
		if wrapping == "" {
			return data, checkText(data)
		}
		if len(inner) > provisioner.MaxConfig {
			return nil, refusal.New(refusal.TooLarge, "without its %s, %v", wrapping, provisioner.ErrTooLarge)
		}
		r.warn("removed the file's %s; the machine gets plain UTF-8", wrapping)
		data = inner
	}
	return nil, invalid("the config is compressed or encoded more than %d times over: give the plain file", maxWrappings)
}

func peel(data []byte) (inner []byte, wrapping string, err error) {
	if isGzip(data) {
		inner, err = gunzip(data, provisioner.MaxConfig)
		return inner, "gzip compression", err
	}
	if inner, wrapping, err = textfile.Decode(data); err != nil {
		return nil, "", invalid("%v", err)
	}
	if wrapping != "" {
		return inner, wrapping, nil
	}
	// No config is valid base64: each begins with a character outside its alphabet, or has a colon.
	if bytes.ContainsAny(data, "{#:") {
		return data, "", nil
	}
	if inner, err := decodeBase64(data); err == nil && len(inner) > 0 {
		if text, _, err := textfile.Decode(inner); isGzip(inner) || err == nil && utf8.Valid(text) {
			return inner, "base64 encoding", nil
		}
	}
	return data, "", nil
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

// gunzip returns at most one byte more than the limit.
func gunzip(data []byte, limit int) ([]byte, error) {
	zr, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(zr, int64(limit)+1))
	}
	if err != nil {
		return nil, invalid("the gzip data is damaged or cut off: compress the file again, or give it plain")
	}
	return data, nil
}

var containers = map[string]string{
	"PK\x03\x04": "a zip archive", "BZh9": "bzip2 data", "\xfd7zXZ": "xz data", "\x28\xb5\x2f\xfd": "zstd data", `{\rtf`: "a rich text document",
}

func checkText(data []byte) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return errEmpty
	}
	for magic, name := range containers {
		if bytes.HasPrefix(data, []byte(magic)) {
			return invalid("this is %s: give the plain text of the config", name)
		}
	}
	for i := 0; i < len(data); {
		c, size := utf8.DecodeRune(data[i:])
		if c == utf8.RuneError && size == 1 || c == 0 {
			return invalid("line %d is not UTF-8 text: save the file as UTF-8, or add --format raw if it is meant to be binary", lineAt(data, i))
		}
		i += size
	}
	if bytes.Contains(bytes.TrimSpace(data), []byte("\r")) && !bytes.Contains(bytes.TrimSpace(data), []byte("\n")) && !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return invalid("the lines end in a bare carriage return: save the file with LF line ends")
	}
	return nil
}
