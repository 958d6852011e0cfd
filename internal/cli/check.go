package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"kindling/internal/machine"
	"kindling/internal/validate"
)

func (a *app) checkCommand() *cobra.Command {
	var format string
	var template bool
	cmd := command("check FILE", "Validate a config as an upload would, with no service", func(_ context.Context, args []string) error {
		data, err := a.readConfig(args[0])
		if err != nil {
			return err
		}
		c, err := validate.Validate(data, format, template)
		if err != nil {
			return err
		}
		result := struct {
			Format   string   `json:"format"`
			Spec     string   `json:"spec,omitempty"`
			MIME     bool     `json:"mime,omitempty"`
			Size     int      `json:"size"`
			Warnings []string `json:"warnings"`
		}{c.Kind.Format, c.Kind.Spec, c.Kind.MIME, len(c.Data), append([]string{}, allWithFlags(c.Warnings)...)}
		return a.show(result, func() {
			a.warn(result.Warnings)
			a.printf("valid: %s", describeKind(c.Kind))
		})
	})
	formatFlag(cmd, &format)
	templateFlag(cmd, &template)
	return cmd
}

func describeKind(k machine.ConfigKind) string {
	if k.MIME {
		return k.Format + " MIME"
	}
	return strings.TrimSpace(k.Format + " " + k.Spec)
}
