package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/provisioner"
	"kindling/internal/store"
	"kindling/internal/validate"
)

const demoConfig = `{
  "ignition": {"version": "3.3.0"},
  "storage": {"files": [{"path": "/etc/join-token", "mode": 384, "contents": {"source": "data:,not-a-real-secret"}}]}
}
`

func (a *app) demoCommand() *cobra.Command {
	var path, format string
	cmd := command("demo", "Show the whole life of a machine, on this computer alone", func(ctx context.Context, _ []string) (err error) {
		input := []byte(demoConfig)
		if path != "" {
			if input, err = a.readConfig(path); err != nil {
				return err
			}
		}
		checked, err := validate.ValidateLiteral(input, format)
		if err != nil {
			return err
		}
		a.warn(allWithFlags(checked.Warnings))
		dir, err := os.MkdirTemp("", "kindling-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		s, err := a.openServer(serveOptions{data: dir, listen: "127.0.0.1:0"}, io.Discard)
		if err != nil {
			return err
		}
		serving, stop := context.WithCancel(ctx)
		stopped := make(chan error)
		go func() { stopped <- s.run(serving) }()
		d := demo{app: a, server: s, config: checked}
		err = d.run(ctx)
		stop()
		return errors.Join(err, <-stopped)
	})
	cmd.Flags().StringVar(&path, "config", "", "use your own config `FILE`; it is neither applied nor printed")
	formatFlag(cmd, &format)
	return cmd
}

// demo takes one machine through the real service over HTTP, and checks each thing that it says.
type demo struct {
	*app
	server *localServer
	config provisioner.Config
	steps  []demoStep
}

type demoStep struct {
	Step   string `json:"step"`
	Result string `json:"result"`
}

func (d *demo) step(name, format string, args ...any) {
	step := demoStep{name, fmt.Sprintf(format, args...)}
	if d.steps = append(d.steps, step); !d.json {
		d.printf("%d. %-9s %s", len(d.steps), step.Step, step.Result)
	}
}

func (d *demo) run(ctx context.Context) error {
	admin, err := client.New(client.Config{Endpoint: d.server.endpoint, Token: d.server.folder.AdminToken})
	if err != nil {
		return err
	}
	created, err := admin.CreateMachine(ctx, "demo", api.CreateMachineRequest{Config: d.config.Data, Options: api.Options{Format: d.config.Kind.Format}})
	if err != nil {
		return err
	}
	m, err := bootclient.New([]byte(created.Pointer), 0)
	if err != nil {
		return err
	}
	d.step("create", "The config (%s, %d bytes) is stored. User data gets only this pointer:", describeKind(d.config.Kind), len(d.config.Data))
	if !d.json {
		shown := strings.Replace(created.Pointer, m.Pointer.Token, "TOKEN", 1)
		if hash := m.Pointer.Hash; hash != "" {
			shown = strings.Replace(shown, hash, hash[:15]+"...", 1)
		}
		d.write("\n   " + strings.ReplaceAll(strings.TrimSpace(shown), "\n", "\n   ") + "\n\n")
	}

	if err := m.Fetch(ctx); err != nil {
		return err
	}
	if !bytes.Equal(m.Contents.Config, d.config.Data) {
		return errors.New("the config came back changed")
	}
	d.step("fetch", "The machine followed a signed redirect and got the config, byte for byte.")

	answer, err := m.CheckIn(ctx)
	if err != nil {
		return err
	}
	d.step("check in", "The machine is %s, with key fingerprint %s.", answer.State, answer.KeyFingerprint)

	left, _, err := d.server.folder.Objects.List(ctx, store.Query{Limit: 1})
	if err != nil || len(left) > 0 {
		return errors.Join(errors.New("the bundle was not purged"), err)
	}
	d.step("purge", "The bundle is gone from the store.")

	if err = m.Fetch(ctx); api.ReasonOf(err) != api.ReasonSpent {
		return errors.Join(errors.New("the replay was not refused"), err)
	}
	d.step("replay", "The same pointer is now refused with 410 Gone.")

	record, err := admin.Machine(ctx, "demo")
	if err != nil {
		return err
	}
	return d.show(map[string]any{"steps": d.steps, "machine": record}, func() { d.timeline(record) })
}
