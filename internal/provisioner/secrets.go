package provisioner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"kindling/internal/machine"
)

// This file divides a config into places that a message can name, and searches each for secrets.

const (
	// maxFindings is how many places are named.
	maxFindings = 100
	// maxMIMEDepth bounds how deep MIME documents are opened. What lies deeper is searched as text.
	maxMIMEDepth = 4
)

// FindSecrets says where a config seems to hold a private key or a join token, in phrases like "a private key in
// storage.files[2]". It quotes nothing. It is a guess, and an empty answer does not show that there is no secret.
func FindSecrets(config Config) []string {
	search := secretSearch{scanner: newSecretScanner()}
	switch config.Kind.Format {
	case machine.Ignition:
		search.searchIgnition(config.Data)
	case machine.CloudInit:
		search.searchUserData(config.Data)
	default:
		search.searchLines(config.Data, "")
	}
	return search.findings
}

type secretSearch struct {
	scanner  *secretScanner
	findings []string
}

func (s *secretSearch) add(what, place string) {
	finding := what + " in " + place
	if len(s.findings) < maxFindings && !slices.Contains(s.findings, finding) {
		s.findings = append(s.findings, finding)
	}
}

// searchLines names each finding by the line on which it, or the encoded text that holds it, begins.
func (s *secretSearch) searchLines(text []byte, ofPart string) {
	line, counted := 1, 0
	for _, hit := range s.scanner.scan(text, mentionsRancher(text)) {
		line += bytes.Count(text[counted:hit.offset], []byte("\n"))
		counted = hit.offset
		s.add(hit.what, fmt.Sprintf("line %d%s", line, ofPart))
	}
}

// ignitionLists are the lists whose entries can hold a secret. Only these names get into a message, since any
// other key is the config's own text.
const ignitionLists = `storage.files storage.luks systemd.units networkd.units passwd.users
	ignition.config.merge ignition.config.append ignition.config.replace kernelArguments.shouldExist`

func (s *secretSearch) searchIgnition(config []byte) {
	var root any
	if json.Unmarshal(config, &root) != nil {
		s.searchLines(config, "")
		return
	}
	for list := range strings.FieldsSeq(ignitionLists) {
		value := root
		for name := range strings.SplitSeq(list, ".") {
			value = member(value, name)
		}
		entries, isList := value.([]any)
		if !isList {
			s.searchEntry(value, list)
		}
		for i, entry := range entries {
			s.searchEntry(entry, list+"["+strconv.Itoa(i)+"]")
		}
	}
}

// member returns an object's member, or nil. Like Ignition, it ignores the case of names.
func member(value any, name string) any {
	object, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if strings.EqualFold(key, name) {
			return object[key]
		}
	}
	return nil
}

func (s *secretSearch) searchEntry(entry any, place string) {
	text := appendStrings(nil, entry)
	for _, hit := range s.scanner.scan(text, mentionsRancher(text)) {
		s.add(hit.what, place)
	}
}

// appendStrings appends every string within a JSON value, with an empty line after each.
func appendStrings(text []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return append(append(text, value...), "\n\n"...)
	case []any:
		for _, element := range value {
			text = appendStrings(text, element)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			text = appendStrings(text, value[key])
		}
	}
	return text
}

func (s *secretSearch) searchUserData(userData []byte) {
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	if err != nil || !s.searchParts(textproto.MIMEHeader(message.Header), message.Body, "", maxMIMEDepth) {
		s.searchLines(userData, "")
	}
}

// searchParts searches each part of a multipart document, and reports whether it could read them all. A part
// inside part 2 has a number like 2.1.
func (s *secretSearch) searchParts(header textproto.MIMEHeader, body io.Reader, prefix string, depthLeft int) bool {
	mediaType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if !strings.HasPrefix(mediaType, "multipart/") || depthLeft == 0 {
		return false
	}
	parts := multipart.NewReader(body, parameters["boundary"])
	for count := 1; ; count++ {
		part, err := parts.NextPart() // This undoes quoted-printable, but not base64.
		if err != nil {
			return err == io.EOF //nolint:errorlint // A document that is cut short gives a wrapped EOF.
		}
		text, err := io.ReadAll(part)
		if err != nil {
			return false
		}
		number := prefix + strconv.Itoa(count)
		if s.searchParts(part.Header, bytes.NewReader(text), number+".", depthLeft-1) {
			continue
		}
		if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
			text = decodeBase64(text)
		}
		s.searchLines(text, " of MIME part "+number)
	}
}
