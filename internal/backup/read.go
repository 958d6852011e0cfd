package backup

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"kindling/api"
	"kindling/internal/store/bolt"
)

// maxValue bounds one value of a file. It is over twice the largest record.
const maxValue = 2 << 20

var (
	errNotBackup = errors.New("it is not the output of `kindling backup` or of `aws dynamodb scan`, " +
		"nor a kindling.db: if it is compressed or encrypted, undo that first")
	errCutShort = errors.New("it is cut short: use a whole copy if there is one")
	errTooLarge = fmt.Errorf("it has a value that is larger than the limit of %d bytes", maxValue)
)

// Reader passes on the records of a copy.
type Reader struct {
	// Visit gets each record. Its error ends the reading.
	Visit func(api.SavedRecord) error
	// BegunAt is a time before the copy was made, or zero if that is not known.
	BegunAt time.Time

	hasBegunHeader     bool
	hasHeader, isWhole bool
	records            int
}

// IsDatabase reports whether a file that begins so is a bbolt database.
func IsDatabase(start []byte) bool {
	const magicOffset = 16
	return len(start) > magicOffset && bytes.HasPrefix(start[magicOffset:], []byte{0xed, 0xda, 0x0c, 0xed})
}

// ReadDatabase reads a copy of a kindling.db.
func (r *Reader) ReadDatabase(path string) error {
	for item, err := range bolt.ReadItems(path) {
		if err == nil {
			err = r.visitItem(string(item.Kind), item.Name, item.Format, item.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visitItem takes any item of a store. The sweep's heartbeat says how old the copy is.
func (r *Reader) visitItem(kind, name string, format int64, data []byte) error {
	switch kind {
	case "heartbeat":
		var heartbeat struct{ Record struct{ At time.Time } }
		if json.Unmarshal(data, &heartbeat) == nil {
			r.BegunAt = heartbeat.Record.At
		}
		return nil
	case "counter", "notice", "probe":
		return nil
	}
	if !json.Valid(data) {
		data = []byte("null") // which the service names as damaged
	}
	return r.Visit(api.SavedRecord{Kind: kind, Name: name, Format: format, Data: data})
}

// ReadJSON reads a backup, or the items of a table. It passes on all that comes before a fault.
func (r *Reader) ReadJSON(file io.Reader) error {
	text := &boundedReader{r: bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))}
	decoder := json.NewDecoder(text)
	text.decoder = decoder
	for {
		start, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return r.errorAtEnd()
		}
		if err == nil && start != json.Delim('{') {
			err = errNotBackup
		}
		if err == nil {
			err = r.readObject(decoder)
		}
		if err != nil {
			return r.explain(err)
		}
	}
}

func (r *Reader) errorAtEnd() error {
	switch {
	case !r.hasHeader:
		return errNotBackup
	case !r.isWhole:
		return errCutShort
	default:
		return nil
	}
}

// explain quotes nothing of the file, which may be some other one with a secret in it.
func (r *Reader) explain(err error) error {
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	_, isType := errors.AsType[*json.UnmarshalTypeError](err)
	_, isTime := errors.AsType[*time.ParseError](err)
	isCut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	isMalformed := isSyntax || isType || isTime || errors.Is(err, errNotBackup)
	switch {
	case !r.hasHeader && r.hasBegunHeader && isMalformed:
		return errors.New("its first line is not as `kindling backup` wrote it: use a copy that was not edited")
	case !r.hasHeader && (isMalformed || isCut):
		return errNotBackup
	case isCut:
		return errCutShort
	case isMalformed:
		return fmt.Errorf("it is damaged after %d records: mend or remove the next one, and restore it again",
			r.records)
	default:
		return err
	}
}

// value has the members of the header, of a record and of the trailer.
type value struct {
	header
	api.SavedRecord
	trailer
	// These two are in a scan that was ended early.
	NextToken, LastEvaluatedKey any
}

// readObject reads an object whose brace has been read. It goes member by member, since a scan is one object.
func (r *Reader) readObject(decoder *json.Decoder) error {
	members := map[string]json.RawMessage{}
	isScan := false
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		r.hasBegunHeader = r.hasBegunHeader || key == "kindlingBackup"
		if key == "Items" {
			isScan, r.hasHeader = true, true
			err = r.readItems(decoder)
		} else {
			var member json.RawMessage
			err = decoder.Decode(&member)
			members[fmt.Sprint(key)] = member
		}
		if err != nil {
			return err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return err
	}
	var v value
	encoded, _ := json.Marshal(members) // each has been read as JSON
	if err := json.Unmarshal(encoded, &v); err != nil {
		return err
	}
	if isScan {
		r.isWhole = v.NextToken == nil && v.LastEvaluatedKey == nil
		return nil
	}
	return r.takeValue(v)
}

func (r *Reader) takeValue(v value) error {
	switch {
	case v.header.Format > format:
		return errors.New("it is a backup of a later release: update this command")
	case v.header.Format > 0 && !r.hasHeader:
		r.hasHeader, r.BegunAt = true, v.BegunAt
		return nil
	case !r.hasHeader || r.isWhole:
		return errNotBackup
	case v.Records != nil && *v.Records != r.records:
		return fmt.Errorf("it has %d records, and was written with %d", r.records, *v.Records)
	case v.Records != nil:
		r.isWhole = true
		return nil
	case v.Kind == "" || v.Data == nil:
		return errNotBackup
	default:
		r.records++
		return r.Visit(v.SavedRecord)
	}
}

// readItems reads the array of a scan. internal/store/aws/item.go describes the attributes.
func (r *Reader) readItems(decoder *json.Decoder) error {
	if start, err := decoder.Token(); err != nil || start != json.Delim('[') {
		return errNotBackup
	}
	for decoder.More() {
		var item struct{ PK, SK, Doc, Fmt struct{ S, N string } }
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		kind, _, _ := strings.Cut(item.PK.S, "#")
		if kind == "" {
			return errors.New("it is a scan of another table than that of the records")
		}
		format, _ := strconv.ParseInt(item.Fmt.N, 10, 64) // the service looks only for one that is too new
		r.records++
		if err := r.visitItem(kind, item.SK.S, format, []byte(item.Doc.S)); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// boundedReader keeps a decoder from buffering more than maxValue.
type boundedReader struct {
	r       io.Reader
	decoder *json.Decoder
	read    int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.read-b.decoder.InputOffset() > maxValue {
		return 0, errTooLarge
	}
	n, err := b.r.Read(p[:min(len(p), 64<<10)])
	b.read += int64(n)
	return n, err
}
