package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
)

// addDurationFlag adds a flag for a duration that may also be given in days. Its default is what value holds now.
func addDurationFlag(cmd *cobra.Command, value *api.Duration, name, usage string) {
	cmd.Flags().Var((*durationValue)(value), name, usage)
}

// durationValue implements pflag.Value.
type durationValue api.Duration

func (d *durationValue) Type() string { return "duration" }

func (d *durationValue) Set(text string) error {
	return (*api.Duration)(d).UnmarshalText([]byte(text))
}

func (d *durationValue) String() string {
	if *d == 0 {
		return "0" // The help leaves out a default that is written this way.
	}
	return api.Duration(*d).String()
}

// addPastTimeFlag adds a flag for a time, which may be given as a time, as a date, or as how long ago it was.
func addPastTimeFlag(cmd *cobra.Command, value *time.Time, name, usage string) {
	cmd.Flags().Var((*pastTimeValue)(value), name, usage)
}

// pastTimeValue implements pflag.Value.
type pastTimeValue time.Time

func (p *pastTimeValue) Type() string { return "time" }

func (p *pastTimeValue) String() string { return formatTime((*time.Time)(p)) }

func (p *pastTimeValue) Set(text string) error {
	var ago api.Duration
	if err := ago.UnmarshalText([]byte(text)); err == nil {
		*p = pastTimeValue(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.Parse(layout, text); err == nil {
			*p = pastTimeValue(parsed)
			return nil
		}
	}
	return errors.New("give an age like 90m or 7d, a UTC date like 2030-01-31, or a time like 2030-01-31T09:00:00Z")
}
