package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kindling/internal/refusal"
)

// This file has the rules that can be put on a flag. Its functions panic if the flag does not exist,
// because each name is a constant, and so that is a mistake in the program.

func markRequired(cmd *cobra.Command, flag string) {
	if err := cmd.MarkFlagRequired(flag); err != nil {
		panic(err)
	}
}

// setCompletions gives the values that a shell offers for a flag.
func setCompletions(cmd *cobra.Command, flag string, values ...string) {
	completions := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	if err := cmd.RegisterFlagCompletionFunc(flag, completions); err != nil {
		panic(err)
	}
}

const blankAllowedAnnotation = "blank-allowed"

// allowBlank exempts flags from refuseBlankFlags. It is for those whose empty or zero value has a meaning.
func allowBlank(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		if err := cmd.Flags().SetAnnotation(flag, blankAllowedAnnotation, nil); err != nil {
			panic(err)
		}
	}
}

// refuseBlankFlags refuses each flag that was given an empty or zero value. The service has the same
// rule, but could not apply it here, because a request leaves out a blank option.
func refuseBlankFlags(cmd *cobra.Command) error {
	var refusals []error
	cmd.Flags().Visit(func(f *pflag.Flag) { refusals = append(refusals, refuseIfBlank(f)) })
	return errors.Join(refusals...)
}

func refuseIfBlank(f *pflag.Flag) error {
	if _, allowed := f.Annotations[blankAllowedAnnotation]; allowed {
		return nil
	}
	if list, isList := f.Value.(pflag.SliceValue); isList {
		return refusal.IfBlank("--"+f.Name, list.GetSlice())
	}
	return refusal.IfBlank("--"+f.Name, f.Value)
}
