package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"kindling/internal/provisioner"
	"kindling/internal/token"
	"kindling/internal/validate"
)

// stdinPath stands for standard input wherever a command takes a file.
const stdinPath = "-"

// maxTLSFile bounds the certificates and keys that the command itself uses.
const maxTLSFile = 1 << 20

// open opens a file, or standard input.
func (a *app) open(path string) (io.ReadCloser, error) {
	if path == stdinPath {
		return io.NopCloser(a.Stdin), nil
	}
	f, err := os.Open(path)
	if err != nil && looksLikeContents(path) {
		// The error of os.Open repeats the path, which here would print a secret.
		return nil, failuref(reasonFile, "expected the path of a file, not its contents: give - to read standard input")
	}
	return f, err
}

// readAtMost reads up to n bytes of a file or of standard input.
func (a *app) readAtMost(path string, n int) ([]byte, error) {
	f, err := a.open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(n)))
}

// looksLikeContents reports whether a config or a pointer seems to have been given in place of its path.
func looksLikeContents(path string) bool {
	return strings.ContainsAny(path, "\n{") || strings.Contains(path, token.Prefix)
}

// readText reads a small text file, in UTF-8, or in UTF-16 with a byte-order mark.
func (a *app) readText(path string, limit int) ([]byte, error) {
	data, err := a.readAtMost(path, limit+1)
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, failuref(reasonFile,
			"%s is larger than the limit of %d bytes: check that it is the right file", path, limit)
	}
	text, err := validate.DecodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// readPEM is like readText, but says how to convert a binary file. Certificates often come in DER.
func (a *app) readPEM(path string, limit int) ([]byte, error) {
	text, err := a.readText(path, limit)
	if errors.Is(err, validate.ErrNotUTF8) {
		return nil, fmt.Errorf("%w, or if it is in DER, convert it to PEM with `openssl x509 -inform der -in %s`",
			err, shellQuoteIfNeeded(path))
	}
	return text, err
}

// readConfig reads a config without decoding it, because a raw config may be any bytes.
func (a *app) readConfig(path string) ([]byte, error) {
	data, err := a.readAtMost(path, provisioner.MaxConfig+1)
	if len(data) > provisioner.MaxConfig {
		return nil, provisioner.ErrTooLarge
	}
	return data, err
}
