package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"kindling/internal/provisioner"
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
			provisioner.Kind
			Size     int      `json:"size"`
			Warnings []string `json:"warnings"`
		}{c.Kind, len(c.Data), append([]string{}, c.Warnings...)}
		return a.show(result, func() {
			a.warn(c.Warnings)
			a.printf("valid: %s", describeKind(c.Kind))
		})
	})
	formatFlag(cmd, &format)
	templateFlag(cmd, &template)
	return cmd
}

func describeKind(k provisioner.Kind) string {
	if k.MIME {
		return k.Format + " MIME"
	}
	return strings.TrimSpace(k.Format + " " + k.Spec)
}
