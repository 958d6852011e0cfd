package api

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time that is written as "90s", "30m", "24h", "7d" or "1d12h".
type Duration time.Duration

const day = 24 * time.Hour

// ErrInvalidDuration is the error for text that is not a Duration.
var ErrInvalidDuration = errors.New("a duration is a number and a unit, like 90s, 30m, 24h or 7d")

// String writes whole days as days, and otherwise leaves out zero minutes and seconds.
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

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It refuses a negative duration.
func (d *Duration) UnmarshalText(text []byte) error {
	dayCount, rest, hasDays := strings.Cut(string(text), "d")
	if !hasDays {
		dayCount, rest = "0", string(text)
	} else if rest == "" {
		rest = "0"
	}
	days, err := strconv.ParseUint(dayCount, 10, 16)
	if err != nil {
		return ErrInvalidDuration
	}
	remainder, err := time.ParseDuration(rest)
	total := time.Duration(days)*day + remainder
	if err != nil || remainder < 0 || total < 0 {
		return ErrInvalidDuration
	}
	*d = Duration(total)
	return nil
}
