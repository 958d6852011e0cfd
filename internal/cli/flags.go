package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kindling/api"
	"kindling/internal/refusal"
)

const blankAllowed = "blank-allowed"

// allowBlank marks the flags for which an empty or zero value means what it says.
func allowBlank(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		if err := cmd.Flags().SetAnnotation(flag, blankAllowed, nil); err != nil {
			panic(err) // the flag's name is a constant
		}
	}
}

// refuseBlankFlags applies the service's rule for blank options before anything is sent. The service
// could not do it, because a request leaves out a blank option.
func refuseBlankFlags(cmd *cobra.Command) error {
	var refusals []error
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if _, allowed := f.Annotations[blankAllowed]; allowed {
			return
		}
		var value any = f.Value
		if list, isList := f.Value.(pflag.SliceValue); isList {
			value = list.GetSlice()
		}
		refusals = append(refusals, refusal.IfBlank("--"+f.Name, value))
	})
	return errors.Join(refusals...)
}

// durationFlag is a duration that may be given in days too.
type durationFlag api.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) Set(text string) error { return (*api.Duration)(d).UnmarshalText([]byte(text)) }

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0" // which the help does not show as a default
	}
	return api.Duration(*d).String()
}

// pastTimeFlag is a time, given as such or as how long ago it was.
type pastTimeFlag time.Time

func (p *pastTimeFlag) Type() string { return "time" }

func (p *pastTimeFlag) String() string { return stamp((*time.Time)(p)) }

func (p *pastTimeFlag) Set(text string) error {
	var ago api.Duration
	if err := ago.UnmarshalText([]byte(text)); err == nil {
		*p = pastTimeFlag(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.Parse(layout, text); err == nil {
			*p = pastTimeFlag(parsed)
			return nil
		}
	}
	return errors.New("give an age like 90m or 7d, a UTC date like 2030-01-31, or a time like 2030-01-31T09:00:00Z")
}
