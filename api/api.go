// Package api is the JSON of the HTTP API, shared by the handlers and the client. It is public
// and only grows: docs/openapi.yaml describes it.
package api

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

// ProblemPrefix and a refusal's reason make a problem's type.
const ProblemPrefix = "urn:kindling:problem:"

// ProblemContentType marks an error as Kindling's own.
const ProblemContentType = "application/problem+json"

// Problem is an RFC 9457 error.
type Problem struct {
	Type      string `json:"type"`
	Title     string `json:"title"`
	Status    int    `json:"status"`
	Detail    string `json:"detail"`
	RequestID string `json:"requestId,omitempty"`
}

// Duration is written as "90s", "30m", "24h", "7d" or "1d12h".
type Duration time.Duration

const day = 24 * time.Hour

func (d Duration) String() string {
	if d != 0 && time.Duration(d)%day == 0 {
		return strconv.FormatInt(int64(time.Duration(d)/day), 10) + "d"
	}
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	count, rest, hasDays := strings.Cut(string(text), "d")
	if !hasDays {
		count, rest = "0", count
	} else if rest == "" {
		rest = "0"
	}
	days, errDays := strconv.ParseUint(count, 10, 16)
	parsed, err := time.ParseDuration(rest)
	total := time.Duration(days)*day + parsed
	if errDays != nil || err != nil || parsed < 0 || total < 0 {
		return refusal.New(refusal.InvalidRequest, "a duration is a number and a unit, like 90s, 30m, 24h or 7d")
	}
	*d = Duration(total)
	return nil
}

// Options is how a config is to be delivered.
type Options struct {
	Format string   `json:"format,omitempty"`
	Window Duration `json:"window,omitempty"`
	provisioner.Network
	Approve     bool                 `json:"approve,omitempty"`
	Cluster     string               `json:"cluster,omitempty"`
	RequireRole string               `json:"requireRole,omitempty"`
	SecretFiles []machine.SecretFile `json:"secretFiles,omitempty"`
	TPM         bool                 `json:"tpm,omitempty"`
	Scrub       []string             `json:"scrub,omitempty"`
}

// CreateMachine is the body of PUT /v1/admin/machines/{name}.
type CreateMachine struct {
	Config []byte `json:"config"`
	Options
	TTL     Duration `json:"ttl,omitempty"`
	Replace bool     `json:"replace,omitempty"`
}

// CreatedMachine is its answer.
type CreatedMachine struct {
	Machine  Machine  `json:"machine"`
	Pointer  string   `json:"pointer"`
	Warnings []string `json:"warnings,omitempty"`
}

// Machine is a record as operators see it. A time that has not come yet is null.
type Machine struct {
	Name           string            `json:"name"`
	ID             string            `json:"id"`
	State          machine.State     `json:"state"`
	Format         string            `json:"format"`
	Spec           string            `json:"spec,omitempty"`
	Fleet          string            `json:"fleet,omitempty"`
	Revision       int               `json:"revision,omitempty"`
	Generation     int               `json:"generation,omitempty"`
	BundleHash     string            `json:"bundleHash"`
	KeyID          string            `json:"keyId"`
	KeyFingerprint string            `json:"keyFingerprint,omitempty"`
	CreatedBy      string            `json:"createdBy"`
	CreatedAt      time.Time         `json:"createdAt"`
	ExpiresAt      *time.Time        `json:"expiresAt"`
	FetchedAt      *time.Time        `json:"fetchedAt"`
	CheckedInAt    *time.Time        `json:"checkedInAt"`
	PurgedAt       *time.Time        `json:"purgedAt"`
	Timeline       []machine.Event   `json:"timeline"`
	Reported       *machine.Reported `json:"reported"`

	Cluster        string                  `json:"cluster,omitempty"`
	RequireRole    string                  `json:"requireRole,omitempty"`
	InstanceID     string                  `json:"instanceId,omitempty"`
	SecretFiles    *machine.Files          `json:"secretFiles,omitempty"`
	AttestationKey *machine.AttestationKey `json:"attestationKey,omitempty"`
	Scrub          map[string]string       `json:"scrub,omitempty"`
}

// Live reports whether the machine's pointer still works.
func (m Machine) Live() bool { return m.ExpiresAt != nil }

// MachineOf shows a record.
func MachineOf(m *machine.Machine) Machine {
	view := Machine{
		Name: m.Name, ID: m.ID, State: m.State, Format: m.Format, Spec: m.Spec, BundleHash: m.BundleHash,
		KeyID: m.KeyID, KeyFingerprint: m.Fingerprint(), CreatedBy: m.CreatedBy, CreatedAt: m.CreatedAt,
		FetchedAt: OrNull(m.FetchedAt), CheckedInAt: OrNull(m.CheckedInAt), PurgedAt: OrNull(m.PurgedAt),
		Fleet: m.Origin.Fleet, Revision: m.Origin.Revision, Generation: m.Origin.Generation, Timeline: m.Timeline,
		Reported: m.Reported, Cluster: m.Cluster, RequireRole: m.Role, InstanceID: m.InstanceID, AttestationKey: m.AttestationKey, Scrub: m.Scrub,
	}
	if m.Files.State != "" {
		view.SecretFiles = &m.Files
	}
	if m.Live() {
		view.ExpiresAt = OrNull(m.Deadline)
	}
	return view
}

// OrNull turns the zero time into a null.
func OrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

// DeleteMachine is the query of DELETE /v1/admin/machines/{name}.
type DeleteMachine struct {
	// If set, a machine with another ID, or in another state, is left alone.
	ID    string
	State machine.State
}

// MachineFilter narrows a listing. The zero value matches every machine.
type MachineFilter struct {
	States     []machine.State
	Fleet      string
	Cluster    string
	InstanceID string
	Since      time.Time // created at or after
}

// Matches reports whether the machine passes the filter.
func (f MachineFilter) Matches(m Machine) bool {
	return (len(f.States) == 0 || slices.Contains(f.States, m.State)) && !m.CreatedAt.Before(f.Since) &&
		(f.Fleet == "" || f.Fleet == m.Fleet) && (f.Cluster == "" || f.Cluster == m.Cluster) && (f.InstanceID == "" || f.InstanceID == m.InstanceID)
}

// MachinePage is one page of a listing. It may be empty and still have a next one.
type MachinePage struct {
	Machines []Machine `json:"machines"`
	Next     string    `json:"next,omitempty"`
}
