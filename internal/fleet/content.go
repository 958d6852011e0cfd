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

// DecodeContent is the inverse of Encode. It also returns the JSON of the options as it was stored, which is what
// went into the revision's digest. It reports false for an object that has no such first line.
func DecodeContent(object []byte) (content Content, storedOptions []byte, ok bool) {
	header, config, _ := bytes.Cut(object, []byte("\n"))
	var stored struct {
		Content
		Options json.RawMessage `json:"options"`
	}
	ok = json.Unmarshal(header, &stored) == nil && json.Unmarshal(stored.Options, &stored.Content.Options) == nil
	stored.Config = config
	return stored.Content, stored.Options, ok
}
