// Package backup writes the file of `kindling backup`, and reads all that `kindling restore` takes.
//
// The file is JSON, with one value a line: a header, an api.SavedRecord for each record, and a trailer.
package backup

import (
	"encoding/json"
	"io"
	"time"

	"kindling/api"
)

const format = 1

type header struct {
	Format  int       `json:"kindlingBackup"`
	BegunAt time.Time `json:"begunAt"`
}

// trailer shows that the file is whole.
type trailer struct {
	Records *int `json:"endOfRecords"`
}

// Writer writes one backup.
type Writer struct {
	encoder *json.Encoder
	isBegun bool
	records int
}

// NewWriter writes nothing until the first page.
func NewWriter(w io.Writer) *Writer { return &Writer{encoder: json.NewEncoder(w)} }

// WritePage writes the records of the next page.
func (w *Writer) WritePage(page api.BackupPage) error {
	if !w.isBegun {
		w.isBegun = true
		if err := w.encoder.Encode(header{format, page.ReadAt}); err != nil {
			return err
		}
	}
	for _, record := range page.Records {
		if err := w.encoder.Encode(record); err != nil {
			return err
		}
		w.records++
	}
	return nil
}

// End follows the last page, and returns the number of records.
func (w *Writer) End() (records int, err error) {
	return w.records, w.encoder.Encode(trailer{&w.records})
}
