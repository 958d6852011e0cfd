package api

import (
	"time"

	"kindling/internal/machine"
)

// Checkin is the body of POST /v1/checkin and /v1/checkin/aws.
type Checkin struct {
	Secret string          `json:"secret"`
	Key    string          `json:"key,omitempty"`
	Status *machine.Status `json:"status,omitempty"`
}

// CheckedIn is their answer.
type CheckedIn struct {
	Name           string            `json:"name"`
	ID             string            `json:"id"`
	State          machine.State     `json:"state"`
	KeyFingerprint string            `json:"keyFingerprint,omitempty"`
	Purged         bool              `json:"purged"`
	FileState      machine.FileState `json:"fileState,omitempty"`
	FileReason     string            `json:"fileReason,omitempty"`
	Files          []File            `json:"files,omitempty"`
}

// File is a secret file on its way to the machine.
type File struct {
	Path     string `json:"path"`
	Contents []byte `json:"contents"`
}

// BindKey is the body of PUT /v1/attestation-key.
type BindKey struct {
	Secret string `json:"secret"`
	Public []byte `json:"public"`
}

// Released is the answer of DELETE /v1/admin/machines/{name}/instances.
type Released struct {
	Instances []string `json:"instances"`
}

// SetCluster is the body of PUT /v1/admin/clusters/{name}.
type SetCluster struct {
	CAFingerprint *string `json:"caFingerprint"` // required; an empty one clears it
}

// Cluster is what operators have said of a cluster.
type Cluster struct {
	Name          string    `json:"name"`
	CAFingerprint string    `json:"caFingerprint"`
	UpdatedBy     string    `json:"updatedBy"`
	UpdatedAt     time.Time `json:"updatedAt"`
}

// Directory is a cluster's registered members by name, or one page of them.
type Directory struct {
	Cluster       string   `json:"cluster"`
	CAFingerprint string   `json:"caFingerprint"`
	Members       []Member `json:"members"`
	Next          string   `json:"next,omitempty"`
}

// Member is one machine of a cluster. The name is the record's; the key and addresses are its own word.
type Member struct {
	Name       string    `json:"name"`
	PublicKey  string    `json:"publicKey"` // its SSH host key, or empty
	Addresses  []string  `json:"addresses"`
	LastSeenAt time.Time `json:"lastSeenAt"`
}
