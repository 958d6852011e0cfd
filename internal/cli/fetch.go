package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/internal/bootclient"
	"kindling/internal/provisioner"
	"kindling/internal/token"
)

func (a *app) fetchCommand() *cobra.Command {
	var checkin bool
	var hwid string
	timeout := api.Duration(30 * time.Second)
	cmd := command("fetch POINTER_FILE", "Act as a machine: fetch a pointer's bundle and print the config", func(ctx context.Context, args []string) error {
		pointer, err := a.readText(args[0], 4*provisioner.MaxPointer)
		if err != nil {
			return err
		}
		m, err := a.newMachine(pointer, time.Duration(timeout))
		if errors.Is(err, provisioner.ErrNotPointer) {
			return fmt.Errorf("%s is %w: %s", args[0], err, whyNoPointer(pointer))
		}
		if err != nil {
			return err
		}
		m.HWID = hwid
		if err := m.Fetch(ctx); err != nil {
			return err
		}
		result := struct {
			Name    string               `json:"name,omitempty"`
			ID      string               `json:"id,omitempty"`
			Config  []byte               `json:"config"`
			Checkin *api.CheckinResponse `json:"checkin"`
		}{Config: m.Contents.Config}
		if result.Name, result.ID = m.Contents.Files.Machine(); m.Ticket != nil {
			a.sayf("fetched as %s", result.Name)
		}
		// The config is out before the check-in destroys the only other copy.
		if !a.json {
			a.write(string(result.Config))
		}
		if checkin && a.out.err == nil {
			var answer api.CheckinResponse
			if answer, err = m.CheckIn(ctx); err == nil {
				result.Checkin = &answer
				a.sayf("%s is %s", answer.Name, answer.State)
				if len(answer.Files) > 0 && !a.json {
					a.sayf("%s came too, and only --json prints those", count(len(answer.Files), "secret file"))
				}
			}
		}
		err = errors.Join(a.show(result, func() {}), err)
		if err == nil && a.out.err == nil && result.Checkin != nil && len(result.Checkin.Files) > 0 {
			err = m.ConfirmFiles(ctx, result.Checkin.Name)
		}
		return err
	})
	cmd.Long = cmd.Short + ".\n\nA fetch starts the machine's window, and --checkin spends the pointer: no real machine can use it afterwards."
	cmd.Flags().BoolVar(&checkin, "checkin", false, "check in afterwards, which purges the bundle and takes the secret files")
	cmd.Flags().StringVar(&hwid, "hwid", "", "with a fleet's pointer, the hardware `ID` to boot as")
	cmd.Flags().Var((*durationFlag)(&timeout), "timeout", "how long to retry a passing fault")
	allowBlank(cmd, "timeout")
	return cmd
}

func whyNoPointer(text []byte) string {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return "it is empty, so check that the command which made it succeeded"
	case bytes.Contains(text, []byte(`"pointer"`)):
		return "it is the output of --json, so give its pointer field"
	case bytes.Contains(text, []byte(token.Prefix)):
		return "it has a token, but was edited or cut off; print it again with `kindling machine create` or `kindling fleet pointer`"
	default:
		return "it has no token; give what `kindling machine create` printed, not the config and not in base64"
	}
}

// newMachine acts as a machine that also trusts the CA which this command trusts.
func (a *app) newMachine(pointer []byte, patience time.Duration) (*bootclient.Machine, error) {
	m, err := bootclient.New(pointer, patience)
	if err != nil {
		return nil, err
	}
	ca, err := a.serviceCA()
	if ca != "" {
		network := m.Pointer.Network
		network.CA += ca
		m.HTTP, err = bootclient.NewHTTPClient(network)
	}
	return m, err
}
