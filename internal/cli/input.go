package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/token"
	"kindling/internal/validate"
)

// read reads a file, or standard input for "-". It stops one byte past the limit, which is enough
// for the caller to refuse.
func (a *app) read(path string, limit int) ([]byte, error) {
	r := a.Stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			// A config or a pointer given in place of its path must not be echoed.
			if strings.ContainsAny(path, "\n{") || strings.Contains(path, token.Prefix) {
				return nil, errors.New("expected the path of a file, not its contents: give - to read standard input")
			}
			return nil, err
		}
		defer f.Close()
		r = f
	}
	return io.ReadAll(io.LimitReader(r, int64(limit)+1))
}

// readText reads a small text file, in UTF-8, or in UTF-16 with a byte-order mark.
func (a *app) readText(path string, limit int) ([]byte, error) {
	data, err := a.read(path, limit)
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes: check that it is the right file", path, limit)
	}
	data, err = validate.DecodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// readPEM is readText for certificates and keys, which are often in DER by mistake.
func (a *app) readPEM(path string, limit int) ([]byte, error) {
	data, err := a.readText(path, limit)
	if errors.Is(err, validate.ErrNotUTF8) {
		return nil, usageError("%w, or if it is in DER, convert it to PEM as with `openssl x509 -inform der`", err)
	}
	return data, err
}

func (a *app) readConfig(path string) ([]byte, error) {
	data, err := a.read(path, provisioner.MaxConfig)
	if len(data) > provisioner.MaxConfig {
		return nil, provisioner.ErrTooLarge
	}
	return data, err
}

// delivery is the flags that say what a machine gets and how.
type delivery struct {
	config, caFile string
	secretFiles    []string
	options        api.Options
}

func formatFlag(cmd *cobra.Command, format *string) {
	cmd.Flags().StringVar(format, "format", "", "ignition, cloud-init or raw (default: detect; raw is never detected)")
	complete(cmd, "format", api.FormatIgnition, api.FormatCloudInit, api.FormatRaw)
}

func (d *delivery) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&d.config, "config", "", "the config `FILE`, up to 4 MiB")
	require(cmd, "config")
	formatFlag(cmd, &d.options.Format)
	flags.Var((*durationFlag)(&d.options.Window), "window", "how long the pointer works after its first fetch (default 30m, at most 24h)")
	flags.StringVar(&d.options.Proxy, "proxy", "", "the HTTP proxy `URL` through which the machine reaches the service and the bucket")
	flags.StringSliceVar(&d.options.NoProxy, "no-proxy", nil, "`HOSTS` to reach without the proxy, separated by commas")
	allowBlank(cmd, "proxy", "no-proxy")
	flags.BoolVar(&d.options.Approve, "approve", false, "hold a machine that has checked in until an operator approves it")
	flags.StringVar(&d.options.Cluster, "cluster", "", "the `NAME` of the cluster whose directory the machine joins")
	flags.StringVar(&d.options.RequireRole, "require-role", "", "accept only a check-in signed by an EC2 instance with the role of this `ARN`")
	flags.StringArrayVar(&d.secretFiles, "secret-file", nil, "write a secret's value at check-in, given as `PATH=NAME`; repeatable")
	flags.BoolVar(&d.options.TPM, "tpm", false, "make an attestation key in the machine's TPM, if it has one, and bind it")
	flags.StringSliceVar(&d.options.Scrub, "scrub", nil, "after check-in, clear the config's copies in these `PLACES`: filesystem, guestinfo")
	complete(cmd, "scrub", machine.ScrubPlaces...)
	flags.StringVar(&d.caFile, "ca-file", "", "a PEM `FILE` of CA certificates for the machine to trust as well")
}

// load reads the files that the flags name.
func (a *app) load(d delivery) (config []byte, options api.Options, err error) {
	if d.config == "-" && d.caFile == "-" {
		return nil, options, usageError("only one of --config and --ca-file can read standard input")
	}
	options = d.options
	for i, host := range options.NoProxy {
		options.NoProxy[i] = strings.TrimSpace(host)
	}
	for _, pair := range d.secretFiles {
		path, name, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, options, usageError("--secret-file takes PATH=NAME: the file's path on the machine, and the secret's name")
		}
		options.SecretFiles = append(options.SecretFiles, api.SecretFile{Path: path, Secret: name})
	}
	if d.caFile != "" {
		ca, err := a.readPEM(d.caFile, 2*machine.MaxCA)
		if err != nil {
			return nil, options, fmt.Errorf("--ca-file: %w", err)
		}
		// Checked here too, so that a private key given by mistake never leaves this computer.
		clean, err := machine.Network{CA: string(ca) + "\n"}.Normalize()
		if err != nil {
			return nil, options, err
		}
		options.CA = clean.CA
	}
	config, err = a.readConfig(d.config)
	return config, options, err
}
