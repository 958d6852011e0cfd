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

// sampleConfig is the config of the demo's machine, and of the doctor's throwaway ones.
const sampleConfig = `{
  "ignition": {"version": "3.3.0"},
  "storage": {"files": [{"path": "/etc/join-token", "mode": 384, "contents": {"source": "data:,not-a-real-secret"}}]}
}
`

const demoMachineName = "demo"

// demo takes one machine, and then a sealed fleet, through the real service, over HTTP. It verifies each
// step before it reports it.
type demo struct {
	*app
	configPath string
	format     string

	steps []demoStep
}

type demoStep struct {
	Step   string `json:"step"`
	Result string `json:"result"`
}

type demoResult struct {
	Machine     api.Machine      `json:"machine"`
	SealedFleet sealedDemoResult `json:"sealedFleet"`
	Steps       []demoStep       `json:"steps"`
}

func (a *app) demoCommand() *cobra.Command {
	d := &demo{app: a}
	cmd := newCommand("demo", "Show the whole life of a machine, and a sealed fleet, on this computer alone", d.run)
	cmd.Flags().StringVar(&d.configPath, "config", "",
		"give the machine your own config `FILE`; it is neither applied nor printed")
	addFormatFlag(cmd, &d.format)
	return cmd
}

func (d *demo) run(ctx context.Context, _ []string) error {
	config, err := d.chooseConfig()
	if err != nil {
		return err
	}
	d.printWarnings(allWithFlags(config.Warnings))

	dir, err := os.MkdirTemp("", "kindling-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := d.openLocalServer(serveOptions{dataDir: dir, listenAddress: "127.0.0.1:0"}, io.Discard)
	if err != nil {
		return err
	}
	serverCtx, stopServer := context.WithCancel(ctx)
	serverDone := make(chan error)
	go func() { serverDone <- server.serveAndClose(serverCtx) }()

	stepsErr := d.runSteps(ctx, server, config)
	stopServer()
	serverErr := <-serverDone
	return errors.Join(stepsErr, serverErr)
}

// chooseConfig returns the config of --config, or else the sample, after validating it.
func (d *demo) chooseConfig() (provisioner.Config, error) {
	if d.configPath == "" {
		return validate.ValidateLiteral([]byte(sampleConfig), d.format)
	}
	input, err := d.readConfig(d.configPath)
	if err != nil {
		return provisioner.Config{}, err
	}
	return validate.ValidateLiteral(input, d.format)
}

func (d *demo) runSteps(ctx context.Context, server *localServer, config provisioner.Config) error {
	admin, err := client.New(client.Config{Endpoint: server.endpoint, Token: server.folder.AdminToken})
	if err != nil {
		return err
	}
	record, err := d.runMachineSteps(ctx, server, admin, config)
	if err != nil {
		return err
	}
	if !d.json {
		d.printTimeline(record)
		d.writeStdout("\nA fleet has one pointer for all its machines, and it is never spent. So seal the config:\n\n")
	}
	sealed, err := d.runSealedSteps(ctx, admin)
	if err != nil {
		return err
	}
	return d.printResultIfJSON(demoResult{Machine: record, SealedFleet: sealed, Steps: d.steps})
}

// runMachineSteps returns the machine's record.
func (d *demo) runMachineSteps(
	ctx context.Context, server *localServer, admin *client.Client, config provisioner.Config,
) (api.Machine, error) {
	m, err := d.createMachine(ctx, admin, config)
	if err != nil {
		return api.Machine{}, err
	}

	if err := fetchAndCompare(ctx, m, config.Data); err != nil {
		return api.Machine{}, err
	}
	d.reportStep("fetch", "The machine followed a signed redirect and got the config, byte for byte.")

	answer, err := m.CheckIn(ctx)
	if err != nil {
		return api.Machine{}, err
	}
	d.reportStep("check in", "The machine is %s, with key fingerprint %s.", answer.State, answer.KeyFingerprint)

	objectsLeft, _, err := server.folder.Objects.List(ctx, store.Query{Limit: 1})
	if err != nil || len(objectsLeft) > 0 {
		return api.Machine{}, errors.Join(errors.New("the bundle was not purged"), err)
	}
	d.reportStep("purge", "The bundle is gone from the store.")

	err = m.Fetch(ctx)
	if api.ReasonOf(err) != api.ReasonSpent {
		return api.Machine{}, errors.Join(errors.New("the replay was not refused"), err)
	}
	d.reportStep("replay", "The same pointer is now refused with 410 Gone.")

	record, err := admin.Machine(ctx, demoMachineName)
	return machineWithFlags(record), err
}

func (d *demo) createMachine(
	ctx context.Context, admin *client.Client, config provisioner.Config,
) (*bootclient.Machine, error) {
	request := api.CreateMachineRequest{Config: config.Data, Options: api.Options{Format: config.Kind.Format}}
	created, err := admin.CreateMachine(ctx, demoMachineName, request)
	if err != nil {
		return nil, err
	}
	m, err := bootclient.New([]byte(created.Pointer), 0)
	if err != nil {
		return nil, err
	}
	d.reportStep("create", "The config (%s, %d bytes) is stored. User data gets only this pointer:",
		formatConfigKind(config.Kind), len(config.Data))
	if !d.json {
		d.printShortenedPointer(created.Pointer, m.Pointer)
	}
	return m, nil
}

// reportStep keeps a step for the JSON result. Without --json it prints the step at once.
func (d *demo) reportStep(name, format string, args ...any) {
	step := demoStep{Step: name, Result: fmt.Sprintf(format, args...)}
	d.steps = append(d.steps, step)
	if !d.json {
		d.stdoutLinef("%-12s %s", fmt.Sprintf("%d. %s", len(d.steps), step.Step), step.Result)
	}
}

// printShortenedPointer prints a pointer indented, without its token and with only the start of its hash.
func (d *demo) printShortenedPointer(text string, parsed provisioner.Pointer) {
	text = strings.Replace(text, parsed.Token, "TOKEN", 1)
	if parsed.Hash != "" {
		text = strings.Replace(text, parsed.Hash, parsed.Hash[:15]+"...", 1)
	}
	const newIndentedLine = "\n   "
	text = strings.ReplaceAll(strings.TrimSpace(text), "\n", newIndentedLine)
	d.writeStdout(newIndentedLine + text + "\n\n")
}

// fetchAndCompare fetches as the machine, and fails unless it gets exactly the config that was uploaded.
func fetchAndCompare(ctx context.Context, m *bootclient.Machine, uploaded []byte) error {
	if err := m.Fetch(ctx); err != nil {
		return err
	}
	if !bytes.Equal(m.Contents.Config, uploaded) {
		return errors.New("the config came back changed")
	}
	return nil
}
