package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kindling/internal/agent"
	"kindling/internal/charset"
	"kindling/internal/host/serve"
	"kindling/internal/machine"
	"kindling/internal/store/bolt"
	"kindling/internal/telemetry"
)

type serveOptions struct {
	data, secrets, listen, publicURL, tlsCert, tlsKey string
}

func (a *app) serveCommand() *cobra.Command {
	var o serveOptions
	cmd := command("serve", "Run the service in this process, on a folder, with no AWS", func(ctx context.Context, _ []string) error {
		s, err := a.openServer(o, a.Stderr)
		if err != nil {
			return err
		}
		ready := struct {
			Endpoint       string `json:"endpoint"`
			Listen         string `json:"listen"`
			AdminTokenFile string `json:"adminTokenFile"`
		}{s.endpoint, s.listener.Addr().String(), filepath.Join(o.data, bolt.AdminTokenFile)}
		_ = a.show(ready, func() { // Run reports a failed write
			a.printf("Listening on %s. In another shell:", ready.Listen)
			a.printf("  export KINDLING_ENDPOINT=%s KINDLING_ADMIN_TOKEN=\"$(cat %s)\"", shellWord(ready.Endpoint), shellWord(ready.AdminTokenFile))
		})
		return s.run(ctx)
	})
	flags := cmd.Flags()
	flags.StringVar(&o.data, "data", "", "the `DIR` that holds records, bundles and keys; made if missing")
	require(cmd, "data")
	flags.StringVar(&o.secrets, "secrets", "", "the `DIR` from which secret files are read (default: secrets in the data folder)")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "the `ADDR` to listen on")
	flags.StringVar(&o.publicURL, "public-url", "", "the `URL` at which machines reach this service (default: from --listen)")
	flags.StringVar(&o.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&o.tlsKey, "tls-key", "", "the PEM `FILE` with the certificate's private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func shellWord(text string) string {
	if charset.Only(text, charset.Alphanumeric+"/:._-") {
		return text
	}
	return agent.ShellQuote(text)
}

// localServer is the embedded service, listening but not yet answering.
type localServer struct {
	listener net.Listener
	endpoint string
	folder   *bolt.Folder
	server   *serve.Server
}

func (a *app) openServer(o serveOptions, log io.Writer) (*localServer, error) {
	s := &localServer{}
	err := a.listen(s, o)
	if err == nil {
		s.folder, err = openFolder(o, s.endpoint)
	}
	if err != nil {
		if s.listener != nil {
			_ = s.listener.Close()
		}
		return nil, err
	}
	s.server = serve.New(s.folder, s.endpoint, telemetry.NewLogger(log))
	return s, nil
}

func openFolder(o serveOptions, endpoint string) (*bolt.Folder, error) {
	folder, err := bolt.Open(o.data, endpoint, time.Now)
	if err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	if o.secrets != "" {
		if err := folder.UseSecrets(o.secrets); err != nil {
			return nil, errors.Join(fmt.Errorf("--secrets: %w", err), folder.Close())
		}
	}
	return folder, nil
}

func (a *app) listen(s *localServer, o serveOptions) error {
	listener, err := serve.Listen(o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	s.listener, s.endpoint = listener, "http://"+listener.Addr().String()
	if o.tlsCert != "" {
		cert, errCert := a.readText(o.tlsCert, 1<<20)
		key, errKey := a.readText(o.tlsKey, 1<<20)
		pair, err := tls.X509KeyPair(cert, key)
		if errFiles := errors.Join(errCert, errKey); errFiles != nil {
			err = errFiles
		}
		if err != nil {
			return fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		s.listener = tls.NewListener(s.listener, &tls.Config{Certificates: []tls.Certificate{pair}})
		s.endpoint = "https://" + listener.Addr().String()
	}
	ip := listener.Addr().(*net.TCPAddr).IP
	if o.publicURL != "" {
		if s.endpoint, err = machine.NormalizeEndpoint(o.publicURL); err != nil {
			return usageError("--public-url: %w", err)
		}
	} else if ip.IsUnspecified() {
		return usageError("--listen %s names no address that a pointer could hold: add --public-url", o.listen)
	}
	if strings.Count(s.endpoint, "/") > 2 {
		a.sayf("warning: --public-url has a path, which a proxy in front must strip from each request")
	}
	if !ip.IsLoopback() && strings.HasPrefix(s.endpoint, "http://") {
		a.sayf("warning: without --tls-cert and --tls-key, configs and tokens cross the network in the clear")
	}
	return nil
}

// run serves until the context ends, and then releases the folder.
func (s *localServer) run(ctx context.Context) error {
	err := s.server.Run(ctx, s.listener)
	return errors.Join(err, s.folder.Close())
}
