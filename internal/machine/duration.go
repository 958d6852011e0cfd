package machine

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time that is stored as text, such as "30m", "1h30m" or "1d".
//
// It is written as api.Duration is today, and is a type of its own on purpose: this text is hashed,
// so it must stay the same even if the API's spelling changes.
type Duration time.Duration

const day = Duration(24 * time.Hour)

var dropZeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func (d Duration) String() string {
	if d != 0 && d%day == 0 {
		return fmt.Sprintf("%dd", int64(d/day))
	}
	return dropZeroUnits.Replace(time.Duration(d).String())
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (d *Duration) UnmarshalText(text []byte) error {
	if count, inDays := strings.CutSuffix(string(text), "d"); inDays {
		days, err := strconv.Atoi(count)
		*d = Duration(days) * day
		return err
	}
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
