package cli

import (
	"context"

	"github.com/spf13/cobra"

	"kindling/internal/validate"
)

type check struct {
	*app
	format   string
	template bool
	noCheck  bool
}

type checkResult struct {
	Format   string   `json:"format"`
	Spec     string   `json:"spec,omitempty"`
	MIME     bool     `json:"mime,omitempty"`
	Size     int      `json:"size"`
	Warnings []string `json:"warnings"`
}

func (a *app) checkCommand() *cobra.Command {
	c := &check{app: a}
	cmd := newCommand("check FILE", "Validate a config as an upload would, with no service", c.run)
	addFormatFlag(cmd, &c.format)
	addTemplateFlag(cmd, &c.template)
	addNoCheckFlag(cmd, &c.noCheck)
	return cmd
}

func (c *check) run(_ context.Context, args []string) error {
	input, err := c.readConfig(args[0])
	if err != nil {
		return err
	}
	readConfig, verdict := validate.Validate, "valid"
	if c.noCheck {
		readConfig, verdict = validate.Unchecked, "not checked"
	}
	config, err := readConfig(input, c.format, c.template)
	if err != nil {
		return err
	}
	result := checkResult{
		Format:   config.Kind.Format,
		Spec:     config.Kind.Spec,
		MIME:     config.Kind.MIME,
		Size:     len(config.Data),
		Warnings: allWithFlags(config.Warnings),
	}
	return c.printResult(result, func() {
		c.printWarnings(result.Warnings)
		c.stdoutLinef("%s: %s", verdict, formatConfigKind(config.Kind))
	})
}
