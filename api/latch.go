package api

import "time"

// Latch ties a proven instance to the first machine that it checked in as.
type Latch struct {
	Instance  string `json:"instance"`
	Machine   string `json:"machine"`
	MachineID string `json:"machineId"`
	// MachineExists says whether that machine still has its record. While it has, the latch cannot be opened.
	MachineExists bool `json:"machineExists"`
	// LatchedAt is nil for a latch of an earlier release, until the sweep has come to it.
	LatchedAt *time.Time `json:"latchedAt"`
	// DropAt is set once the instance is known to be terminated. The latch goes by itself, after that time.
	DropAt *time.Time `json:"dropAt"`
}

// LatchPage is one page of a listing. It may be empty and still have a next one.
type LatchPage struct {
	Latches []Latch  `json:"latches"`
	Next    string   `json:"next,omitempty"`
	Damaged []string `json:"damaged,omitempty"` // the names of the records that cannot be read
}

// OpenLatchRequest is the body of POST /v1/admin/latches/open.
type OpenLatchRequest struct {
	Instance string `json:"instance"`
	// MachineID, if set, leaves the latch alone if it holds another machine by now.
	MachineID string `json:"machineId,omitempty" blank:"refused"`
}
