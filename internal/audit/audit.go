// Package audit is the form in which the audit trail is stored: its entries, their IDs and their indexes.
//
// The JSON of Entry is stored, so a field is never renamed. No field holds a secret's value, a config or a proof.
package audit

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// How long an entry is kept: unless the host is told otherwise, at the least, and at the most.
const (
	DefaultRetention = 400 * 24 * time.Hour
	MinRetention     = 24 * time.Hour
	MaxRetention     = 3650 * 24 * time.Hour
)

// Action says what an entry is about. The values are public: scripts match on them.
type Action string

// What machines cause.
const (
	SecretReleased       Action = "secret-released"
	SealedConfigReleased Action = "sealed-config-released"
	ProofRefused         Action = "proof-refused"
)

// Result says how an operator's action ended. The entries that machines cause have none.
type Result string

// The results.
const (
	Unknown   Result = "unknown" // the action was begun, and its end was not stored
	Done      Result = "done"
	Unchanged Result = "unchanged"
	Refused   Result = "refused"
	Failed    Result = "failed"
)

// Entry is one line of the trail.
type Entry struct {
	ID      string    `json:"id"`
	At      time.Time `json:"at"`
	Expires time.Time `json:"expires"` // the end of the retention that was in force when it was written
	Action  Action    `json:"action"`
	Result  Result    `json:"result,omitempty"`

	By        string `json:"by,omitempty"` // the caller's proven identity, if any
	Address   string `json:"address,omitempty"`
	RequestID string `json:"requestId,omitempty"`

	Machine   string `json:"machine,omitempty"`
	MachineID string `json:"machineId,omitempty"`
	Fleet     string `json:"fleet,omitempty"`
	Instance  string `json:"instance,omitempty"`
	Secret    string `json:"secret,omitempty"`
	Version   string `json:"version,omitempty"`
	Path      string `json:"path,omitempty"`
	Revision  int    `json:"revision,omitempty"`
	Subject   string `json:"subject,omitempty"` // a trust, cluster, key, latch or token
	Detail    string `json:"detail,omitempty"`

	// RepeatsLeftOut marks the last entry of its kind for this machine on this day.
	RepeatsLeftOut bool `json:"repeatsLeftOut,omitempty"`
}

// The limits of an entry's text, in bytes. No name, path or version that the service accepts is longer than MaxField.
const (
	MaxField = 512
	MaxText  = 2048 // for By and Detail
)

// Shortened returns the entry with each field cut to its limit, so that no text can keep it from being stored.
func (e Entry) Shortened() Entry {
	for _, field := range []*string{
		&e.Address, &e.RequestID, &e.Machine, &e.MachineID, &e.Fleet, &e.Instance,
		&e.Secret, &e.Version, &e.Path, &e.Subject,
	} {
		*field = shorten(*field, MaxField)
	}
	e.By = shorten(e.By, MaxText)
	e.Detail = shorten(e.Detail, MaxText)
	return e
}

func shorten(text string, limit int) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// format is the version of the stored form.
const format = 1

type storedEntry struct {
	Format int `json:"format"`
	Entry
}

// Encode returns the stored form of an entry.
func Encode(e Entry) ([]byte, error) { return json.Marshal(storedEntry{format, e}) }

// Damaged is the action of what Decode returns for an entry that cannot be read. It is never stored.
const Damaged Action = "damaged"

// Decode reads the stored form of the entry with the ID. It refuses a later format, which it might show as something
// that it is not. Of a damaged entry it returns the ID and the time, so that a listing shows the gap and goes on.
func Decode(id string, data []byte) (Entry, error) {
	var stored storedEntry
	if isWhole := json.Unmarshal(data, &stored) == nil && stored.ID == id; !isWhole && stored.Format <= format {
		at, _ := time.Parse(idTimeLayout, id[:min(len(id), len(idTimeLayout))]) // zero for an ID that is damaged too
		return Entry{ID: id, At: at, Action: Damaged, Detail: "this entry is damaged, and cannot be read"}, nil
	}
	if stored.Format > format {
		return Entry{}, fmt.Errorf("an audit entry has format %d and this build reads up to %d: upgrade Kindling",
			stored.Format, format)
	}
	return stored.Entry, nil
}
