package fleet

import (
	"bytes"
	"encoding/json"
	"slices"

	"kindling/internal/machine"
)

// Content is what a revision's object holds: a line of JSON, and then the config. The options are
// stored with the config, so that a machine gets both from one read and never a mix of two revisions.
type Content struct {
	FormatVersion int64              `json:"format"`
	Kind          machine.ConfigKind `json:"kind"`
	Options       Options            `json:"options"`
	Config        []byte             `json:"-"`
}

// Encode returns the object.
func (c Content) Encode() []byte {
	header, _ := json.Marshal(c) // strings and numbers always encode
	return slices.Concat(header, []byte("\n"), c.Config)
}

// DecodeContent is the inverse of Encode. It reports false for an object that is damaged.
func DecodeContent(object []byte) (Content, bool) {
	header, config, _ := bytes.Cut(object, []byte("\n"))
	content := Content{Config: config}
	err := json.Unmarshal(header, &content)
	return content, err == nil && len(config) > 0
}
